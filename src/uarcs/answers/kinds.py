"""Tell from a question what kind of answer it wants."""

import re
from typing import Literal, get_args

from uarcs.answers.choices import find_options
from uarcs.answers.excerpts import both_ends
from uarcs.answers.numerals import NUMBER_WORD, plain_numerals

Kind = Literal["math", "choice", "code", "json", "text"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_LANGUAGE = r"(?:python|javascript|typescript|java|c\+\+|c#|rust|golang|sql|bash|ruby|php)"
_CODE = re.compile(
    r"\b(?:write|implement|complete|fix|debug|refactor|create|give me)\s+"
    r"(?:(?:me|an?|the|this|my|some|following|short|simple|small|recursive)\s+){0,4}"
    rf"(?:{_LANGUAGE}\s+(?:\w+\s+)?(?:function|program|script|code|class|method|query)\b"
    r"|(?:function|program|script|method|class)\s+(?:to|that|which|called|named|`)"
    r"|(?:function|program|script|code)(?:\s+for\b|[:.]\s)|code\s+(?:to|that)\b)"
    rf"|\b(?:write|implement|code)\b[^.?\n]{{0,80}}\bin {_LANGUAGE}(?!\w)"
    r"|(?:\A|[.\n] ?)write an? function\b",
    re.IGNORECASE,
)
_FUNCTION_STUB = re.compile(r"^def \w+\(.*\n(?:.*\n){0,2}?[ \t]+(?:\"\"\"|''')", re.MULTILINE)
_ASKS_ABOUT_CODE = re.compile(r"\A\s*(?:what|why|how|explain|describe|is|does)\b", re.IGNORECASE)
_ASKS_EXPLANATION = re.compile(r"\s*(?:explain|why|describe|how (?:do|can) i)\b", re.IGNORECASE)
_JSON = re.compile(
    r"\b(?:as|in|into|to|with|return|output|produce|generate|give|write|create|only|valid)\s+"
    r"(?:(?:me|an?|the|valid|only|single)\s+){0,3}json\b",
    re.IGNORECASE,
)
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


def detect_kind(question: str) -> Kind:
    """The kind of answer that a question's wording asks for; "text" when nothing else fits."""
    question = both_ends(question)
    if _CODE.search(question) or (_FUNCTION_STUB.search(question) and not _ASKS_ABOUT_CODE.match(question)):
        return "code"
    if _JSON.search(question) and not _ASKS_EXPLANATION.match(question):
        return "json"
    if find_options(question):
        return "choice"
    return "math" if _is_maths(plain_numerals(question)) else "text"


def _is_maths(question: str) -> bool:
    wording = question.strip().lower()
    if _NOTATION.search(question):
        return not _ASKS_EXPLANATION.match(question) and "```" not in question
    if _WANTS_PROSE.match(wording):
        return False
    quantities = len(_QUANTITY.findall(_YEAR.sub("", wording)))
    if _WANTS_NUMBER.search(wording):
        return quantities > 0 or bool(_MATHS_TERM.search(wording))
    # A word problem sets out some figures, then asks about them.
    sets_out_figures = quantities >= 2 and _SENTENCE_BREAK.search(wording)
    asks = wording.endswith("?") or "find " in wording or "determine " in wording
    return bool(sets_out_figures and asks and not _WANTS_PROSE.search(wording))
