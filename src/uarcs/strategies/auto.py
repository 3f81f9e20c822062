"""The default: the strategy that does best with what there is."""

from uarcs.core.context import Context
from uarcs.strategies.adaptive_vote import adaptive_vote
from uarcs.strategies.greedy import greedy


async def auto(context: Context) -> None:
    # Without a verifier, more samples help only where they can outvote one another.
    if context.settings.comparable:
        await adaptive_vote(context)
    else:
        await greedy(context)
