"""The solutions found so far, and the vote among them."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from math import exp
from operator import attrgetter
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
    """None for a solution that was cut off, was abandoned or gives no answer. It has no vote."""
    score: float | None = None
    behaviour: str | None = None
    number: int = 0
    """How many solutions had ended before it."""
    logprob: float = 0.0
    """The mean over its tokens, or 0 where the backend gives none."""


_path, _length = attrgetter("node.path"), attrgetter("node.position")
_COMPARISONS_AT_ONCE = 8
"""Each trip to a thread takes time, and one cannot be cancelled."""
_LIKELIHOOD_POWER = 3
"""Chosen on the default model's training questions, where 2 to 8 do about equally well."""

Weigh = Callable[[list[Solution]], float]


def by_score(power: float) -> Weigh:
    """Each vote counts for its score to a power. At 0 this is a plain count."""
    return lambda group: float(sum((solution.score or 0.0) ** power for solution in group))


def by_best_score(group: list[Solution]) -> float:
    return best_of(group).score or 0.0


def by_likelihood(group: list[Solution]) -> float:
    """With no verifier, a vote counts for more the surer the model was of its tokens."""
    return sum(exp(_LIKELIHOOD_POWER * solution.logprob) for solution in group)


def by_lateness(group: list[Solution]) -> float:
    return max(solution.number for solution in group)


def best_of(group: list[Solution]) -> Solution:
    return max(group, key=lambda solution: solution.score or 0.0)


def fewest_useful_tokens(solutions: list[Solution]) -> int:
    """Starting a solution is a waste with fewer tokens than any that gave an answer needed."""
    return min((solution.node.position for solution in solutions if solution.answer is not None), default=1)


def ranked(groups: Iterable[list[Solution]], weigh: Weigh = len) -> list[list[Solution]]:
    """The heaviest first. A tie goes to the answer reached in fewer tokens."""
    return sorted(groups, key=lambda group: (-weigh(group), sum(map(_length, group))))


class SolutionSet:
    def __init__(self, answers: Answers) -> None:
        self.weigh: Weigh = len
        """How the final answer is chosen, however the search ends."""
        self.answers = answers
        self._solutions: dict[Node, Solution] = {}
        self._group_of: dict[str, str] = {}
        self._groups: list[str] = []
        self._numbers = count()
        self._grouping = asyncio.Lock()
        self._in_order: list[Solution] | None = None
        self._tally: list[list[Solution]] | None = None

    @property
    def solutions(self) -> list[Solution]:
        if self._in_order is None:
            self._in_order = sorted(self._solutions.values(), key=_path)
        return self._in_order.copy()

    @property
    def abandoned(self) -> list[Solution]:
        """They count as drawn, and have the value of their last step."""
        return [solution for solution in self.solutions if not solution.node.ending]

    def add(self, node: Node, text: str) -> None:
        answer = None if node.ending in ("truncated", "failed") else self.answers.extract(text)
        logprob = sum(sum(step.step.logprobs) for step in node.steps) / max(node.position, 1)
        self.put(Solution(node, answer, number=next(self._numbers), logprob=logprob))

    def put(self, *solutions: Solution) -> None:
        count = len(self._solutions) + len(solutions)
        self._solutions.update({solution.node: solution for solution in solutions})
        # Sorting a list that is mostly in order takes linear time.
        only_new = self._in_order is not None and len(self._solutions) == count
        self._in_order = sorted([*(self._in_order or ()), *solutions], key=_path) if only_new else None
        self._tally = None

    def emptied(self) -> SolutionSet:
        """A new pool, which knows which of this one's answers are equal."""
        pool = SolutionSet(self.answers)
        pool._group_of, pool._groups = self._group_of, self._groups
        return pool

    def __len__(self) -> int:
        return len(self._solutions)

    def rate(self, node: Node, score: float, behaviour: str | None) -> None:
        if node in self._solutions:
            self.put(replace(self._solutions[node], score=score, behaviour=behaviour))

    def answer_of(self, node: Node) -> str | None:
        return self._solutions[node].answer

    def discard(self, node: Node) -> None:
        if self._solutions.pop(node, None):
            self._in_order = self._tally = None

    async def group_answers(self) -> None:
        """Decide which new answers equal old ones. Slow comparisons leave the event loop free."""
        async with self._grouping:
            for solution in self.solutions:
                if solution.answer is not None and solution.answer not in self._group_of:
                    self._group_of[solution.answer] = await self._find_group(solution.answer)
                    self._tally = None

    def tally(self) -> list[list[Solution]]:
        """Solutions by answer, most votes first."""
        if self._tally is None:
            groups: dict[str, list[Solution]] = {}
            for solution in self.solutions:
                if (answer := solution.answer) is not None:
                    name = (
                        solution.behaviour or self._group_of.get(answer) or self._quick_group(answer, groups)
                    )
                    groups.setdefault(name, []).append(solution)
            self._tally = ranked(groups.values())
        return self._tally.copy()

    def ranking(self) -> list[list[Solution]]:
        """Where nothing has been scored, as after a deadline, the count of votes decides."""
        scored = any(solution.score is not None for solution in self._solutions.values())
        weighed = self.weigh in (by_lateness, by_likelihood) or (scored and self.weigh is not len)
        return ranked(self.tally(), self.weigh) if weighed else self.tally()

    def _quick_group(self, answer: str, others: Iterable[str]) -> str:
        """An answer that a deadline left ungrouped gets the quick comparison only."""
        known = (*self._groups, *others)
        return next((each for each in known if self.answers.compare_quickly(each, answer)), answer)

    async def _find_group(self, answer: str) -> str:
        undecided = []
        for known in self._groups:
            if verdict := self.answers.compare_quickly(known, answer):
                return known
            if verdict is None:
                undecided.append(known)
        for start in range(0, len(undecided), _COMPARISONS_AT_ONCE):
            some = undecided[start : start + _COMPARISONS_AT_ONCE]
            equal = (known for known in some if self.answers.equivalent(known, answer))
            if found := await asyncio.to_thread(next, equal, None):
                return found
        self._groups.append(answer)
        return answer
