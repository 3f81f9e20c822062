"""Particle filtering (Puri et al., 2025): after each step, resample in proportion to score."""

import random
from collections import Counter

from uarcs.core.node import Node
from uarcs.search.context import Context
from uarcs.search.pool import by_score
from uarcs.strategies.options import Count
from uarcs.strategies.stepwise import Aggregate, best_first, children, step_all, values

_LEAST_WEIGHT = 1e-9


async def particles(context: Context, *, n: Count = 8, aggregate: Aggregate = "last") -> None:
    context.require_scores(of_steps=True)
    context.pool.weigh = by_score(1)
    rng = random.Random(f"{context.settings.seed} {context.settings.question}")
    growing, ended = context.fork(context.root, n), list[Node]()
    while growing:
        swarm = [*await step_all(context, growing), *ended]
        merits = await values(context, swarm, aggregate)
        copies = Counter(rng.choices(swarm, [merit + _LEAST_WEIGHT for merit in merits], k=n))
        context.prune(node for node in swarm if not node.ending and not copies[node])
        ended = [node for node in copies.elements() if node.ending]
        survivors = [node for node in best_first(swarm, merits) if copies[node] and not node.ending]
        growing = [child for node in survivors for child in children(context, node, copies[node])]
