"""What a search returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from uarcs.core.node import NodeEnding
from uarcs.search.trace import Trace

Ending = Literal[
    "confident", "passed", "finished", "truncated", "budget", "deadline", "interrupted", "failed"
]


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    generated_tokens: int
    verifier_tokens: int
    flops: int
    cost: float | None
    seconds: float
    estimated: bool


@dataclass(frozen=True)
class Work:
    """What an evaluation needs beyond the bill."""

    tokens_by_model: dict[str, tuple[int, int]]
    """Each model has a pair: the tokens that it read, and those that it generated."""
    serial_tokens: int
    """These tokens had to wait for one another, however many calls could run at once."""
    replayed: bool


@dataclass(frozen=True)
class Candidate:
    text: str
    answer: str | None
    score: float | None
    ending: NodeEnding | None
    tokens: int
    revises: int | None
    """The index of the candidate of which this is a revision."""


@dataclass(frozen=True)
class Result:
    answer: str | None
    text: str
    confidence: float | None
    ending: Ending
    kind: str
    usage: Usage
    candidates: list[Candidate]
    votes: dict[str, int]
    """Each distinct answer with its count, the leader first."""
    forced: bool
    """The answer was demanded of a solution that had been cut off."""
    notes: list[str]
    measures: dict[str, float]
    """What a strategy measured of its own search, such as the diversity of its beams."""
    work: Work = field(repr=False, compare=False)
    trace: Trace = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the work and the trace, ready for JSON."""
        shown = {name: value for name, value in vars(self).items() if name not in ("work", "trace")}
        return shown | {"usage": asdict(self.usage), "candidates": list(map(asdict, self.candidates))}


@dataclass(frozen=True)
class Progress:
    """A running search, for a live view."""

    generated_tokens: int
    budget: int
    seconds: float
    votes: dict[str, int]
    branches: list[tuple[str, str]]
    """The label and the new text of each branch being written."""
    certain: str
    """The start of the final text, as far as it is settled."""
