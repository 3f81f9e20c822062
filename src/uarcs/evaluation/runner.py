"""Put questions to a model, under every arm."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from uarcs.api.solver import Solver
from uarcs.core.backend import Identity
from uarcs.core.identity import digest
from uarcs.datasets.graders import Grader
from uarcs.datasets.problems import Problem
from uarcs.datasets.setbacks import QUESTION_FAILURES, Setbacks
from uarcs.evaluation.arms import NO_CAP, Arm
from uarcs.evaluation.outcomes import GradeCache
from uarcs.evaluation.trial import QuestionRuns
from uarcs.reports.results import Timing
from uarcs.samples.replay import NeedsModel, Samples
from uarcs.search.result import Result
from uarcs.search.running import Search
from uarcs.storage.journal import Memo

_INDEPENDENT = ("vote", "weighted-vote", "best-of-n", "adaptive-vote")
_CHECKED_OF_A_KIND = 4
_ROUTINE_NOTES = (
    *("no confidence is given", "were cut off and had no vote", "entropy is estimated"),
    *("it gave up", "won for this difficulty"),
)
"""These tell of a search that went as it should, or of what the report has figures for."""


@dataclass
class Runner:
    solver: Solver
    arms: Sequence[Arm]
    grader: Grader | None
    depth: int
    orders: int
    timings: Memo
    settings: str
    """A digest of everything that a timing depends on, but the arm, the question and the model's marks."""
    alone: bool
    setbacks: Setbacks
    replayed: set[Arm] = field(default_factory=set)

    async def check(self, problems: Sequence[Problem]) -> None:
        """A strategy that cannot run refuses before it spends, so each is tried with nothing to spend."""
        for kind in dict.fromkeys(each.kind for each in problems):
            for problem in [each for each in problems if each.kind == kind][:_CHECKED_OF_A_KIND]:
                with suppress(*QUESTION_FAILURES):
                    for arm in self.arms:
                        search = await self._search(problem, arm)
                        search.context.ledger.budget = 0
                        await search.work()
                    break

    async def trial(self, problem: Problem) -> QuestionRuns:
        trial = QuestionRuns(problem, GradeCache(problem, self.grader, self.setbacks))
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
                self._ran(arm, problem, await trial.run(search))
                if arm.spec.name in _INDEPENDENT:
                    trial.keep_samples(search.context, search.context.pool.solutions)
            except QUESTION_FAILURES as error:
                self.setbacks.fail(problem, "a search failed", error)
                trial.fail()
        return trial

    async def time(self, problems: Sequence[Problem]) -> None:
        """One search at a time, past the recording. What was timed before is not timed again."""
        live = None
        for arm in self.arms:
            for problem in problems:
                if not self._timing(arm, problem, alone=True):
                    live = live or self.solver.unrecorded()
                    try:
                        search = await live.search_for(problem.question, **arm.options(problem.kind))
                        self._keep_timing(arm, problem, await search.run(), alone=True)
                    except QUESTION_FAILURES as error:
                        self.setbacks.fail(problem, "a timed search failed", error)

    def timings_of(self, arm: Arm, problems: Sequence[Problem]) -> list[Timing]:
        """Timings of searches that ran alone are preferred to those taken under load."""
        for alone in (True, False):
            if found := [timing for each in problems if (timing := self._timing(arm, each, alone))]:
                return found
        return []

    async def _search(self, problem: Problem, arm: Arm) -> Search:
        return await self.solver.search_for(problem.question, **arm.options(problem.kind))

    def _can_replay(self, search: Search) -> bool:
        """A judge's bill, a cap on money and an answer forced by a tight budget take a real run."""
        context = search.context
        generates = context.verifier and context.verifier.generated_tokens
        return not (generates or context.settings.max_cost) and context.remaining >= context.source.cap

    async def _draw(self, trial: QuestionRuns) -> Samples:
        problem, deepest = trial.problem, Arm(f"vote:n={self.depth}")
        search = await self.solver.search_for(
            problem.question, kind=problem.kind, strategy=deepest.strategy, budget=NO_CAP, force_answer=False
        )
        self._ran(deepest, problem, await search.run())
        context = search.context
        await trial.marker.mark(context)
        trial.keep_samples(context, context.pool.solutions)
        return Samples(context, context.pool.solutions)

    def _ran(self, arm: Arm, problem: Problem, result: Result) -> None:
        self.setbacks.succeed()
        unusual = (note for note in result.notes if not any(sign in note for sign in _ROUTINE_NOTES))
        self.setbacks.note(problem, *unusual)
        self._keep_timing(arm, problem, result, self.alone)

    def _keep_timing(self, arm: Arm, problem: Problem, result: Result, alone: bool) -> None:
        if not result.work.replayed:
            timing = Timing(
                seconds=result.usage.seconds,
                serial_tokens=result.work.serial_tokens,
                generated_tokens=result.usage.generated_tokens,
                alone=alone,
            )
            marks = dict(self.solver.load().info.marks)
            self.timings.keep({self._key(arm, problem, alone): timing.model_dump() | {"marks": marks}})

    def _timing(self, arm: Arm, problem: Problem, alone: bool) -> Timing | None:
        """A model may gain marks as it is used, so they are compared, and are no part of the key."""
        kept, model = self.timings.known.get(self._key(arm, problem, alone)), self.solver.load().info.identity
        if kept is None or model.contradicts(Identity(model.revision, kept.get("marks", {}))):
            return None
        return Timing(**kept)

    def _key(self, arm: Arm, problem: Problem, alone: bool) -> str:
        return digest(self.settings, arm.spec.label, arm.budget, arm.mean_budget, problem.question, alone)
