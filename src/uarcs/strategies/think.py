"""Budget forcing (Muennighoff et al., 2025): one chain of thought, prompted on when it stops early."""

from uarcs.core.errors import BudgetSpent
from uarcs.core.node import Node
from uarcs.core.segments import segments_of
from uarcs.search.context import Context
from uarcs.search.pool import by_lateness
from uarcs.strategies.options import Count

_NUDGE = "\n\nWait, let me check that again."
_LEAST_ROOM = 48


async def think(context: Context, *, waits: Count = 16) -> None:
    context.require_continuation()
    context.pool.weigh = by_lateness
    context.source.fix_cap(context.ledger.budget)
    try:
        (tip,) = await context.sample(1)
        for _ in range(waits):
            if (
                tip.ending != "finished"
                or min(context.remaining, context.source.cap - tip.position) < _LEAST_ROOM
            ):
                break
            context.note(tip, "wait")
            (tip,) = await context.finish([await context.insert(_end_of_thought(context, tip), _NUDGE)])
    except BudgetSpent:
        await _conclude(context)
        raise
    if tip.ending == "truncated":
        await _conclude(context)


def _end_of_thought(context: Context, tip: Node) -> Node:
    """A thinking model is prompted on before it closes its thinking."""
    closing = segments_of(context.tree.text_of(tip)).markers.closing
    return next((step.parent or step for step in reversed(tip.steps) if closing in step.step.text), tip)


async def _conclude(context: Context) -> None:
    if context.settings.cue and (attempt := context.tree.longest_attempt()):
        await context.force_answer(attempt)
