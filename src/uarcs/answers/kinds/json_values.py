"""Answers that are JSON values."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from uarcs.answers.format import AnswerFormat
from uarcs.answers.kinds.prose import ASKS_EXPLANATION
from uarcs.answers.markup import find_code_blocks

_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:[-\d"{\[\]]|true|false|null)')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(?P<open>[{\[])|(?P<close>[}\]])')
_JSON = re.compile(
    r"\b(?:as|in|into|to|with|return|output|produce|generate|give|write|create|only|valid)\s+"
    r"(?:(?:me|an?|the|valid|only|single)\s+){0,3}json\b",
    re.IGNORECASE,
)


class JsonValue(AnswerFormat):
    kind, precedence = "json", 3

    @staticmethod
    def is_asked_by(question: str) -> bool:
        return bool(_JSON.search(question)) and not ASKS_EXPLANATION.match(question)

    def find(self, reply: str) -> str | None:
        """With sorted keys: the whole reply, its last fenced value, or the last one in its prose."""
        for candidate in _candidates(reply):
            if (value := _canonical(candidate, float)) is not None:
                return value
        return None

    def compare(self, a: str, b: str) -> bool:
        return key(a) == key(b)


@lru_cache(maxsize=1024)
def key(answer: str) -> str:
    """Equal for equal values: 1.0 is 1, but true is not."""
    return _canonical(answer, _integer_if_whole) or answer.strip()


def _candidates(reply: str) -> Iterator[str]:
    yield reply
    yield from (block.content for block in reversed(find_code_blocks(reply)))
    # Objects come first, since prose is full of things like "[1]".
    yield from sorted(_bracketed(reply), key=lambda span: "{" in span)[::-1]


def _canonical(text: str, parse_float: Callable[[str], float]) -> str | None:
    try:
        value = json.loads(text, parse_float=parse_float)
        canonical = json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False)
        # An escape may spell half a character, which could not be printed or stored.
        return canonical.encode(errors="replace").decode()
    except ValueError, RecursionError:
        return None


def _integer_if_whole(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number


def _bracketed(text: str) -> Iterator[str]:
    """Outermost objects and arrays. The pieces inside one that is cut off are not answers."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += bool(token["open"]) - bool(token["close"])
            if depth == 0:
                position = token.end()
                yield text[opening.start() : position]
                break
        else:
            return
