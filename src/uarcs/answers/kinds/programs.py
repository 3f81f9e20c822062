"""Answers that are source code."""

import ast
import contextlib
import re
import textwrap
import warnings
from functools import lru_cache

from uarcs.answers.excerpts import MOST_ANSWER_CHARS
from uarcs.answers.format import AnswerFormat
from uarcs.answers.markup import find_code_blocks

_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:async|export|pub|public) )?(?:def|class|function|fn|func) \w", re.MULTILINE
)
_PYTHON_START = re.compile(r"^(?:def |async def |class |import |from \S+ import |@\w)", re.MULTILINE)
_PROSE_LINE = re.compile(r"^[A-Z][a-z]*,? [a-zA-Z`]", re.MULTILINE)
_NOT_PROGRAMS = frozenset({"text", "txt", "plaintext", "output", "console"})
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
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


class Program(AnswerFormat):
    kind, precedence, comparable = "code", 4, False

    @staticmethod
    def is_asked_by(question: str) -> bool:
        stub = _FUNCTION_STUB.search(question) and not _ASKS_ABOUT_CODE.match(question)
        return bool(stub or _CODE.search(question))

    def find(self, reply: str) -> str | None:
        """The last code block that defines something, else the first; without fences, the reply's Python."""
        blocks = [
            block
            for block in find_code_blocks(reply)
            if block.content.strip() and block.language not in _NOT_PROGRAMS
        ]
        if not blocks:
            return _unfenced(reply)
        definitions = [block for block in blocks if _DEFINITION.search(block.content)]
        chosen = definitions[-1] if definitions else blocks[0]
        return _tidy(chosen.content) if chosen.closed else None

    def compare(self, a: str, b: str) -> bool:
        return key(a) == key(b)


@lru_cache(maxsize=1024)
def key(code: str) -> str:
    """Equal for Python with one syntax tree, docstrings aside, and for other code with the same lines."""
    tree = _parse(_tidy(code))
    if tree is not None:
        for node in ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        with contextlib.suppress(RecursionError, ValueError):
            return ast.dump(tree)
    return "\n".join(line.rstrip() for line in _tidy(code).splitlines() if line.strip())


def _unfenced(reply: str) -> str | None:
    candidates = [reply]
    if start := _PYTHON_START.search(reply):
        explanation = _PROSE_LINE.search(reply, start.end())
        candidates.append(reply[start.start() : explanation.start() if explanation else None])
    for code in (_tidy(each) for each in candidates if len(each) <= MOST_ANSWER_CHARS):
        tree = _parse(code)
        # A lone word such as "Sorry" is valid Python too.
        if tree and any(
            not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call) for node in tree.body
        ):
            return code
    return None


def _tidy(code: str) -> str:
    return textwrap.dedent(code.replace("\r\n", "\n")).strip("\n").rstrip()


def _parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None
