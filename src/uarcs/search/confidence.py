"""How likely a search's answer is to be right, or why that cannot be said."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from uarcs.search.pool import Solution
from uarcs.search.verifier import SearchView


class Confidence(NamedTuple):
    probability: float | None
    reason: str = ""
    """Why there is no probability."""


class Estimator(Protocol):
    def holds(self, search: SearchView, best: Solution) -> bool:
        """Whether what was fitted, such as a stopping rule, can be trusted for this search."""

    def confidence(self, search: SearchView, best: Solution) -> Confidence: ...


@dataclass(frozen=True)
class Uncalibrated:
    """The estimator of a search for which nothing was fitted."""

    reason: str

    def holds(self, search: SearchView, best: Solution) -> bool:
        return False

    def confidence(self, search: SearchView, best: Solution) -> Confidence:
        return Confidence(None, self.reason)
