"""Run the trials, a few at once, and keep only what the results and the report need of each."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from uarcs.core.tasks import run_all
from uarcs.datasets.setbacks import Setbacks
from uarcs.evaluation.arms import Arm
from uarcs.evaluation.outcomes import Outcome
from uarcs.evaluation.plan import shuffled_places
from uarcs.evaluation.trial import QuestionRuns
from uarcs.reports.listings import Listing, listing_of
from uarcs.reports.results import Question, Row, Timing


class EvalProgress(NamedTuple):
    questions: int
    of: int


@dataclass
class OutcomeTable:
    watch: Callable[[EvalProgress], None]
    for_report: bool
    questions: list[Question] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    setbacks: Setbacks = field(default_factory=Setbacks)
    _outcomes: list[list[Outcome]] = field(default_factory=list)

    async def collect(
        self, items: Sequence[Any], trial_of: Callable[[Any], Awaitable[QuestionRuns]], at_once: int
    ) -> None:
        # Questions that fail often stand together in a file, and would pass for a server that is down.
        waiting, kept = deque(shuffled_places(len(items))), {}

        async def work() -> None:
            while waiting:
                number = waiting.popleft()
                async with self.setbacks.turn():
                    trial = await trial_of(items[number])
                kept[number] = (
                    trial.question(),
                    trial.outcomes,
                    listing_of(trial.problem, trial.traces, trial.marks) if self.for_report else None,
                )
                self.watch(EvalProgress(len(kept), len(items)))
                # A replay never waits, and would keep Ctrl-C out.
                await asyncio.sleep(0)

        self.watch(EvalProgress(0, len(items)))
        await run_all(work() for _ in range(min(at_once, len(items))))
        for number in range(len(items)):
            question, outcomes, listing = kept[number]
            self.questions.append(question)
            self._outcomes.append(outcomes)
            self.listings += [listing] if listing else []

    def row(self, number: int, arm: Arm, orders: int, timings: list[Timing]) -> Row:
        outcomes = [own[number] for own in self._outcomes]
        names = sorted(
            {"right"}.union(*({name for name, value in each.items() if value} for each in outcomes))
        )
        return Row(
            strategy=arm.spec.label,
            budget=arm.budget,
            mean_budget=arm.mean_budget,
            orders=orders,
            columns={name: [round(float(each.get(name, 0)), 6) for each in outcomes] for name in names},
            timings=timings,
        )
