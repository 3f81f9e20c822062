"""The ways in which replies mark their parts: boxes, answer statements and code fences."""

import re
from dataclasses import dataclass

from uarcs.core.segmenter import first_cut

_MAX_STATEMENT_CHARS = 500
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*")
_NESTED_BOX = re.compile(r"\\boxed\{((?:(?!\\boxed).)*)\}")
_BRACE = re.compile(r"\\[{}\\]|[{}]")
_BARE_ARGUMENT = re.compile(r"[^\s$]*")
_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf)|mbox)\s*\{([^{}]*)\}")
_STATEMENT = re.compile(
    r"(?:\b(?:the|my|our|final|correct|best|right) answer(?: to [\w' ]{1,30}?)?[*_]{0,2} "
    r"(?:is|would be|should be|must be|will be)\b(?! not\b)"
    r"|\banswer[*_]{0,2} ?[:\uff1a]|^[#* ]{0,8}(?:final )?answer[*_]{0,2}$|<answer>|答案[是为]?"
    r"|^(?-i:A):(?=.*\s*\Z)|####(?= ?[-$]?\d[\d,./]*[^\s]* *$))(?:[:\uff1a]|\*\*(?=\s))*\s*",
    re.IGNORECASE | re.MULTILINE,
)
_HEDGE = re.compile(r"\b(?:maybe|perhaps|guess|if|whether|suppose)\b[^.,\n]*\Z", re.IGNORECASE)
_RETRACTION = re.compile(
    r"\b(?:wait[,.!]|actually,|(?:that|this)(?:'s| is) (?:wrong|not right))", re.IGNORECASE
)
_FENCE = re.compile(r"(`{3,})(?:([\w+#-]*)[ \t]*\r?\n)?")


@dataclass(frozen=True)
class Marked:
    """An answer that a reply marks as such. `content` is None for a box that is never closed."""

    content: str | None
    start: int
    end: int


@dataclass(frozen=True)
class CodeBlock:
    language: str
    content: str
    closed: bool


def without_text_commands(latex: str) -> str:
    return _TEXT_COMMAND.sub(r"\1", latex)


def find_boxes(text: str) -> list[Marked]:
    """Every outermost box that is not empty, in order."""
    boxes = []
    position = 0
    while opening := _BOX.search(text, position):
        content, position = _argument(text, opening.end())
        if content is not None and (nested := _NESTED_BOX.fullmatch(content)):
            content = nested[1]
        if content is None or content.strip():
            boxes.append(Marked(content, opening.start(), position))
    return boxes


def last_statement(text: str, after: list[Marked]) -> Marked | None:
    """The rest of the sentence after the last "the answer is" or the like, unless hedged or taken back.

    Only what follows the boxes in `after` counts.
    """
    openings = list(_STATEMENT.finditer(text, after[-1].end if after else 0))
    for opening in reversed(openings):
        if _HEDGE.search(text[max(0, opening.start() - 40) : opening.start()]):
            continue
        rest = text[opening.end() : opening.end() + _MAX_STATEMENT_CHARS]
        content = _rest_of_sentence(rest).partition("</answer>")[0]
        opens_a_list = "\n" in opening[0] and rest.startswith("1. ")
        if content.strip() and not opens_a_list:
            end = opening.end() + len(content)
            return None if _RETRACTION.search(text, end) else Marked(content.strip(), opening.start(), end)
    return None


def last_marked(text: str) -> Marked | None:
    """The last box, or the answer statement that comes after it."""
    boxes = find_boxes(text)
    return last_statement(text, boxes) or (boxes[-1] if boxes else None)


def find_code_blocks(text: str) -> list[CodeBlock]:
    blocks = []
    position = 0
    while opening := _FENCE.search(text, position):
        end = text.find(opening[1], opening.end())
        content = text[opening.end() : end if end >= 0 else None]
        blocks.append(CodeBlock((opening[2] or "").lower(), content, closed=end >= 0))
        position = opening.end() + len(content) + len(opening[1])
    return blocks


def _rest_of_sentence(text: str) -> str:
    # On its own, the "18." of "18. Check it" would read as a list marker.
    lead = "It is "
    sentence = lead + text
    return sentence[len(lead) : first_cut(sentence, _MAX_STATEMENT_CHARS)]


def _argument(text: str, start: int) -> tuple[str | None, int]:
    """The LaTeX argument at `start`, and where it ends."""
    if not text.startswith("{", start):
        bare = _BARE_ARGUMENT.match(text, start)
        assert bare is not None
        return (bare[0] if start < len(text) else None), bare.end()
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return text[start + 1 : brace.start()], brace.end()
    return None, len(text)
