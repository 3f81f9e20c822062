"""Answers that are numbers or formulas, and the questions that ask for one."""

import re

from uarcs.answers import math_answers, math_replies, symbolic
from uarcs.answers.excerpts import MOST_ANSWER_CHARS, both_ends
from uarcs.answers.format import BOX_CUE, AnswerFormat
from uarcs.answers.kinds.prose import ASKS_EXPLANATION
from uarcs.answers.numerals import NUMBER_WORD, plain_numerals

_NOTATION = re.compile(
    r"\\(?:[\[(]|d?frac|sqrt|cdot|times|pi\b|sum|int|begin|binom|angle|triangle|log|sin|cos|tan)"
    r"|\$(?:[a-zA-Z\\(|][^$\n]{0,200}|[-\d][^$\s]{0,200})\$(?!\d)"
    r"|[\d)] ?[+*\u00d7÷^=] ?[-\d(]|\d [-/x] \d|\b\d*[a-z] ?[+^=] ?-?\d|\d[a-z] ?[-+=] ?\w|[√∫∑]"
    r"|\b(?:is|s) \d+[-/]\d+ ?\?|\A\d+[-/]\d+\W*\Z|\d!(?:\?| ?[=/])"
)
_YEAR = re.compile(r"\b(?:in|since|during|until) (?:1\d|20)\d\d\b")
_QUANTITY = re.compile(rf"\d+|{NUMBER_WORD.pattern}|\b(?:half|twice|double|triple|dozen|third|quarter)\b")
_MATHS_TERM = re.compile(
    r"\b(?:(?:number of|many) (?:\w+ )?ways|(?:real|prime|whole) numbers|(?:smallest|largest) prime|integers"
    r"|vertices|diagonals|radius|rectangle|triangles)\b"
)
_WANTS_NUMBER = re.compile(
    r"\bhow (?:many|much|long|old|far|fast|tall|high|big|heavy|wide|deep)\b|\d ?% of\b|\bround\b"
    r"|\b(?:calculate|compute|evaluate|simplify|solve|convert|total|sum|product|average|mean|median|ratio|cost"
    r"|percent(?:age)?|fraction|probability|remainder|area|perimeter|volume|digits?|integers?|primes?|divisors?"
    r"|factors?|multiple|divided|divisible|plus|minus|times|squared?|cubed?|root|factorial|value of|number"
    r"|amount|combined|distance|speed|height|(?:more|less) than)\b"
)
_WANTS_PROSE = re.compile(
    r"(?:\A|[.?!] )(?:please )?(?:write|explain|describe|summari[sz]e|translate|list|compare|draft|suggest"
    r"|recommend|why|who|should i|what should i|how (?:do|can|should) i)\b"
)
_SENTENCE_BREAK = re.compile(r"[.,]\s")


class Maths(AnswerFormat):
    kind, precedence, max_tokens, cue = "math", 1, 512, BOX_CUE

    @staticmethod
    def is_asked_by(question: str) -> bool:
        question = plain_numerals(question)
        wording = question.strip().lower()
        if _NOTATION.search(question):
            return not ASKS_EXPLANATION.match(question) and "```" not in question
        if _WANTS_PROSE.match(wording):
            return False
        quantities = len(_QUANTITY.findall(_YEAR.sub("", wording)))
        if _WANTS_NUMBER.search(wording):
            return quantities > 0 or bool(_MATHS_TERM.search(wording))
        # A word problem sets out some figures, then asks about them.
        sets_out_figures = quantities >= 2 and _SENTENCE_BREAK.search(wording)
        asks = wording.endswith("?") or "find " in wording or "determine " in wording
        return bool(sets_out_figures and asks and not _WANTS_PROSE.search(wording))

    def find(self, reply: str) -> str | None:
        return math_replies.extract(reply[-MOST_ANSWER_CHARS:], both_ends(self.question))

    def compare(self, a: str, b: str) -> bool | None:
        return math_answers.compare(a, b)

    def equivalent(self, a: str, b: str) -> bool:
        verdict = self.compare_quickly(a, b)
        if verdict is None:
            return symbolic.equivalent(math_answers.normalise(a), math_answers.normalise(b))
        return verdict
