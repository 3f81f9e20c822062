"""Cut a solution into reasoning steps while it is still being written.

Two rules make the cuts causal. The scan of a step reads nothing before that step's start, and wherever a
decision needs text that has not arrived yet, the scan stops and reports nothing.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

DEFAULT_MAX_CHARS = 400

# A formula still open after this many characters is taken to be a typo, so that it cannot swallow the rest.
_MAX_FORMULA_CHARS = 2000
# How much of a line's end is enough to recognise a sentence end or an abbreviation.
_TAIL_CHARS = 24

_SPACE = re.compile(r"\s*")
_PLAIN = re.compile(r"[^\s\\$`~。\uff01\uff1f]*")
_TOKEN = re.compile(
    r"(?P<fence>`{3,}|~{3,})|(?P<stop>[。\uff01\uff1f]+[”」』\uff09]*)|\\[a-zA-Z]+\{?|\\\S|\$\$|`+|~+|."
)
_CLOSERS = {
    "$$": re.compile(r"\$\$"),
    r"\[": re.compile(r"\\\]"),
    r"\(": re.compile(r"\\\)|(?=\n\r?\n)"),
    "`": re.compile(r"`|(?=\n)"),
}
_BRACES = re.compile(r"\\[{}\\]|(?P<open>\{)|(?P<close>\})")
_ENVIRONMENTS = re.compile(r"(?P<open>\\begin\{)|(?P<close>\\end\{[^{}\s]*\})")
_AMOUNT = re.compile(r" ?[-.]?\d")
_AMOUNT_LIMIT = re.compile(r"\\\$|\$|\n|[.!?] +[A-Z]|。")
_LINE_LIMIT = re.compile(r"\\\$|\$|\n")
_PARAGRAPH_LIMIT = re.compile(r"\\\$|\$|\n\r?\n")

_SENTENCE_END = re.compile(r"[.!?…](?:[\"'”\u2019)\]*_$]|\\[)\]])*\Z")
_ABBREVIATION = re.compile(
    r"(?<![\w'\u2019°])(?:Mr|Mrs|Ms|Mx|Dr|Prof|St|Mt|Jr|Sr|No|Rs|Fig|Eq|vs|cf|[Aa]pprox|[A-Z]|[a-zA-Z]\.[a-zA-Z])"
    r"\.\Z"
)
_MARKER = r"[#*_>\- ]{0,12}(?:[Ss]tep )?\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})[.)][*_]{0,2}"
_BARE_MARKER = re.compile(rf"(?:.*[:\uff1a][*_]{{0,2}} )?{_MARKER}")
_HEADING = re.compile(r"#{1,6} (?![-$]?\d[\d,.]*\Z).*|(?:\d{1,3}\. )?\*\*[^*]+\*\*|\W+|<\w+>|[Ss]tep \d+")
_LEAD_IN = re.compile(r"[:\uff1a][*_]{0,2}\Z")
_STEP_LABEL = re.compile(r"\*{0,2}Step \d{1,3}\*{0,2}:")
_PARTIAL_LABEL = re.compile(r"(?:\*{0,2}(?:S|St|Ste|Step|Step \d{0,3}\*{0,2})?|\d{1,2}[.)]? ?)\Z")
_ITEM_NUMBER = re.compile(r"(\d{1,2})[.)] [A-Z]")
_WORD_END = re.compile(r"[a-zA-Z,;]\Z")
_AWAITS_NUMBER = re.compile(r"\b(?:is|are|was|be|by|of|to|and|or|gets?|gives?|equals?|has|have|[Ss]tep)\Z")
_NUMBER_CHARS = frozenset("0123456789.,/")
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai; the CJK blocks come later


def step_starts(text: str, max_chars: int = DEFAULT_MAX_CHARS) -> list[int]:
    """The offsets at which a new step starts. Extending the text never withdraws one."""
    return list(_cuts(text, max_chars))


def first_cut(text: str, max_chars: int = DEFAULT_MAX_CHARS) -> int | None:
    """Where the second step starts, or None while the first may still be going on."""
    return next(_cuts(text, max_chars), None)


def split_steps(text: str, max_chars: int = DEFAULT_MAX_CHARS) -> list[str]:
    """The steps themselves; joined, they are exactly the text."""
    bounds = [0, *_cuts(text, max_chars), len(text)]
    return [text[start:end] for start, end in pairwise(bounds) if start < end]


def _cuts(text: str, max_chars: int) -> Iterator[int]:
    if max_chars < 1:
        raise ValueError(f"max_chars must be at least 1, not {max_chars}")
    start = 0
    while (cut := _step_end(text, start, max_chars)) is not None:
        yield cut
        start = cut


def _step_end(text: str, start: int, max_chars: int) -> int | None:
    cap = start + max_chars
    hard_cap = cap + max_chars
    line_start = position = first = _skip(_SPACE, text, start)
    after_stop = False
    while position < len(text):
        if text[position].isspace():
            following = _skip(_SPACE, text, position)
            if following == len(text):
                return None
            line_break = text.rfind("\n", position, following)
            if line_break >= 0:
                if position >= cap or not _introduces_next_line(text[line_start:position]):
                    return line_break + 1
                line_start = following
            elif position >= cap:
                # "3 1/4" and "1 000" are single numbers.
                if position >= hard_cap or not (text[position - 1].isdigit() and text[following].isdigit()):
                    return position
            elif after_stop or _ends_in_line(text, line_start, position, following):
                return position
            elif _PARTIAL_LABEL.match(text, following):
                return None
            position, after_stop = following, False
        elif after_stop or (position >= cap and _may_cut_word(text, first, position, position >= hard_cap)):
            return position
        elif (plain_end := _skip(_PLAIN, text, position, cap)) > position:
            position = plain_end
        else:
            position, after_stop = _skip_token(text, first, position)
    return None


def _skip(pattern: re.Pattern[str], text: str, position: int, limit: int | None = None) -> int:
    match = pattern.match(text, position, len(text) if limit is None else limit)
    return match.end() if match else position


def _introduces_next_line(line: str) -> bool:
    return bool(_LEAD_IN.search(line[-3:]) or _HEADING.fullmatch(line) or _BARE_MARKER.fullmatch(line))


def _ends_in_line(text: str, line_start: int, end: int, following: int) -> bool:
    """Whether the spaces from `end` to `following` separate two sentences or two numbered steps."""
    tail = text[max(line_start, end - _TAIL_CHARS) : end]
    if not tail[-1].isalnum() and _SENTENCE_END.search(tail):
        carries_on = text[following].islower() or text[following] in "=+/,;.)<>^"
        return not (carries_on or _ABBREVIATION.search(tail) or _BARE_MARKER.fullmatch(text, line_start, end))
    if _STEP_LABEL.match(text, following):
        return not _introduces_next_line(text[line_start:end])
    # Without a full stop before it, "2. Next" is an item only if it counts on from the item being written.
    if (item := _ITEM_NUMBER.match(text, following)) and (current := _ITEM_NUMBER.match(text, line_start)):
        counts_on = int(item[1]) == int(current[1]) + 1
        return counts_on and bool(_WORD_END.search(tail)) and not _AWAITS_NUMBER.search(tail)
    return False


def _may_cut_word(text: str, first: int, position: int, overdue: bool) -> bool:
    """Whether a step over its cap may end here, with no whitespace to cut at."""
    if position == first:
        return False
    before, after = text[position - 1], text[position]
    if before.isspace() or unicodedata.category(after).startswith("M"):
        return False
    if all(char in _NUMBER_CHARS or char.isdigit() for char in (before, after)):
        return False
    return overdue or (after >= _FIRST_UNSPACED_SCRIPT and unicodedata.category(after) == "Lo")


def _skip_token(text: str, first: int, position: int) -> tuple[int, bool]:
    """Pass one token and any formula or code that it opens; also say whether it was a CJK full stop."""
    match = _TOKEN.match(text, position)
    assert match is not None
    token, end = match[0], match.end()
    if match["fence"]:
        closer = re.compile(f"{token}+").search(text, end)
        end = closer.end() if closer else len(text)
    elif token in _CLOSERS:
        closer = _CLOSERS[token].search(text, end, end + _MAX_FORMULA_CHARS)
        end = closer.end() if closer else end + _MAX_FORMULA_CHARS
    elif token.startswith("\\") and token.endswith("{") and token != r"\{":
        end = _skip_nested(text, end, _ENVIRONMENTS if token == r"\begin{" else _BRACES)
    elif token == "$" and not (position > first and text[position - 1].isdigit()):
        end = _skip_inline_formula(text, end)
    return end, bool(match["stop"])


def _skip_nested(text: str, position: int, brackets: re.Pattern[str]) -> int:
    limit = position + _MAX_FORMULA_CHARS
    depth = 1
    for bracket in brackets.finditer(text, position, limit):
        depth += bool(bracket["open"]) - bool(bracket["close"])
        if depth == 0:
            return bracket.end()
    return limit


def _skip_inline_formula(text: str, position: int) -> int:
    """The end of the formula that a dollar sign opened, or `position` itself if the sign was currency."""
    if _AMOUNT.match(text, position):
        limits = _AMOUNT_LIMIT
    else:
        limits = _PARAGRAPH_LIMIT if text.startswith("\\", position) else _LINE_LIMIT
    limit = position + _MAX_FORMULA_CHARS
    for found in limits.finditer(text, position, limit):
        if found[0] == r"\$":
            continue
        if found[0] != "$":
            return position
        # In "$5 and $6" the second sign starts another amount.
        return position if text[found.end() : found.end() + 1].isdigit() else found.end()
    return position if len(text) > limit else len(text)
