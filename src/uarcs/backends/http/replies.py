"""What a chat completion holds, and how it ended."""

import json
import re
from typing import Any

from uarcs.backends.http.failures import DECLINED
from uarcs.backends.http.quirks import TOP_LOGPROBS
from uarcs.backends.http.spans import as_span, estimated_tokens, whole_characters, without_start
from uarcs.backends.http.usage import counts_in
from uarcs.core.backend import CallRecord, Request
from uarcs.core.errors import CallFailed
from uarcs.core.segments import segments_of, with_tool_calls

_FINISHED = re.compile(
    r"|stop(?:_sequence)?|eos(?:_token)?|end_turn|completed?|tool_(?:calls?|use)|function_call"
)
_CUT_OFF = re.compile(r"(?:model_)?length|max_(?:output_)?tokens|repetition")
_DECLINED = re.compile(r"content_filter.*|refusal|safety|recitation|prohibited_content|sensitive")
_LONG_THOUGHT_TOKENS = 1024
_SMALLEST_CONTEXT = 128


def text_and_reasoning(message: dict[str, Any]) -> tuple[str, str]:
    content, reasoning = (
        message.get("content") or "",
        message.get("reasoning_content") or message.get("reasoning"),
    )
    if isinstance(content, list):
        reasoning = reasoning or _words([part.get("thinking") for part in content])
        content = _words([part for part in content if part.get("type", "text") in ("text", "output_text")])
    return with_tool_calls(content, None), _words(reasoning)


def settle(completion: dict[str, Any], request: Request, reply: CallRecord) -> None:
    """Fill in the reply, bill included, and only then raise if it is no solution."""
    choice = completion["choices"][0]
    message, reason = choice.get("message") or {}, str(choice.get("finish_reason") or "").lower()
    text, reasoning = text_and_reasoning(message)
    text, logprobs = whole_characters(text), (choice.get("logprobs") or {}).get("content") or []
    sent, cut_off = request.before.text.rstrip(), bool(_CUT_OFF.fullmatch(reason))
    # A server may repeat the text that it was asked to continue.
    if sent and len(text) > sum(len(each["token"]) for each in logprobs):
        text = text.removeprefix(sent)
    if calls := message.get("tool_calls"):
        text = with_tool_calls(text, json.loads(whole_characters(json.dumps(calls, ensure_ascii=False))))

    counts = counts_in(completion.get("usage") or {})
    unseen = counts.reasoning or estimated_tokens(reasoning)
    guessed = request.max_tokens if cut_off else max(len(logprobs), estimated_tokens(text) + unseen)
    tokens = max(counts.generated or min(guessed, request.max_tokens), 1)
    span = as_span(text, tokens, logprobs, final=not cut_off, unseen=unseen)
    reply.span = without_start(span, len(text) - len(text.lstrip())) if sent != request.before.text else span
    reply.exact, reply.estimated = counts.generated > 0, not counts.stated
    reply.prefilled = counts.prompt or reply.prefilled

    if (refusal := message.get("refusal")) or _DECLINED.fullmatch(reason):
        words = " ".join(whole_characters(str(refusal or reason)).split())[:200]
        raise CallFailed(f"{DECLINED[:-1]}: {words}", retry=False, public=DECLINED)
    if choice.get("error") or not (cut_off or _FINISHED.fullmatch(reason)):
        public = "The model's server stopped a reply with an error."
        raise CallFailed(f"{public[:-1]} (finish_reason {reason[:40]!r}).", retry=False, public=public)
    if message.get("content") is None and not (text or cut_off or sent):
        public = "The server's reply had no content."
        raise CallFailed(public, retry=False, public=public)

    thought = bool(unseen or (cut_off and not text and not sent) or segments_of(text).thought)
    reply.thought = thought and (cut_off or tokens >= _LONG_THOUGHT_TOKENS)
    if not sent and request.prompt.thinking not in (None, thought):
        reply.notes.add(f"the model {'thought' if thought else 'showed no thinking'}, against --thinking")
    if cut_off and tokens < request.max_tokens:
        reply.notes.add("a reply was cut off at the server's context, or at its longest reply")
    if counts.prompt >= _SMALLEST_CONTEXT and counts.prompt < _words_in_prompt(request):
        reply.notes.add(
            "the server read fewer tokens than the prompt has words: its context may be too short"
        )
    if logprobs:
        reply.notes.add(f"entropy is estimated from the top {TOP_LOGPROBS} logprobs")
    elif request.stop and text.strip():
        reply.notes.add("the server gives no logprobs, so every step's entropy reads as 0")


def _words(part: Any) -> str:
    """The text of a string, of a part with `text`, or of a list of such."""
    if isinstance(part, list):
        return "".join(map(_words, part))
    return _words(part.get("text")) if isinstance(part, dict) else str(part or "")


def _words_in_prompt(request: Request) -> int:
    """Few enough that indentation, of which one token holds much, does not count."""
    texts = (str(message.get("content")) for message in request.prompt.messages)
    return sum(text.count(" ") - 2 * text.count("  ") for text in texts)
