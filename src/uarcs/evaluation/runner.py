"""Put questions to a model, under every arm."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from uarcs.api.solver import Solver
from uarcs.core.errors import CallFailed, PromptTooLong, UarcsError
from uarcs.core.identity import digest
from uarcs.core.journal import Memo
from uarcs.core.result import Result
from uarcs.core.search import Search
from uarcs.evaluation.arms import NO_CAP, Arm
from uarcs.evaluation.datasets import Problem
from uarcs.evaluation.graders import Grader
from uarcs.evaluation.outcomes import Marker
from uarcs.evaluation.replay import NeedsModel, Samples
from uarcs.evaluation.results import Timing
from uarcs.evaluation.trial import Trial

_INDEPENDENT = ("vote", "weighted-vote", "best-of-n", "adaptive-vote")
_FAILURES_TO_GIVE_UP = 8


@dataclass
class Runner:
    solver: Solver
    arms: Sequence[Arm]
    grader: Grader | None
    depth: int
    orders: int
    timings: Memo
    settings: str
    """A digest of everything that a timing depends on, but the arm and the question."""
    alone: bool
    replayed: set[Arm] = field(default_factory=set)
    successes: int = 0
    errors: list[UarcsError] = field(default_factory=list)

    async def check(self, problems: Sequence[Problem]) -> None:
        """A strategy that cannot run refuses before it spends, so each is tried with nothing to spend."""
        for problem in problems:
            for arm in self.arms:
                try:
                    search = await self._search(problem, arm)
                except PromptTooLong:
                    break
                search.context.ledger.budget = 0
                await search.work()

    async def trial(self, problem: Problem) -> Trial:
        trial = Trial(problem, Marker(problem, self.grader))
        # Kept as a task, so that a draw that failed is not tried again for every arm.
        drawing: asyncio.Task[Samples] | None = None
        for arm in self.arms:
            try:
                search = await self._search(problem, arm)
                if self.depth and self._can_replay(search):
                    drawing = drawing or asyncio.create_task(self._draw(trial))
                    try:
                        await trial.replay(search, await drawing, self.orders)
                        self.replayed.add(arm)
                        continue
                    except NeedsModel:
                        pass
                self._keep_timing(arm, problem, await trial.run(search), self.alone)
                self.successes += 1
                if arm.spec.name in _INDEPENDENT:
                    trial.keep_samples(search.context, search.context.pool.solutions)
            except (CallFailed, PromptTooLong) as error:
                self._note_failure(error)
                trial.fail()
        return trial

    async def time(self, problems: Sequence[Problem]) -> None:
        """One search at a time, past the recording. What was timed before is not timed again."""
        live = None
        for arm in self.arms:
            for problem in problems:
                if self._key(arm, problem, alone=True) not in self.timings.known:
                    live = live or self.solver.unrecorded()
                    try:
                        search = await live.search_for(problem.question, **arm.options(problem.kind))
                        self._keep_timing(arm, problem, await search.run(), alone=True)
                    except (CallFailed, PromptTooLong) as error:
                        self._note_failure(error)

    def timings_of(self, arm: Arm, problems: Sequence[Problem]) -> list[Timing]:
        """Of searches that ran alone, if any did."""
        for alone in (True, False):
            keys = (self._key(arm, problem, alone) for problem in problems)
            if found := [Timing(**self.timings.known[key]) for key in keys if key in self.timings.known]:
                return found
        return []

    async def _search(self, problem: Problem, arm: Arm) -> Search:
        return await self.solver.search_for(problem.question, **arm.options(problem.kind))

    def _can_replay(self, search: Search) -> bool:
        """A judge's bill, a cap on money and an answer forced by a tight budget take a real run."""
        context = search.context
        generates = context.verifier and context.verifier.generated_tokens
        return not (generates or context.settings.max_cost) and context.remaining >= context.source.cap

    async def _draw(self, trial: Trial) -> Samples:
        problem, deepest = trial.problem, Arm(f"vote:n={self.depth}")
        search = await self.solver.search_for(
            problem.question, kind=problem.kind, strategy=deepest.strategy, budget=NO_CAP, force_answer=False
        )
        self._keep_timing(deepest, problem, await search.run(), self.alone)
        context = search.context
        self.successes += 1
        await trial.marker.mark(context)
        trial.keep_samples(context, context.pool.solutions)
        return Samples(context, context.pool.solutions)

    def _keep_timing(self, arm: Arm, problem: Problem, result: Result, alone: bool) -> None:
        if not result.work.replayed:
            timing = Timing(
                seconds=result.usage.seconds,
                serial_tokens=result.work.serial_tokens,
                generated_tokens=result.usage.generated_tokens,
                alone=alone,
            )
            self.timings.keep({self._key(arm, problem, alone): timing.model_dump()})

    def _key(self, arm: Arm, problem: Problem, alone: bool) -> str:
        return digest(self.settings, arm.spec.label, arm.budget, arm.mean_budget, problem.question, alone)

    def _note_failure(self, error: UarcsError) -> None:
        self.errors.append(error)
        if not self.successes and isinstance(error, CallFailed) and len(self.errors) >= _FAILURES_TO_GIVE_UP:
            raise error
