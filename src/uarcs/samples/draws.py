"""What a search would get, and pay, for a sample that is already in hand."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from uarcs.core.node import Node
from uarcs.core.segmenter import first_cut
from uarcs.search.drawing import abandoned_at
from uarcs.search.pool import Solution


class Draw(NamedTuple):
    solution: Solution
    tokens: int
    scored: Sequence[Node]
    """The nodes whose scores the search would have paid for."""
    rest: Draw | None = None
    """If the sample is abandoned, what it takes to finish it after all."""
    begun: bool = False
    """This is such a rest, and so is worth paying for however little budget is left."""


def whole(sample: Solution) -> Draw:
    return Draw(sample, sample.node.position, (sample.node,))


def stepwise(sample: Solution, values: Iterable[float], below: float) -> Draw:
    """The sample as drawn a step at a time, given the `values` of all its steps but the last."""
    leaf, steps = sample.node, sample.node.steps
    for count, (step, value) in enumerate(zip(steps[:-1], values, strict=True), 1):
        if abandoned := abandoned_at(step, value, below):
            paid = max(map(partial(_end_seen_at, leaf.span.pieces), steps[:count]))
            rest = Draw(sample, leaf.position - paid, (leaf,), begun=True)
            return Draw(abandoned, paid, steps[:count], rest)
    return Draw(sample, leaf.position, steps)


def _end_seen_at(pieces: Sequence[str], step: Node) -> int:
    """Decoding goes a little past a step before it is known to have ended, and that is billed."""
    start, ends = step.position - len(step.step), range(step.position, len(pieces))
    return next((end for end in ends if first_cut("".join(pieces[start:end])) is not None), len(pieces))
