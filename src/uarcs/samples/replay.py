"""Run a strategy over samples that are already in hand, in any order, with no model and at little cost."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

from uarcs.core.errors import BudgetSpent
from uarcs.core.node import Node
from uarcs.core.segmenter import first_cut
from uarcs.core.span import Span
from uarcs.search.context import Calibrate, Context
from uarcs.search.pool import Solution, fewest_useful_tokens
from uarcs.search.running import Search
from uarcs.search.settings import Settings


class NeedsModel(Exception):
    """The strategy wants something other than whole samples."""


class Draw(NamedTuple):
    solution: Solution
    tokens: int
    scored: Sequence[Node]
    begun: bool = False


@dataclass(frozen=True)
class Samples:
    """Independent solutions to one question."""

    drawn_in: Context
    """The search that holds them, with their scores."""
    solutions: Sequence[Solution]
    greedy: Solution | None = None
    _stepwise: dict[tuple[Node, float], Draw] = field(default_factory=dict)

    async def stepwise(self, whole: Solution, below: float) -> Draw:
        """What drawing this sample would have given, had it been abandoned at a step valued `below` a bar."""
        if (key := (whole.node, below)) not in self._stepwise:
            steps = whole.node.steps
            values = await self.drawn_in.score(steps[:-1])
            self._stepwise[key] = Draw(whole, whole.node.position, steps)
            if (last := next((at for at, value in enumerate(values) if value < below), None)) is not None:
                span, steps = whole.node.span, steps[: last + 1]
                paid = max(_end_seen_at(span, step.position - len(step.step)) for step in steps)
                self._stepwise[key] = Draw(Solution(steps[-1], None, values[last]), paid, steps)
        return self._stepwise[key]


def _end_seen_at(span: Span, start: int) -> int:
    """Decoding goes a little past a step before it is known to have ended, and that is billed."""
    return bisect_left(
        range(len(span)), True, start, key=lambda end: first_cut("".join(span.pieces[start:end])) is not None
    )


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
        self.source.raise_cap(source.max_tokens)
        self.exhausted = False
        """The strategy wanted more samples than there are."""
        self._samples, self._order = samples, iter(order)
        self._rests: dict[Node, Draw] = {}
        """Of the samples that were abandoned."""
        self._read_for_each = source.prefilled // max(len(origin.pool), 1)

    async def sample(self, count: int, temperature: float | None = None, below: float = 0.0) -> list[Node]:
        if temperature not in (None, self.settings.temperature):
            raise NeedsModel
        wanted = [self._next() for _ in range(count)]
        if not below:
            return self._deal(list(map(_whole, wanted)))
        self.require_continuation()
        self.require_scores(of_steps=True)
        draws = [await self._samples.stepwise(each, below) if each else None for each in wanted]
        for whole, draw in zip(wanted, draws, strict=True):
            if whole and draw and draw.solution is not whole:
                self._rests[draw.solution.node] = Draw(
                    whole, whole.node.position - draw.tokens, [whole.node], begun=True
                )
        return self._deal(draws)

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        return self._deal([self._rest_of(node) for node in nodes])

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

    def _rest_of(self, node: Node) -> Draw | None:
        if node in self._rests:
            self.pool.discard(node)
            return self._rests.pop(node)
        temperature = node.path[-1].temperature if node.path else self.settings.temperature
        if node.position or not (temperature == self.settings.temperature or self._samples.greedy):
            raise NeedsModel
        return _whole(self._next() if temperature == self.settings.temperature else self._samples.greedy)

    def _deal(self, wanted: list[Draw | None]) -> list[Node]:
        source, known, left = self.source, self._samples.drawn_in.scores, self.remaining
        dealt, lengths, cap = list[Solution](), [0], source.cap
        for draw in wanted:
            self.exhausted = draw is None
            if draw is None or (
                left < cap and not draw.begun and left < fewest_useful_tokens([*self.pool.solutions, *dealt])
            ):
                break
            lengths.append(min(draw.tokens, left))
            if draw.tokens > left:
                self.tree.nodes.append(Node(self.root, draw.solution.node.path, _CUT_OFF, left))
                break
            left -= draw.tokens
            dealt.append(draw.solution)
            if known:
                self.scores.update({node: known[node] for node in draw.scored if node in known})
        source.called |= len(lengths) > 1
        source.generated += sum(lengths)
        source.prefilled += self._read_for_each * (len(lengths) - 1)
        self.ledger.generated += sum(lengths)
        self.ledger.serial_tokens += max(lengths)
        self.pool.put(*dealt)
        if len(dealt) < len(wanted):
            raise BudgetSpent
        return [solution.node for solution in dealt]

    def show_steps(self) -> None:
        """For a trace. Only one order in many is shown, so this is not done as they are dealt."""
        self.tree.nodes += [step for solution in self.pool.solutions for step in solution.node.steps]


def _whole(solution: Solution | None) -> Draw | None:
    return Draw(solution, solution.node.position, (solution.node,)) if solution else None


_CUT_OFF = Span((0,), ("(cut off by the budget)",), (0.0,), (0.0,))
