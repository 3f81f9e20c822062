"""What the context asks of whatever scores steps and solutions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from uarcs.core.node import Node


@dataclass(frozen=True)
class Score:
    value: float
    """From 0 to 1: how likely a solution is right, or a step is to lead to one that is."""
    variance: float = 0.0
    """Among the members of an ensemble."""
    tokens: int = 0
    flops: int = 0


class Verifier(Protocol):
    """Made for one question."""

    async def score(self, nodes: Sequence[Node]) -> list[Score]: ...
