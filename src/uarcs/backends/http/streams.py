"""Follow a streamed reply, so that its text is in hand however the call ends."""

from collections.abc import AsyncIterable, Callable
from typing import Any

from uarcs.backends.http.connection import parsed
from uarcs.backends.http.replies import text_and_reasoning
from uarcs.backends.http.spans import of_pieces, whole_characters
from uarcs.core.backend import CallRecord

Completion = dict[str, Any]


async def follow(
    lines: AsyncIterable[bytes], reply: CallRecord, translate: Callable[[Completion], Completion]
) -> Completion:
    """Returns what the same call would have given unstreamed. Takes server-sent events or JSON lines."""
    pieces: list[str] = []
    logprobs: list[dict[str, Any]] = []
    texts, reasoning, refusal = [], [], []
    completion: Completion = {}
    reason, half = None, ""
    reply.peek = lambda: of_pieces(pieces)
    try:
        async for line in lines:
            if not (data := line.removeprefix(b"data:").strip()).startswith(b"{"):
                continue
            if (chunk := translate(parsed(data))).get("error"):
                return chunk
            completion |= {name: chunk[name] for name in ("model", "usage") if chunk.get(name)}
            for choice in chunk.get("choices") or ():
                reason = choice.get("finish_reason") or reason
                logprobs += (choice.get("logprobs") or {}).get("content") or ()
                text, thought = text_and_reasoning(delta := choice.get("delta") or {})
                texts.append(text)
                reasoning.append(thought)
                refusal.append(delta.get("refusal") or "")
                if text or thought:
                    # The other half of a character may come with the next chunk.
                    text = half + text
                    half = text[-1:] if "\ud800" <= text[-1:] < "\udc00" else ""
                    pieces.append(whole_characters(text.removesuffix(half)))
    finally:
        reply.span, reply.peek = of_pieces(pieces), None
    if reason is None:
        raise EOFError("the stream ended early")
    message = {"content": "".join(texts), "reasoning": "".join(reasoning), "refusal": "".join(refusal)}
    choice = {"message": message, "finish_reason": reason, "logprobs": {"content": logprobs}}
    return completion | {"choices": [choice]}
