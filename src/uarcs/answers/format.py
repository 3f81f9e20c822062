"""One question's way of extracting and comparing answers."""

from dataclasses import dataclass
from typing import Self

from uarcs.answers import choices, json_values, math_answers, math_replies, programs, prose, symbolic
from uarcs.answers.excerpts import MOST_ANSWER_CHARS, both_ends
from uarcs.answers.kinds import KINDS, Kind, detect_kind
from uarcs.answers.markup import without_reasoning
from uarcs.core.errors import UarcsError


@dataclass(frozen=True)
class AnswerFormat:
    """What kind of answer a question wants, with the context that helps to find it in a reply."""

    kind: Kind
    question: str = ""
    options: choices.Options = ()

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise UarcsError(f"Unknown answer kind {self.kind!r}; use one of {', '.join(KINDS)}.")

    @classmethod
    def for_question(cls, question: str, kind: Kind | None = None) -> Self:
        """The format for a question; its kind is detected unless given."""
        kind = kind or detect_kind(question)
        return cls(kind, question, choices.find_options(both_ends(question)) if kind == "choice" else ())

    def extract(self, text: str) -> str | None:
        """The normalised answer of a reply, or None if it gives none."""
        reply = without_reasoning(text)
        if not reply.strip():
            return None
        match self.kind:
            case "math":
                return math_replies.extract(reply[-MOST_ANSWER_CHARS:], both_ends(self.question))
            case "choice":
                return choices.extract(reply[-MOST_ANSWER_CHARS:], self.options)
            case "code":
                return programs.extract(reply)
            case "json":
                return json_values.extract(reply)
            case "text":
                return prose.extract(reply)

    def compare_quickly(self, a: str, b: str) -> bool | None:
        """Whether two answers are the same, or None where only `equivalent` can tell."""
        if a == b:
            return True
        if max(len(a), len(b)) > MOST_ANSWER_CHARS:
            return False
        match self.kind:
            case "math":
                return math_answers.compare(a, b)
            case "choice":
                return choices.key(a, self.options) == choices.key(b, self.options)
            case "code":
                return programs.key(a) == programs.key(b)
            case "json":
                return json_values.key(a) == json_values.key(b)
            case "text":
                return prose.key(a) == prose.key(b)

    def equivalent(self, a: str, b: str) -> bool:
        """Whether two answers are the same. May block for seconds; safe on any thread."""
        verdict = self.compare_quickly(a, b)
        if verdict is None:
            return symbolic.equivalent(math_answers.normalise(a), math_answers.normalise(b))
        return verdict
