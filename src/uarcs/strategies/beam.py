"""Beam search (Snell et al., 2024): keep the best N/M of N steps and give each M children."""

from collections.abc import Awaitable, Callable
from functools import partial
from math import ceil
from statistics import fmean

from uarcs.core.node import Node
from uarcs.search.context import Context
from uarcs.search.pool import by_score
from uarcs.strategies.options import Count, Share
from uarcs.strategies.stepwise import Aggregate, best_first, children, step_all, values

_ROUNDS_TO_COLLAPSE = 2


async def beam(
    context: Context, *, n: Count = 8, m: Count = 4, aggregate: Aggregate = "last", diversity: Share = 0.25
) -> None:
    await beam_search(context, n, m, diversity, partial(values, context, aggregate=aggregate))


async def beam_search(
    context: Context,
    n: int,
    m: int,
    least_diversity: float,
    value: Callable[[list[Node]], Awaitable[list[float]]],
) -> None:
    """Diversity is the share of a round's rivals that differ from the rest: 0 when all are the same text."""
    context.require_scores(of_steps=True)
    context.pool.weigh = by_score(1)
    growing, diversities = context.fork(context.root, n), []
    while growing:
        stepped = await step_all(context, growing)
        distinct = {node.text: node for node in reversed(stepped)}
        if len(stepped) > 1:
            diversities.append((len(distinct) - 1) / (len(stepped) - 1))
            context.measures["beam_diversity"] = fmean(diversities)
        # A solution that ends keeps its place, so the beam narrows.
        width = sum(not node.ending for node in stepped)
        unfinished = [node for node in reversed(distinct.values()) if not node.ending]
        kept = best_first(unfinished, await value(unfinished))[: ceil(width / m)]
        context.prune(node for node in stepped if not node.ending and node not in kept)
        recent = diversities[-_ROUNDS_TO_COLLAPSE:]
        if kept and len(recent) == _ROUNDS_TO_COLLAPSE and max(recent) < least_diversity:
            context.notes.append("the beams collapsed into one, so independent samples took their place")
            await context.finish([*kept, *context.fork(context.root, width - len(kept))])
            return
        shares = [len(range(rank, width, len(kept))) for rank in range(len(kept))]
        growing = [
            child
            for node, share in zip(kept, shares, strict=True)
            for child in children(context, node, share)
        ]
