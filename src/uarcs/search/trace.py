"""A finished search as a tree of steps, and its file format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from uarcs.core.errors import UarcsError
from uarcs.core.node import NodeEnding
from uarcs.storage.files import replace_files

ABANDON = "abandon"
"""The action at the last step of a sample that was given up."""


@dataclass(frozen=True)
class TraceStep:
    parent: int | None
    """The index of an earlier step, or None for a first step."""
    text: str
    tokens: int
    uncertainty: float
    """Mean token entropy, in nats."""
    score: float | None = None
    action: str | None = None
    pruned: bool = False
    chosen: bool = False
    ending: NodeEnding | None = None
    answer: str | None = None


@dataclass(frozen=True, kw_only=True)
class Trace:
    format: Literal["uarcs-trace"] = "uarcs-trace"
    version: Literal[1] = 1
    question: str
    model: str
    strategy: str
    answer: str | None
    ending: str
    generated_tokens: int
    steps: list[TraceStep]

    def __post_init__(self) -> None:
        if any(
            step.parent is not None and not 0 <= step.parent < index for index, step in enumerate(self.steps)
        ):
            raise ValueError("a step comes before its parent")

    def save(self, file: str | Path) -> None:
        replace_files({Path(file): TypeAdapter(Trace).dump_json(self)})

    @staticmethod
    def load(file: str | Path) -> Trace:
        try:
            return TypeAdapter(Trace).validate_json(Path(file).read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("version",):
                raise UarcsError(f"{file} was written by a later uarcs; upgrade to read it.") from None
            cause = " ".join([*map(str, first["loc"]), first["msg"]])
            raise UarcsError(f"{file} is not a trace ({cause}); `uarcs solve --out DIR` saves one.") from None
