"""Find the answer in a model's reply, and tell whether two answers are the same."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Literal

from uarcs.answers import kinds
from uarcs.answers.format import AnswerFormat, detect_kind, known_kinds

for _module in iter_modules(kinds.__path__, f"{kinds.__name__}."):
    import_module(_module.name)

KINDS = known_kinds()
if TYPE_CHECKING:
    Kind = str
else:
    Kind = Literal[KINDS]

__all__ = ["KINDS", "AnswerFormat", "Kind", "detect_kind"]
