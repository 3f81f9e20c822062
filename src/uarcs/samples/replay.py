"""Run a strategy over samples that are already in hand, in any order, with no model and at little cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from uarcs.core.errors import BudgetSpent
from uarcs.core.node import Node
from uarcs.core.span import Span
from uarcs.samples.draws import Draw, stepwise, whole
from uarcs.search.context import Context
from uarcs.search.pool import Solution, fewest_useful_tokens

_CUT_OFF = Span((0,), ("(cut off by the budget)",), (0.0,), (0.0,))


class NeedsModel(Exception):
    """The strategy wants something other than whole samples."""


@dataclass(frozen=True)
class Samples:
    """Independent solutions to one question."""

    drawn_in: Context
    """The search that holds them, with their scores."""
    solutions: Sequence[Solution]
    greedy: Solution | None = None
    _stepwise: dict[tuple[Node, float], Draw] = field(default_factory=dict)

    @cached_property
    def draws(self) -> list[Draw]:
        return list(map(whole, self.solutions))

    async def stepwise(self, sample: Solution, below: float) -> Draw:
        """What drawing this sample would have given, had it been abandoned at a step valued `below` a bar."""
        if (key := (sample.node, below)) not in self._stepwise:
            self._stepwise[key] = stepwise(sample, await self.drawn_in.score(sample.node.steps[:-1]), below)
        return self._stepwise[key]


class ReplaySampler:
    """Deals the samples in `order`, to a context made `afresh` from the one that they were drawn in."""

    def __init__(self, samples: Samples, order: Iterable[int]) -> None:
        self.exhausted = False
        """The strategy wanted more samples than there are."""
        self._samples, self._left = samples, map(samples.draws.__getitem__, order)
        self._rests: dict[Node, Draw] = {}
        """What it takes to finish each sample that was abandoned."""
        self._read_for_each = samples.drawn_in.source.prefilled // max(len(samples.drawn_in.pool), 1)

    async def sample(
        self, context: Context, count: int, temperature: float | None, below: float
    ) -> list[Node]:
        if temperature not in (None, context.settings.temperature):
            raise NeedsModel
        draws = [next(self._left, None) for _ in range(count)]
        if below:
            draws = [each and await self._samples.stepwise(each.solution, below) for each in draws]
            self._rests |= {each.solution.node: each.rest for each in draws if each and each.rest}
        return self._deal(context, draws)

    async def extend(self, context: Context, nodes: Iterable[Node], one_step: bool) -> list[Node]:
        if one_step:
            raise NeedsModel
        return self._deal(context, [self._rest_of(context, node) for node in nodes])

    async def redraw(self, context: Context, cut_off: Iterable[Node]) -> list[Node]:
        raise NeedsModel

    def require_model(self) -> None:
        raise NeedsModel

    def _rest_of(self, context: Context, node: Node) -> Draw | None:
        if node in self._rests:
            context.pool.discard(node)
            return self._rests.pop(node)
        usual = not node.path or node.path[-1].temperature == context.settings.temperature
        if usual and not node.position:
            return next(self._left, None)
        if node.position or not self._samples.greedy:
            raise NeedsModel
        return whole(self._samples.greedy)

    def _deal(self, context: Context, wanted: Sequence[Draw | None]) -> list[Node]:
        """The budget falls as it would if the ledger granted each in turn."""
        known, left, cap = self._samples.drawn_in.scores, context.remaining, context.source.cap
        dealt, lengths = list[Solution](), list[int]()
        for draw in wanted:
            self.exhausted = draw is None
            if draw is None or (
                left < cap
                and not draw.begun
                and left < fewest_useful_tokens([*context.pool.solutions, *dealt])
            ):
                break
            lengths.append(min(draw.tokens, left))
            if draw.tokens > left:
                context.tree.nodes.append(Node(context.root, draw.solution.node.path, _CUT_OFF, left))
                break
            left -= draw.tokens
            dealt.append(draw.solution)
            for node in draw.scored:
                if node in known:
                    context.scores[node] = known[node]
        context.bill_replayed(lengths, self._read_for_each)
        context.pool.put(*dealt)
        if len(dealt) < len(wanted):
            raise BudgetSpent
        return [solution.node for solution in dealt]
