"""Every arm's search of one question, over one set of samples."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import fmean

from uarcs.core.identity import digest
from uarcs.datasets.problems import Problem
from uarcs.evaluation.outcomes import GradeCache, Outcome, category_of, of_one_run, outcome_of
from uarcs.reports.results import Question
from uarcs.samples.replay import NeedsModel, ReplaySampler, Samples
from uarcs.search import summary
from uarcs.search.context import Context
from uarcs.search.pool import Solution
from uarcs.search.result import Result
from uarcs.search.running import Search
from uarcs.search.trace import Trace


@dataclass
class QuestionRuns:
    problem: Problem
    marker: GradeCache
    outcomes: list[Outcome] = field(default_factory=list)
    """There is one for each arm, as there is one trace."""
    traces: list[Trace | None] = field(default_factory=list)
    samples: list[Solution] = field(default_factory=list)
    marks: str = ""
    _commonest_wrong: int = 0

    async def run(self, search: Search) -> Result:
        result = await search.run()
        await self.marker.mark(search.context)
        outcome = self._outcome(search)
        self._add(outcome, outcome, result)
        return result

    async def replay(self, template: Search, samples: Samples, orders: int) -> None:
        """Adds nothing if it raises `NeedsModel`."""
        totals: Counter[str] = Counter()
        settings, estimator = template.context.settings, template.context.estimator
        shuffles = orders_of(len(samples.solutions), orders)
        for order in reversed(shuffles):
            sampler = ReplaySampler(samples, order)
            context = samples.drawn_in.afresh(settings, estimator, sampler)
            search = replace(template, context=context)
            ending = await search.work()
            if settings.cue and not context.pool.tally():
                # A real search would force an answer here, as the rows beside this one do.
                raise NeedsModel
            outcome = self._outcome(search) | {"limited": sampler.exhausted}
            totals.update(outcome)
        # Only the recorded order, which comes last, is shown in a trace.
        context.tree.nodes += [step for solution in context.pool.solutions for step in solution.node.steps]
        result = search.result(ending)
        means = {name: total / len(shuffles) for name, total in totals.items()}
        self._add(means, outcome, result)

    def fail(self) -> None:
        self.outcomes.append({"failed": 1})
        self.traces.append(None)
        self.marks += "f"

    def keep_samples(self, context: Context, solutions: list[Solution]) -> None:
        """The deepest set of independent samples tells how hard the question is."""
        ended = (each for each in solutions if each.node.ending in ("finished", "truncated"))
        solutions = [each for each in ended if self.marker.verdicts[each.node] is not None]
        if len(solutions) > len(self.samples):
            self.samples, kept = solutions, {each.node for each in solutions}
            wrong = (
                sum(each.node in kept and not self.marker.verdicts[each.node] for each in group)
                for group in context.pool.tally()
            )
            self._commonest_wrong = max(wrong, default=0)

    def question(self) -> Question:
        return Question(
            digest=digest(self.problem.question, self.problem.answer),
            right=[bool(self.marker.verdicts[each.node]) for each in self.samples],
            scores=[each.score for each in self.samples],
            tokens=fmean([each.node.position for each in self.samples] or [0]),
            commonest_wrong=self._commonest_wrong,
        )

    def _add(self, means: Outcome, once: Outcome, result: Result) -> None:
        self.outcomes.append(means | of_one_run(result, once))
        self.traces.append(result.trace)
        self.marks += category_of(once)[0]

    def _outcome(self, search: Search) -> Outcome:
        best = summary.best_solution(search.context, search.pick)
        return outcome_of(search.context, best, self.marker.verdicts)


@lru_cache(maxsize=256)
def orders_of(depth: int, count: int) -> list[list[int]]:
    """The recorded order comes first. Rotating each shuffle puts every sample first about equally often."""
    rng, base, orders = random.Random(0), list(range(depth)), []
    for number in range(count):
        shift = number % depth * max(depth // count, 1)
        if number and not shift:
            rng.shuffle(base)
        first, *rest = base[shift:] + base[:shift]
        orders.append([first, *(rng.sample(rest, len(rest)) if number else rest)])
    return orders
