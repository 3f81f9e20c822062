"""What the searches over steps share."""

from collections.abc import Sequence
from math import prod
from typing import Literal

from uarcs.core.errors import BudgetSpent
from uarcs.core.node import Node
from uarcs.search.context import Context

Aggregate = Literal["last", "min", "product"]

_FIRST_STEP_TOKENS = 32


async def values(context: Context, nodes: Sequence[Node], aggregate: Aggregate) -> list[float]:
    """Each partial solution's value, from the scores of its steps."""
    if aggregate == "last":
        return await context.score(nodes)
    await context.score([step for node in nodes for step in node.steps])
    return [(min if aggregate == "min" else prod)(await context.score(node.steps)) for node in nodes]


def best_first(nodes: Sequence[Node], merits: Sequence[float]) -> list[Node]:
    return [node for node, _ in sorted(zip(nodes, merits, strict=True), key=lambda pair: -pair[1])]


def children(context: Context, node: Node, count: int) -> list[Node]:
    """The node's own path is one of them, since its next token is already paid for."""
    return context.fork(node, count) if node.parent is None else [node, *context.fork(node, count - 1)]


async def step_all(context: Context, nodes: Sequence[Node]) -> list[Node]:
    """The best node comes first. If another round would leave too little to finish it, it is finished."""
    context.require_continuation()
    round_tokens = len(nodes) * (nodes[0].position or _FIRST_STEP_TOKENS) // (nodes[0].depth or 1)
    answered = context.pool.tally()
    to_finish = (answered[0][0].node.position if answered else context.source.cap) - nodes[0].position
    if len(nodes) > 1 and context.remaining < round_tokens + max(to_finish, 0):
        await context.finish(nodes)
        raise BudgetSpent
    return await context.step(nodes)
