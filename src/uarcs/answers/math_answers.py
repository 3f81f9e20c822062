"""Normalise a mathematical answer, and compare two without a computer algebra system."""

import re
from functools import lru_cache

from uarcs.answers import numerals
from uarcs.answers.markup import without_text_commands

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\?\$|(?<!\\)\\[()\[\]]|\\(?:left|right|displaystyle)(?![a-zA-Z])|\\!", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~", " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"√(\d+)", r"\\sqrt{\1}"),
        (r"π", r"\\pi "),
        (r"\s+", " "),
    ]
]
_LATEX_FRACTION = re.compile(r"\\frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
_ASSIGNMENT = re.compile(r"[a-zA-Z] ?= ?")
_OPERATOR_WORDS = r"(?:pi|sqrt|sin|cos|tan|log|exp|and|or|to|over|plus|minus|times|squared|cubed|factorial)"
_UNIT_WORD = rf"(?!{_OPERATOR_WORDS}\b)(?:[a-zA-Z]{{3,}}|[ckm]m|[km]g|ml|ft|in|lb|oz|hr|sq|of|a)\b"
_UNIT = re.compile(
    r" ?(?:\\?%|(?:\^ ?\{?\\circ\}?|°) ?[CF]?)?"
    r"(?: ?\\(?:text|mbox|mathrm) ?\{(?! ?[ie] ?\})[a-zA-Z ./]*\}(?:\^\{?[23]\}?)?"
    rf"|(?: {_UNIT_WORD}(?:/[a-z]+|\^?[23²³])?)*)"
)
_SCALE = re.compile(rf" ?(?:\\text ?\{{ ?)?({'|'.join(numerals.SCALES)})\b")
_WORDS = re.compile(r"[a-zA-Z]{3,}(?: [a-zA-Z]+)*")
_LABEL = re.compile(r"\(([A-J])\)")


@lru_cache(maxsize=4096)
def normalise(answer: str, question: str = "") -> str:
    """A number in its normal form, without units; anything else as LaTeX without delimiters and spacing."""
    answer = numerals.plain_numerals(answer)
    for pattern, replacement in _REWRITES:
        answer = pattern.sub(replacement, answer)
    answer = answer.strip(" *`").rstrip(" .,;。*`")
    if (number := _as_number(answer, question)) is not None:
        return number
    words = without_text_commands(answer).strip()
    if label := _LABEL.fullmatch(words):
        return label[1]
    return words if len(words) == 1 or _WORDS.fullmatch(words) else answer


def compare(a: str, b: str) -> bool | None:
    """Whether two answers are equal, or None if that takes algebra."""
    a, b = normalise(a), normalise(b)
    x, y = numerals.value(a), numerals.value(b)
    if x is not None and y is not None:
        # 0.333333 may be 1/3, rounded.
        maybe_rounded = "/" in a + b and "." in a + b and x != y and abs(x - y) * 100_000 < abs(x)
        return None if maybe_rounded else x == y
    if a == b or (x is None and y is None and a.replace(" ", "") == b.replace(" ", "")):
        return True
    if _WORDS.fullmatch(a) and _WORDS.fullmatch(b):
        return a.lower() == b.lower()
    return None if a and b else False


def scale_after(text: str, position: int, question: str) -> int:
    """The power of ten that a word such as "million" at `position` adds, unless the question counts in it."""
    scale = _SCALE.match(text, position)
    if scale is None or re.search(rf"\b(?:in|many) {scale[1]}", question, re.IGNORECASE):
        return 0
    return numerals.SCALES[scale[1]]


def _as_number(answer: str, question: str) -> str | None:
    if assignment := _ASSIGNMENT.match(answer):
        answer = answer[assignment.end() :]
    answer = _LATEX_FRACTION.sub(lambda part: f" {part[1] or part[2]}/{part[3] or part[4]}", answer, count=1)
    answer = " ".join(answer.split()).replace("- ", "-", 1).removeprefix("+")
    for spelling in (answer, without_text_commands(answer).strip()):
        if numerals.NUMBER_WORD.fullmatch(spelling):
            return numerals.spell_word(spelling)
        number = numerals.NUMBER.match(spelling)
        if number and _UNIT.fullmatch(spelling, number.end()):
            return numerals.spell(number, scale_after(spelling, number.end(), question))
    return None
