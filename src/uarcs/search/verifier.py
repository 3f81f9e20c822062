"""What the context asks of whatever scores steps and solutions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uarcs.core.backend import Backend
from uarcs.core.node import Node

if TYPE_CHECKING:
    from uarcs.search.context import Context


@dataclass(frozen=True)
class Score:
    value: float
    """From 0 to 1: how likely a solution is right, or a step is to lead to one that is."""
    variance: float = 0.0
    """Among the members of an ensemble."""
    tokens: int = 0
    flops: int = 0
    passed: bool = False
    """An exact check has accepted the solution, so there is no need to look further."""
    feedback: str = ""
    """What was wrong, in words that the model can act on."""
    behaviour: str | None = None
    """Solutions with the same behaviour vote together, whatever their text."""
    familiarity: float | None = None
    """How like the solutions that the verifier was fitted on."""


class Verifier(ABC):
    scores_steps = False
    exact = False
    """It can say `passed`."""
    generated_tokens = 0
    """The most that it generates in one call. A verifier that generates scores only when asked."""

    def load(self, open_model: Callable[[Any], Backend]) -> None:  # noqa: B027
        """Do any slow set-up, before the deadline's clock starts. May be called again."""

    def check(self, context: Context) -> None:  # noqa: B027
        """Refuse a question that cannot be verified, before anything is spent.

        One verifier serves every question. To keep state for this one, put a copy in `context.verifier`.
        """

    def can_score(self, context: Context, node: Node) -> bool:
        return True

    @abstractmethod
    async def score(self, context: Context, nodes: Sequence[Node]) -> Sequence[Score | None]:
        """None is for a node that it tried and failed to score."""
