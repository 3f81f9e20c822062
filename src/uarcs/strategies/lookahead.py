"""Lookahead search (Snell et al., 2024): beam search that values a step by where k more greedy steps lead."""

from uarcs.core.node import Node
from uarcs.search.context import Context
from uarcs.strategies.beam import beam_search
from uarcs.strategies.options import Count, Share
from uarcs.strategies.stepwise import Aggregate, values


async def lookahead(
    context: Context,
    *,
    n: Count = 8,
    m: Count = 4,
    k: Count = 1,
    aggregate: Aggregate = "last",
    diversity: Share = 0.25,
) -> None:
    async def value_ahead(nodes: list[Node]) -> list[float]:
        # Scouting must leave enough to finish a solution.
        if context.remaining < 2 * context.source.cap:
            return await values(context, nodes, aggregate)
        scouts = [context.fork(node, temperature=0)[0] for node in nodes]
        for _ in range(k):
            scouts = await context.step(scouts)
            context.prune(scouts)
        return await values(context, scouts, aggregate)

    await beam_search(context, n, m, diversity, value_ahead)
