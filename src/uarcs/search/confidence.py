"""How likely a search's answer is to be right, or why that cannot be said."""

from dataclasses import dataclass
from typing import NamedTuple

from uarcs.search.pool import Solution
from uarcs.search.verifier import SearchView


class Confidence(NamedTuple):
    probability: float | None
    reason: str | None = None
    """Why there is no probability."""


@dataclass(frozen=True)
class Estimator:
    """This one never gives a probability. A profile has its own."""

    reason: str | None
    """Why there can be no probability, as far as is known before the search."""

    def holds(self, search: SearchView, best: Solution) -> bool:
        """Whether what was fitted, such as a stopping rule, can be trusted for this search."""
        return not self.objection(search, best)

    def objection(self, search: SearchView, best: Solution) -> str | None:
        return self.reason

    def confidence(self, search: SearchView, best: Solution) -> Confidence:
        return Confidence(None, self.objection(search, best))
