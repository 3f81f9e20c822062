"""The default: the strategy that does best with what there is."""

from uarcs.core.context import Context
from uarcs.core.pool import by_score
from uarcs.profiles.profile import Profile
from uarcs.strategies.adaptive_vote import adaptive_vote
from uarcs.strategies.greedy import greedy


async def auto(context: Context, profile: Profile | None) -> None:
    if not context.settings.comparable:
        context.notes.append("one sample was taken, since prose and programs cannot outvote one another")
        return await greedy(context)
    if profile:
        context.pool.weigh = by_score(profile.manifest.vote_power)
    await adaptive_vote(context)
