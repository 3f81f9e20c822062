"""The default: the strategy that does best with what there is."""

from uarcs.core.context import Context
from uarcs.core.pool import by_score
from uarcs.profiles.profile import Profile
from uarcs.strategies.adaptive_vote import adaptive_vote
from uarcs.strategies.best_of_n import best_of_n
from uarcs.strategies.greedy import greedy


async def auto(context: Context, profile: Profile | None) -> None:
    verifier, comparable = context.verifier, context.settings.comparable
    if verifier and (verifier.exact or not comparable):
        await best_of_n(context)
    elif comparable:
        if verifier:
            context.pool.weigh = by_score(profile.manifest.vote_power if profile else 1)
        await adaptive_vote(context)
    else:
        context.notes.append(
            "one sample was taken: prose and programs cannot be voted on, and there is no --verifier"
        )
        await greedy(context)
