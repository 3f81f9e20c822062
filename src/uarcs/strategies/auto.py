"""The default: the strategy that does best with what there is."""

from uarcs.core.backend import TOOL_CALLS
from uarcs.core.context import Context
from uarcs.core.pool import by_score
from uarcs.profiles.profile import Profile
from uarcs.strategies.adaptive_vote import MOST_SAMPLES, adaptive_vote
from uarcs.strategies.best_of_n import best_of_n
from uarcs.strategies.greedy import one_solution
from uarcs.strategies.options import Count

_MOST_VERIFIED = 8


async def auto(context: Context, profile: Profile | None, *, n: Count = MOST_SAMPLES) -> None:
    verifier, settings = context.verifier, context.settings
    if not settings.temperature:
        context.notes.append("one sample was taken: at temperature 0 all would be the same")
        await one_solution(context, 0)
    elif verifier and (verifier.exact or not settings.comparable):
        await best_of_n(context, n=min(n, _MOST_VERIFIED))
    elif settings.comparable or await _calls_a_tool(context):
        if verifier:
            context.pool.weigh = by_score(profile.manifest.vote_power if profile else 1)
        await adaptive_vote(context, n=n)
    else:
        context.notes.append(
            "one sample was taken: prose and programs cannot be voted on, and there is no --verifier"
        )
        if not context.pool.solutions:
            await one_solution(context, settings.temperature if settings.temperature_given else 0)


async def _calls_a_tool(context: Context) -> bool:
    """Calls can be voted on and words cannot, and only a first sample shows which the model will give."""
    return "tools" in context.source.prompt.extras and TOOL_CALLS in (await context.sample(1))[0].text
