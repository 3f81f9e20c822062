"""What every kind of answer does. Each kind is a subclass, in a file of its own under `kinds`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from uarcs.answers.excerpts import MOST_ANSWER_CHARS, both_ends
from uarcs.core.cue import Cue
from uarcs.core.errors import UarcsError
from uarcs.core.segments import without_reasoning

BOX_CUE = Cue("\n\nThe answer is \\boxed{", lambda text: text.count("}") > text.count("{"))
FORMATS: dict[str, type[AnswerFormat]] = {}


@dataclass(frozen=True)
class AnswerFormat(ABC):
    """One question's way of finding and comparing answers."""

    question: str = ""

    kind: ClassVar[str]
    precedence: ClassVar[int] = 0
    """Of the kinds that a question seems to ask for, the highest is taken."""
    max_tokens: ClassVar[int] = 1024
    """A solution is cut off here, unless the user or the model calls for another length."""
    cue: ClassVar[Cue | None] = None
    comparable: ClassVar[bool] = True
    """Right answers tend to be equal, so a vote means something."""

    def __init_subclass__(cls) -> None:
        FORMATS[cls.kind] = cls

    @staticmethod
    def for_question(question: str, kind: str | None = None) -> AnswerFormat:
        """The format for a question; its kind is detected unless given."""
        if kind and kind not in FORMATS:
            raise UarcsError(f"Unknown answer kind {kind!r}; use one of {', '.join(known_kinds())}.")
        return FORMATS[kind or detect_kind(question)](question)

    @staticmethod
    def is_asked_by(question: str) -> bool:
        """Whether a question's wording calls for this kind. By default it must be declared."""
        return False

    def extract(self, text: str) -> str | None:
        """The normalised answer of a reply, or None if it gives none."""
        return self.find(reply) if (reply := without_reasoning(text)).strip() else None

    def compare_quickly(self, a: str, b: str) -> bool | None:
        """Whether two answers are the same, or None where only `equivalent` can tell."""
        return a.rstrip() == b.rstrip() or (max(len(a), len(b)) <= MOST_ANSWER_CHARS and self.compare(a, b))

    def equivalent(self, a: str, b: str) -> bool:
        """Whether two answers are the same. May block for seconds; safe on any thread."""
        return bool(self.compare_quickly(a, b))

    @abstractmethod
    def find(self, reply: str) -> str | None:
        """The answer in a reply that has words and no thinking."""

    @abstractmethod
    def compare(self, a: str, b: str) -> bool | None:
        """Whether two answers that are spelled differently are the same."""


def known_kinds() -> tuple[str, ...]:
    """The lowest precedence comes first."""
    return tuple(sorted(FORMATS, key=lambda kind: FORMATS[kind].precedence))


def detect_kind(question: str) -> str:
    """The kind of answer that a question's wording asks for; "text" when nothing else fits."""
    wording = both_ends(question)
    return next((kind for kind in reversed(known_kinds()) if FORMATS[kind].is_asked_by(wording)), "text")
