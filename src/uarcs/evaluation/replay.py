"""Run a strategy over samples that are already in hand, in any order, with no model and at little cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from uarcs.core.context import Calibrate, Context
from uarcs.core.errors import BudgetSpent
from uarcs.core.node import Node
from uarcs.core.pool import Solution, fewest_useful_tokens
from uarcs.core.search import Search
from uarcs.core.settings import Settings
from uarcs.core.span import Span


class NeedsModel(Exception):
    """The strategy wants something other than whole samples."""


@dataclass(frozen=True)
class Samples:
    """Independent solutions to one question."""

    drawn_in: Context
    """The search that holds them, with their scores."""
    solutions: Sequence[Solution]
    greedy: Solution | None = None


class Replay(Context):
    """Deals the samples in `order`. The budget falls as it would in the ledger."""

    def __init__(
        self, samples: Samples, order: Iterable[int], settings: Settings, calibrate: Calibrate
    ) -> None:
        origin = samples.drawn_in
        source = origin.source
        super().__init__(
            source.backend, source.prompt, origin.pool.answers, settings, origin.verifier, calibrate
        )
        self.pool = origin.pool.emptied()
        self.root = origin.root
        self.tree.sources[self.root] = self.source
        self.source.replayed = True
        self.exhausted = False
        """The strategy wanted more samples than there are."""
        self._samples, self._order = samples, iter(order)
        self._read_for_each = source.prefilled // max(len(origin.pool), 1)

    async def sample(self, count: int, temperature: float | None = None) -> list[Node]:
        if temperature not in (None, self.settings.temperature):
            raise NeedsModel
        return self._deal([self._next() for _ in range(count)])

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        dealt = []
        for node in nodes:
            temperature = node.path[-1].temperature if node.path else self.settings.temperature
            if node.position or not (temperature == self.settings.temperature or self._samples.greedy):
                raise NeedsModel
            dealt.append(self._next() if temperature == self.settings.temperature else self._samples.greedy)
        return self._deal(dealt)

    async def score(self, nodes: Sequence[Node]) -> list[float]:
        self.require_scores()
        if not all(node.ending for node in nodes):
            raise NeedsModel
        return [self.scores[node].value if node in self.scores else 0.0 for node in nodes]

    async def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NeedsModel

    step = restart = consult = insert = adopt = force_answer = _refuse

    def search(self, template: Search) -> Search:
        return replace(template, context=self)

    def _next(self) -> Solution | None:
        index = next(self._order, None)
        return None if index is None else self._samples.solutions[index]

    def _deal(self, wanted: list[Solution | None]) -> list[Node]:
        source, known, left = self.source, self._samples.drawn_in.scores, self.remaining
        dealt, lengths, cap = list[Solution](), [0], source.cap
        for solution in wanted:
            self.exhausted = solution is None
            if solution is None or (
                left < cap and left < fewest_useful_tokens([*self.pool.solutions, *dealt])
            ):
                break
            lengths.append(min(solution.node.position, left))
            if solution.node.position > left:
                self.tree.nodes.append(Node(self.root, solution.node.path, _CUT_OFF, left))
                break
            left -= lengths[-1]
            dealt.append(solution)
        source.called |= len(lengths) > 1
        source.generated += sum(lengths)
        source.prefilled += self._read_for_each * (len(lengths) - 1)
        self.ledger.generated += sum(lengths)
        self.ledger.serial_tokens += max(lengths)
        self.pool.put(*dealt)
        nodes = [solution.node for solution in dealt]
        if known:
            self.scores.update({node: known[node] for node in nodes if node in known})
        if len(dealt) < len(wanted):
            raise BudgetSpent
        return nodes

    def show_steps(self) -> None:
        """For a trace. Only one order in many is shown, so this is not done as they are dealt."""
        self.tree.nodes += [step for solution in self.pool.solutions for step in solution.node.steps]


_CUT_OFF = Span((0,), ("(cut off by the budget)",), (0.0,), (0.0,))
