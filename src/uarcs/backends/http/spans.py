"""From a server's text and logprobs to a span of tokens. A server takes text, so the ids mean nothing."""

import codecs
from itertools import accumulate, pairwise
from math import exp, log
from typing import Any

from uarcs.core.span import Span

_CHARS_PER_TOKEN = 4
_LOWEST_LOGPROB = -30.0


def estimated_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _CHARS_PER_TOKEN)


def whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file or socket takes."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def of_pieces(pieces: list[str]) -> Span:
    zeros = (0.0,) * len(pieces)
    return Span((0,) * len(pieces), tuple(pieces), zeros, zeros)


def as_span(
    text: str, tokens: int, logprobs: list[dict[str, Any]] | None = None, final: bool = False, unseen: int = 0
) -> Span:
    """Exactly `tokens` long, so that positions and the bill agree with the server's count.

    Tokens outside the text are empty, such as the end of the turn and the `unseen` ones of reasoning, which
    come first. Without logprobs that spell the text, it is cut evenly.
    """
    listed = (logprobs or [])[-tokens:]
    before = max(min(unseen, tokens - max(len(listed), 1)), 0)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    spelled = [
        decoder.decode(bytes(each["bytes"])) if each.get("bytes") else whole_characters(each["token"])
        for each in listed
    ]
    # Logprobs may begin at the reasoning, and go on to the end-of-turn token.
    whole = "".join(spelled)
    if (start := whole.rfind(text) if unseen else whole.find(text)) >= 0:
        edges = [max(end - start, 0) for end in accumulate(map(len, spelled), initial=0)]
    else:
        seen = max(tokens - unseen, 1)
        edges = [0] * (tokens - seen - before) + [len(text) * index // seen for index in range(seen + 1)]
    return Span(
        (0,) * tokens,
        _padded([text[first:last] for first, last in pairwise(edges)], "", before, tokens),
        _padded([_entropy(each.get("top_logprobs") or [each]) for each in listed], 0.0, before, tokens),
        _padded([_logprob(each) for each in listed], 0.0, before, tokens),
        final=final,
    )


def without_start(span: Span, chars: int) -> Span:
    """The same tokens, less their first `chars` characters."""
    pieces = []
    for piece in span.pieces:
        pieces.append(piece[chars:])
        chars = max(chars - len(piece), 0)
    return Span(span.ids, tuple(pieces), span.entropies, span.logprobs, final=span.final)


def _padded[Value](values: list[Value], filler: Value, before: int, length: int) -> tuple[Value, ...]:
    return (*[filler] * before, *values, *[filler] * (length - before - len(values)))


def _logprob(token: dict[str, Any]) -> float:
    return float(max(token["logprob"] or 0.0, _LOWEST_LOGPROB))


def _entropy(top: list[dict[str, Any]]) -> float:
    """A lower bound: whatever lies outside the top few counts as one more token."""
    chances = [exp(_logprob(each)) for each in top]
    return -sum(chance * log(chance) for chance in (*chances, 1 - sum(chances)) if chance > 0)
