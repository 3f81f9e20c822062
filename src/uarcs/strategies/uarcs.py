"""UARCS: after each step, continue, verify or branch, whichever is worth its price."""

from itertools import chain, islice
from math import exp

from uarcs.core.context import Context
from uarcs.core.node import Node
from uarcs.strategies.options import Count, Price

# A prior, not a measurement: how much likelier a right answer gets when one bad step is mended.
_STEP_WEIGHT = 0.1


async def uarcs(context: Context, *, price: Price = 0.0003, k: Count = 3, n: Count = 1) -> None:
    """`price` is lambda, in probability of a right answer per token. `n` solutions are grown, then vote."""
    tips = context.fork(context.root, n)
    while tips := [tip for tip in tips if not tip.ending]:
        steps = await context.step(tips)
        # Only what is left after finishing every solution may go on rewrites.
        spare = context.remaining - sum(context.settings.max_tokens - step.position for step in steps)
        forks = []
        for tip, step in zip(tips, steps, strict=True):
            action, count = _choose(step, price, k, spare // len(steps))
            context.note(step, action)
            forks.append(context.fork(tip, count))
        rewrites = iter(await context.step(chain(*forks)))
        tips = [
            _keep_best(context, [step, *islice(rewrites, len(own))])
            for step, own in zip(steps, forks, strict=True)
        ]


def _choose(step: Node, price: float, k: int, spare: int) -> tuple[str, int]:
    """The action, and how many rewrites of the step it takes."""
    doubt, length = _doubt(step), len(step.step)

    def net_gain(action: tuple[str, int]) -> float:
        mended = doubt * (1 - doubt ** action[1])
        return _STEP_WEIGHT * mended - price * length * action[1]

    actions = [("continue", 0), ("verify", 1), ("branch", k - 1)]
    return max((action for action in actions if action[1] * length <= max(spare, 0)), key=net_gain)


def _keep_best(context: Context, rivals: list[Node]) -> Node:
    best = min(rivals, key=lambda rival: (rival.ending == "truncated", _doubt(rival)))
    context.prune(rival for rival in rivals if rival is not best)
    return best


def _doubt(step: Node) -> float:
    return 1 - exp(-step.entropy)
