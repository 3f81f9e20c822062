"""What came of running a program's tests."""

from dataclasses import dataclass
from typing import Literal

Ending = Literal["finished", "error", "exited", "timeout", "memory", "processes", "output"]


@dataclass(frozen=True)
class Outcome:
    """One test's verdict. The message is empty on a pass, and otherwise fit to show the model."""

    passed: bool
    message: str = ""


@dataclass(frozen=True)
class Report:
    """`outcomes` and `behaviour` have one entry per test, however the run ended."""

    outcomes: tuple[Outcome, ...]
    ending: Ending
    behaviour: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether there were tests, and the program got through them all."""
        return self.ending == "finished" and {outcome.passed for outcome in self.outcomes} == {True}
