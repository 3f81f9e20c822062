"""From a server's chat completion to a span of tokens."""

import codecs
import json
from itertools import pairwise
from math import exp, log
from typing import Any

from uarcs.core.backend import TOOL_CALLS
from uarcs.core.span import Span

_CHARS_PER_TOKEN = 4
_LOWEST_LOGPROB = -30.0


def estimated_tokens(text: str) -> int:
    return -(-len(text) // _CHARS_PER_TOKEN)


def message_text(message: dict[str, Any]) -> str:
    text = (message.get("content") or "").replace(TOOL_CALLS[0], "")
    return text + TOOL_CALLS + json.dumps(message["tool_calls"]) if message.get("tool_calls") else text


def as_span(
    text: str, tokens: int, logprobs: list[dict[str, Any]] | None = None, final: bool = False
) -> Span:
    """Exactly `tokens` long, so that positions and the bill agree with the server's count.

    Tokens with no text, such as hidden reasoning, are empty. Without logprobs the text is cut evenly.
    A server takes text, so the ids mean nothing.
    """
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    listed = logprobs or []
    pieces = [decoder.decode(bytes(each["bytes"])) if each.get("bytes") else each["token"] for each in listed]
    # Some servers list the end-of-turn token, and its text.
    if pieces and "".join(pieces[:-1]) == text:
        pieces[-1] = ""
    entropies = [_entropy(each.get("top_logprobs") or [each]) for each in listed]
    chosen = [max(each["logprob"] or 0.0, _LOWEST_LOGPROB) for each in listed]
    if "".join(pieces) != text or len(pieces) > tokens:
        edges = [len(text) * index // tokens for index in range(tokens + 1)]
        pieces = [text[start:end] for start, end in pairwise(edges)]
    return Span(
        (0,) * tokens,
        _padded(pieces, tokens, ""),
        _padded(entropies, tokens, 0.0),
        _padded(chosen, tokens, 0.0),
        final=final,
    )


def without_start(span: Span, chars: int) -> Span:
    """The same tokens, less their first `chars` characters."""
    pieces = []
    for piece in span.pieces:
        pieces.append(piece[chars:])
        chars = max(chars - len(piece), 0)
    return Span(span.ids, tuple(pieces), span.entropies, span.logprobs, final=span.final)


def _padded(values: list[Any], length: int, filler: Any) -> tuple[Any, ...]:
    return (*values[:length], *[filler] * (length - len(values)))


def _entropy(top: list[dict[str, Any]]) -> float:
    """A lower bound: whatever lies outside the top few counts as one more token."""
    chances = [exp(max(each["logprob"] or 0.0, _LOWEST_LOGPROB)) for each in top]
    return -sum(chance * log(chance) for chance in (*chances, 1 - sum(chances)) if chance > 0)
