"""What the heads are trained to predict."""

from collections import defaultdict
from statistics import fmean

from uarcs.core.node import Node
from uarcs.samples.rollouts import Rollouts


def solution_labels(found: Rollouts) -> dict[Node, float]:
    return {leaf: float(right) for leaf, right in found.right.items() if leaf.ending == "finished"}


def step_labels(found: Rollouts) -> dict[Node, float]:
    """With a key, the share of a step's continuations that end right. Where nothing branched from a step,
    that is its own solution's outcome.

    With no key, a step is good if its continuations reach the majority answer more often than those that
    diverge from it, at the nearest fork before it. Where the rates are equal, the rate is the label.
    """
    leaves_below: defaultdict[Node, set[Node]] = defaultdict(set)
    for leaf in found.right:
        for step in leaf.steps:
            leaves_below[step].add(leaf)

    def rate(leaves: set[Node]) -> float:
        return fmean(found.right[leaf] for leaf in leaves)

    labels = {}
    for leaf in found.right:
        before, diverging = set(found.right), set[Node]()
        for step in leaf.steps:
            own = leaves_below[step]
            before, diverging = own, (before - own) or diverging
            undecided = found.keyed or not diverging or rate(own) == rate(diverging)
            labels[step] = rate(own) if undecided else float(rate(own) > rate(diverging))
    return labels
