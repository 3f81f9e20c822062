"""Find the answer in a worked mathematical solution."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from uarcs.answers import numerals
from uarcs.answers.excerpts import both_ends
from uarcs.answers.markup import Marked, find_boxes, last_statement
from uarcs.answers.math_answers import normalise, scale_after
from uarcs.core.segmenter import split_steps

_MAX_SENTENCE_CHARS = 1000
_CONTEXT_CHARS = 40

_BETWEEN_PARTS = re.compile(r"(?:[ ,$]|\\[()]|\\quad|\\text\{|\}|and|or){1,16}")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*>>")
_CUT_OFF = re.compile(r"(?:[+=\u00d7÷(]|\d [-*/x])\Z")
_PROSE_WORD = re.compile(
    r"(?<![\\a-zA-Z{])(?!sqrt|sin|cos|tan|log|pi\b|ln\b)[a-zA-Z]{2,}(?![a-zA-Z]*\})|[一-鿿]"
    r"|(?<=\d )[mgshL]\.?\Z"
)
_NAME = re.compile(r"(?:[A-Z][a-z]*|yes|no|true|false)(?: [a-zA-Z]+){0,2}")
_SEVERAL_NUMBERS = re.compile(
    r"(?:(?:[a-z] ?= ?)?-?[\d./]+(?:,? (?:and|or) |, )){1,9}(?:[a-z] ?= ?)?-?[\d./]+"
)
_OPENS_WITH_VALUE = re.compile(
    r"(?:(?:about|approximately|exactly|therefore|indeed|thus) )?[^a-zA-Z\d]*[\d\\]"
)
_REMARK = re.compile(r"[\s(*]*(?:Note|Check|To check|To verify|P\.S)\b")
_LIST_MARKER = re.compile(r"^[ *#]*(?:Step \d+[:.]|\d+[.)] )", re.MULTILINE)
_MENTION = re.compile(
    r"\$\$(?P<display>[^$]+)\$\$|\\[(\[](?P<bracketed>(?:(?!\\[()\[\]]).)+)\\[)\]]"
    r"|(?<!\\)\$(?P<inline>(?![\d,.]+[ *]+[a-zA-Z(]{2})[^$\n]*[^$\s\\(=*+/-]| [^$\n]+ )\$(?!\d)"
    r"|(?P<compound>-?(?<!\d)\d*(?:\\[dt]?frac\{\w+\}\{\w+\}|\\sqrt\{\w+\}|\\pi\b|π|√\d+)+(?:/\d+)?"
    r"|(?<![\d.])\d+(?:(?::\d+)+|(?:\.\d+)?(?: ?[x\u00d7*] ?10)?(?:\^\{?-?\d+\}?)+))"
    rf"|{numerals.NUMBER.pattern}",
    re.DOTALL,
)
_ASIDE = re.compile(r"\([^()]*[a-zA-Z]{2}[^()]*\)")
_ASKED_UNIT = re.compile(r"\bhow many ((?:[a-z]+ ?){1,3})")
_FILLER = frozenset(
    {"more", "of", "the", "total", "does", "did", "do", "are", "is", "will", "in", "can", "a"}
)
_ASKS_MONEY = re.compile(r"how much|cost|price|dollars|profit")


@dataclass(frozen=True)
class _Cue:
    """Wording next to a number that makes it more, or less, likely to be the answer."""

    weight: int
    before: re.Pattern[str] | None = None
    after: re.Pattern[str] | None = None

    def applies(self, before: str, after: str) -> bool:
        return bool(
            (not self.before or self.before.search(before)) and (not self.after or self.after.match(after))
        )


_CUES = [
    _Cue(8, before=re.compile(r"\*\*\Z"), after=re.compile(r"[^*\d]{0,20}\*\*")),
    _Cue(4, before=re.compile(r"(?:[=≈]|\bequals) ?\Z")),
    _Cue(2, before=re.compile(r"\b(?:is|are|was|were|be|total of|approximately|about):? \Z")),
    # An operand is not a result.
    _Cue(-9, after=re.compile(r"[%a-zA-Z ]{0,20}?(?:[+=\u00d7÷]|[-*/x] ?[$(]?\d)")),
    _Cue(-9, before=re.compile(r"(?:[+\u00d7÷^]|[\w)%] ?[*/]| [-x]) ?\Z")),
    # "in 2 days", "the 3 boys" and "a 30-minute show" describe the setting.
    _Cue(
        -2,
        before=re.compile(
            r"\b(?:in|for|after|over|within|during|the|all|those|these|her|his|their"
            r"|out of|with|per|every|each|than|from) \Z",
            re.IGNORECASE,
        ),
    ),
    _Cue(-3, after=re.compile(r"-[a-z]|(?:st|nd|rd|th)\b")),
    _Cue(-9, before=re.compile(r"(?:[a-zA-Z_]|\bnot )\Z")),
]


@dataclass(frozen=True)
class _Hints:
    """What a question says of its answer: the figures it already gives, and the unit it asks for."""

    given: frozenset[str]
    units: frozenset[str]
    wants_money: bool


def extract(reply: str, question: str) -> str | None:
    """The last box or answer statement; without either, the number that the last sentence is about."""
    reply = numerals.plain_numerals(_CALCULATOR_NOTE.sub("", reply))
    boxes = find_boxes(reply)
    if (statement := last_statement(reply, boxes)) and statement.content:
        stated = _stated(statement.content, question)
        if stated is not None and not (boxes and _NAME.fullmatch(stated)):
            return stated
    if boxes:
        return _boxed(reply, boxes, question)
    if _CUT_OFF.search(reply.rstrip()[-3:]):
        return None
    reply = both_ends(reply)
    return _expression(reply, question) or _concluded(reply, question)


def _boxed(reply: str, boxes: list[Marked], question: str) -> str | None:
    """The last box. Boxes joined only by "and" or a comma are parts of one answer."""
    parts = []
    start = None
    for box in reversed(boxes):
        if box.content is None:
            return None
        if start is not None and not _BETWEEN_PARTS.fullmatch(reply, box.end, start):
            break
        parts.append(_result(box.content, question))
        start = box.start
    return ", ".join(dict.fromkeys(reversed(parts))) or None


def _stated(statement: str, question: str) -> str | None:
    """The value that a statement opens with. "Answer:" often opens a whole solution instead."""
    answer = normalise(statement, question)
    if numerals.value(answer) is not None or _NAME.fullmatch(answer):
        return answer
    if _SEVERAL_NUMBERS.fullmatch(answer):
        return ", ".join(numerals.spell(number) for number in numerals.NUMBER.finditer(answer))
    if expression := _expression(statement, question):
        return expression
    return _best_mention(statement, question) if _OPENS_WITH_VALUE.match(statement) else None


def _expression(text: str, question: str) -> str | None:
    """The text as an answer, if it is one line of mathematics and nothing else."""
    text = text.strip()
    if "\n" in text.strip("$\\[]\n") or ". " in text or _PROSE_WORD.search(text):
        return None
    return _result(text, question) if any(char.isalnum() for char in text) else None


def _result(formula: str, question: str) -> str:
    """A formula as an answer; of a calculation such as "9 * 2 = 18", only its result."""
    left, equals, right = formula.rpartition("=")
    if equals and "," not in numerals.NUMBER.sub("", left):
        result = normalise(right, question)
        has_unknown = re.search(r"(?<![\\a-zA-Z])[a-zA-Z](?![a-zA-Z])", left.replace(" x ", " "))
        if numerals.value(result) is not None and (not has_unknown or "=" in left):
            return result
    return normalise(formula, question)


def _concluded(reply: str, question: str) -> str | None:
    sentences = split_steps(reply, _MAX_SENTENCE_CHARS)
    remarks_first = sorted(sentences, key=lambda sentence: not _REMARK.match(sentence))
    for sentence in reversed(remarks_first):
        if (answer := _best_mention(_LIST_MARKER.sub("", sentence), question)) is not None:
            return answer
    words = numerals.NUMBER_WORD.findall(sentences[-1])
    return numerals.spell_word(words[-1]) if words else None


def _best_mention(sentence: str, question: str) -> str | None:
    """The number or formula that a sentence most likely offers as the answer; the later one wins a tie."""
    sentence = sentence[-2 * _MAX_SENTENCE_CHARS :]
    hints = _hints(question)
    asides = [range(*aside.span()) for aside in _ASIDE.finditer(sentence)]

    best, best_score = None, 0
    for mention, answer in _mentions(sentence, question):
        before = sentence[max(0, mention.start() - _CONTEXT_CHARS) : mention.start()]
        after = sentence[mention.end() : mention.end() + _CONTEXT_CHARS]
        score = sum(cue.weight for cue in _CUES if cue.applies(before, after))
        score -= 3 * (answer in hints.given)
        score -= 5 * any(mention.start() in aside[1:] for aside in asides)
        score += 2 * any(word.strip(".,").rstrip("s") in hints.units for word in after.split()[:2])
        score += 2 * (hints.wants_money and mention[0][0] in numerals.CURRENCY)
        score -= 5 * answer.isalpha()
        if best is None or score >= best_score:
            best, best_score = answer, score
    return best


@lru_cache(maxsize=256)
def _hints(question: str) -> _Hints:
    question = question.lower()
    given = {numerals.spell(number) for number in numerals.NUMBER.finditer(question)}
    given.update(numerals.spell_word(word) for word in numerals.NUMBER_WORD.findall(question))
    asked = _ASKED_UNIT.findall(question)
    units = {word.rstrip("s") for word in asked[-1].split() if word not in _FILLER} if asked else set()
    return _Hints(frozenset(given), frozenset(units), not asked and bool(_ASKS_MONEY.search(question)))


def _mentions(sentence: str, question: str) -> Iterator[tuple[re.Match[str], str]]:
    for mention in _MENTION.finditer(sentence):
        formula = mention["display"] or mention["bracketed"] or mention["inline"] or mention["compound"]
        if formula:
            answer = _result(formula, question)
        else:
            answer = numerals.spell(mention, scale_after(sentence, mention.end(), question))
        if answer:
            yield mention, answer
