"""From what the user asks of an evaluation to its questions and arms. Nothing is spent."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uarcs.answers import Kind, detect_kind
from uarcs.core.errors import UarcsError
from uarcs.datasets.benchmarks import load_problems
from uarcs.datasets.problems import Problem
from uarcs.datasets.repeats import without_repeats
from uarcs.evaluation.arms import DEFAULT_DEPTH, Arm, crossed, usual_strategies
from uarcs.samples.pools import ImportedSamples, pool_records, read_pool
from uarcs.search.running import Strategy
from uarcs.strategies.options import MOST_SAMPLES

Data = str | Path | Sequence[Problem]
MOST_QUESTIONS, MOST_ORDERS = 100_000, 1000


@dataclass(frozen=True)
class Plan:
    data: Data
    strategies: Sequence[str | Strategy] = ()
    budgets: Sequence[int] = ()
    mean_budgets: Sequence[int] = ()
    depth: int | None = None
    orders: int = 16
    limit: int | None = None
    pool: str | Path | None = None
    question_column: str | None = None
    answer_column: str | None = None
    notes: list[str] = field(default_factory=list, init=False)
    """They say which rows were left out, once the questions have been read."""

    def __post_init__(self) -> None:
        if isinstance(self.strategies, str):
            raise UarcsError('`strategies` is a list, such as ["vote:n=8"].')
        if not (0 <= (self.depth or 0) <= MOST_SAMPLES and 1 <= self.orders <= MOST_ORDERS):
            raise UarcsError(f"Use a --depth of 0 to {MOST_SAMPLES}, and 1 to {MOST_ORDERS} --orders.")
        if min([*self.budgets, *self.mean_budgets, 1 if self.limit is None else self.limit]) < 1:
            raise UarcsError("Use budgets and a --limit of 1 or more.")
        crossed(self.strategies or ["auto"], self.budgets, self.mean_budgets)

    @property
    def name(self) -> str:
        source = self.pool or self.data
        return Path(source).name if isinstance(source, str | Path) else "questions"

    @property
    def model_depth(self) -> int:
        """Named strategies draw only what they need, unless a depth is given."""
        return (0 if self.strategies else DEFAULT_DEPTH) if self.depth is None else self.depth

    def problems(self, kind: Kind | None) -> list[Problem]:
        given = self._all_problems()
        chosen = (given[place] for place in self._chosen(given))
        return [replace(each, kind=kind or each.kind or detect_kind(each.question)) for each in chosen]

    def pooled(self, kind: Kind | None) -> list[ImportedSamples] | None:
        """Returns None where the samples are to come from a model."""
        if self.pool:
            if not (records := pool_records(Path(self.pool))):
                raise UarcsError(f"{self.pool} holds no samples; give each JSON record a list of `samples`.")
            return self._some(read_pool(records, self._all_problems(), kind))
        own = (
            isinstance(self.data, str | Path) and Path(self.data).is_file() and pool_records(Path(self.data))
        )
        return self._some(read_pool(own, None, kind)) if own else None

    def arms(self, depth: int, scored: bool, greedy: bool = True) -> list[Arm]:
        usual = usual_strategies(depth or DEFAULT_DEPTH, scored, greedy, bool(self.budgets))
        steered = ["auto", "uarcs"] if self.mean_budgets else []
        return crossed(self.strategies, self.budgets, self.mean_budgets) or [
            *crossed(usual, self.budgets, ()),
            *crossed(steered, (), self.mean_budgets),
        ]

    def _all_problems(self) -> Sequence[Problem]:
        if isinstance(self.data, str | Path):
            return load_problems(self.data, "test", self.question_column, self.answer_column)
        return self.data

    def _some(self, pool: list[ImportedSamples]) -> list[ImportedSamples]:
        return [pool[place] for place in self._chosen([each.problem for each in pool])]

    def _chosen(self, problems: Sequence[Problem]) -> list[int]:
        """A random choice, since a file may be sorted. A larger limit keeps the smaller one's."""
        places, self.notes[:] = without_repeats(problems)
        distinct = set(places)
        shuffled = [place for place in shuffled_places(len(problems)) if place in distinct]
        if not 1 <= len(chosen := sorted(shuffled[: self.limit])) <= MOST_QUESTIONS:
            raise UarcsError(f"An evaluation takes 1 to {MOST_QUESTIONS:,} questions; use --limit for more.")
        return chosen


def shuffled_places(count: int) -> list[int]:
    places = list(range(count))
    random.Random(0).shuffle(places)
    return places
