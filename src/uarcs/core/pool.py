"""The solutions found so far, and the vote among them."""

import asyncio
from dataclasses import dataclass
from typing import Protocol

from uarcs.core.node import Node


class Answers(Protocol):
    def extract(self, text: str) -> str | None: ...

    def compare_quickly(self, a: str, b: str) -> bool | None: ...

    def equivalent(self, a: str, b: str) -> bool: ...


@dataclass(frozen=True)
class Solution:
    node: Node
    answer: str | None
    """None for a solution that was cut off or gives no answer. It has no vote."""


class Pool:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._solutions: dict[Node, Solution] = {}
        self._group_of: dict[str, str] = {}
        self._groups: list[str] = []
        self._grouping = asyncio.Lock()

    @property
    def solutions(self) -> list[Solution]:
        return sorted(self._solutions.values(), key=lambda solution: solution.node.path)

    def add(self, node: Node, text: str) -> None:
        answer = None if node.ending == "truncated" else self._answers.extract(text)
        self._solutions[node] = Solution(node, answer)

    def discard(self, node: Node) -> None:
        self._solutions.pop(node, None)

    async def group_answers(self) -> None:
        """Decide which new answers equal old ones. Slow comparisons leave the event loop free."""
        async with self._grouping:
            for solution in self.solutions:
                if solution.answer is not None and solution.answer not in self._group_of:
                    self._group_of[solution.answer] = await self._find_group(solution.answer)

    def tally(self) -> list[list[Solution]]:
        """Solutions by answer, most votes first. A tie goes to the answer reached in fewer tokens."""
        groups: dict[str, list[Solution]] = {}
        for solution in self.solutions:
            if (answer := solution.answer) is not None:
                # An answer that a deadline left ungrouped gets the quick comparison only.
                alike = (
                    known
                    for known in (*self._groups, *groups)
                    if self._answers.compare_quickly(known, answer)
                )
                groups.setdefault(self._group_of.get(answer) or next(alike, answer), []).append(solution)
        return sorted(groups.values(), key=lambda group: (-len(group), sum(s.node.position for s in group)))

    async def _find_group(self, answer: str) -> str:
        undecided = []
        for known in self._groups:
            if verdict := self._answers.compare_quickly(known, answer):
                return known
            if verdict is None:
                undecided.append(known)
        for known in undecided:
            if await asyncio.to_thread(self._answers.equivalent, known, answer):
                return known
        self._groups.append(answer)
        return answer
