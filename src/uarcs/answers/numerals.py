"""Numbers as people write them, and one spelling for each."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), start=2)
}
NUMBER_WORD = re.compile(
    rf"\b(?:(?:{'|'.join(_TENS.split())})(?:[- ](?:{'|'.join(_UNITS.split()[1:10])}))?"
    rf"|{'|'.join(_UNITS.split())})\b",
    re.IGNORECASE,
)
SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}

CURRENCY = "$€£¥₹"
NUMBER = re.compile(
    rf"(?P<sign>(?<![\w)\]}}])-)?[{CURRENCY}]?(?P<late_sign>(?<=[{CURRENCY}])-)?(?<!\d)"
    r"(?:(?:(?P<whole>\d{1,50}) )?(?P<top>\d{1,50})/(?P<bottom>\d{1,50})(?![.,]?\d)"
    r"|(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE](?P<exponent>[-+]?\d{1,2})\b)?)"
)
_VULGAR_FRACTIONS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}
_VULGAR_FRACTION = re.compile(rf"(\d?) ?([{''.join(_VULGAR_FRACTIONS)}])")
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\u00a0", "-- ")
_LATEX_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?|\\,|[\u202f\u2009])(?=\d{3}(?!\d))")
# Python refuses to convert very long digit strings, and no real answer needs arithmetic on one.
_MAX_VALUE_CHARS = 1000
_NORMAL_FORM = re.compile(r"-?\d+(?:\.\d+|/[1-9]\d*)?")


def plain_numerals(text: str) -> str:
    """Replace typographic minus signs, fractions and digit grouping with what `NUMBER` reads."""
    text = _LATEX_THOUSANDS.sub(",", text.translate(_PLAIN_SIGNS))
    return _VULGAR_FRACTION.sub(lambda match: f"{match[1]} {_VULGAR_FRACTIONS[match[2]]}", text)


def spell(number: re.Match[str], power_of_ten: int = 0) -> str:
    """The normal form of a `NUMBER` match: "1200", "0.5" or "13/4"."""
    sign = "-" if number["sign"] or number["late_sign"] else ""
    if number["top"]:
        if int(number["bottom"]) == 0:
            return number[0]
        size = int(number["whole"] or 0) + Fraction(int(number["top"]), int(number["bottom"]))
        spelling = str(size * 10**power_of_ten)
    else:
        exponent = int(number["exponent"] or 0) + power_of_ten
        spelling = format(Decimal(f"{number['digits'].replace(',', '')}e{exponent}"), "f")
        if "." in spelling:
            spelling = spelling.rstrip("0").rstrip(".")
    return spelling if spelling == "0" else sign + spelling


def spell_word(words: str) -> str:
    """The digits for a `NUMBER_WORD` match."""
    return str(sum(_WORD_VALUES.get(word, 0) for word in re.split("[- ]", words.lower())))


@lru_cache(maxsize=4096)
def value(answer: str) -> Fraction | None:
    """The value of a number in normal form; None for anything else."""
    if len(answer) <= _MAX_VALUE_CHARS and _NORMAL_FORM.fullmatch(answer):
        return Fraction(answer)
    return None
