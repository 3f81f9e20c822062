"""Diverse verifier tree search (Beeching et al., 2024): N/M subtrees each keep the best of M steps."""

from math import ceil

from uarcs.search.context import Context
from uarcs.search.pool import by_best_score
from uarcs.strategies.options import Count
from uarcs.strategies.stepwise import Aggregate, best_first, children, step_all, values


async def dvts(context: Context, *, n: Count = 8, m: Count = 4, aggregate: Aggregate = "last") -> None:
    context.require_scores(of_steps=True)
    context.pool.weigh = by_best_score
    tips = [context.root] * ceil(n / m)
    while tips:
        stepped = await step_all(context, [child for tip in tips for child in children(context, tip, m)])
        merits = await values(context, stepped, aggregate)
        subtrees = [best_first(stepped[at : at + m], merits[at : at + m]) for at in range(0, len(stepped), m)]
        context.prune(node for _, *others in subtrees for node in others if not node.ending)
        tips = [best for best, *_ in subtrees if not best.ending]
