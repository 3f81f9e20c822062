"""Where a sample is abandoned, and what it has cost by then."""

from uarcs.core.node import Node
from uarcs.core.segmenter import first_cut
from uarcs.search.pool import Solution


def abandoned_at(step: Node, value: float, below: float) -> Solution | None:
    """The sample as it is left at a step whose value is under the bar. None if it goes on."""
    return Solution(step, None, value) if value < below else None


def tokens_billed(leaf: Node, count: int) -> int:
    """The bill for a sample's first `count` steps. Decoding runs past a step to see that it has ended."""
    pieces = leaf.span.pieces

    def end_seen_at(step: Node) -> int:
        start, ends = step.position - len(step.step), range(step.position, len(pieces))
        return next((end for end in ends if first_cut("".join(pieces[start:end])) is not None), len(pieces))

    return max(map(end_seen_at, leaf.steps[:count]))
