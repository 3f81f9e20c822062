"""What the context asks of whatever scores steps and solutions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from uarcs.core.backend import Backend, Message
from uarcs.core.node import Node
from uarcs.core.span import Span
from uarcs.search.pool import SolutionSet
from uarcs.search.settings import Settings
from uarcs.search.source import BilledPrompt
from uarcs.search.tree import Tree


@dataclass(frozen=True)
class Score:
    value: float
    """The value, from 0 to 1, says how likely a solution is right, or a step is to lead to one that is."""
    variance: float = 0.0
    """The members of an ensemble disagree by this much."""
    tokens: int = 0
    flops: int = 0
    passed: bool = False
    """An exact check has accepted the solution, so there is no need to look further."""
    feedback: str = ""
    """What was wrong, in words that the model can act on."""
    behaviour: str | None = None
    """Solutions with the same behaviour vote together, whatever their text."""
    familiarity: float | None = None
    """This is higher the more the solution is like those that the verifier was fitted on."""


class SearchView(Protocol):
    """The part of a context that a verifier uses."""

    settings: Settings
    source: BilledPrompt
    tree: Tree
    pool: SolutionSet
    scores: dict[Node, Score]
    notes: list[str]
    verifier: Verifier | None

    def require_price(self, backend: Backend) -> None: ...

    async def consult(
        self,
        messages: Sequence[Message],
        max_tokens: int,
        backend: Backend | None = None,
        enough: Callable[[str], bool] | None = None,
    ) -> Span: ...


class Verifier(ABC):
    scores_steps = False
    exact = False
    """It can say `passed`."""
    generated_tokens = 0
    """The most that it generates in one call. A verifier that generates scores only when asked."""

    def load(self, open_model: Callable[[Any], Backend]) -> None:  # noqa: B027
        """Do any slow set-up, before the deadline's clock starts. May be called again."""

    def check(self, context: SearchView) -> None:  # noqa: B027
        """Refuse a question that cannot be verified, before anything is spent.

        One verifier serves every question. To keep state for this one, put a copy in `context.verifier`.
        """

    def can_score(self, context: SearchView, node: Node) -> bool:
        return True

    @abstractmethod
    async def score(self, context: SearchView, nodes: Sequence[Node]) -> Sequence[Score | None]:
        """Score each node. None is for a node that it tried and failed to score."""
