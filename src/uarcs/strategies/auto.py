"""The default: the strategy that does best with what there is."""

from functools import partial

from uarcs.core.backend import TEMPLATE_SWITCHES
from uarcs.core.segments import segments_of
from uarcs.profiles.decision import Evidence, StoppingModel
from uarcs.profiles.estimator import is_familiar
from uarcs.profiles.profile import Profile
from uarcs.search.context import Context
from uarcs.search.pool import by_likelihood, by_score
from uarcs.strategies.best_of_n import best_of_n
from uarcs.strategies.greedy import one_solution
from uarcs.strategies.options import Count, GainPerToken, Share
from uarcs.strategies.stopping import (
    USUAL_SAMPLES,
    last_resort,
    safe_lead,
    sample_until_stopped,
    while_worthwhile,
)

_MOST_VERIFIED = 8


async def auto(
    context: Context,
    profile: Profile | None,
    *,
    n: Count = USUAL_SAMPLES,
    price: GainPerToken | None = None,
    width: Count | None = None,
    below: Share | None = None,
) -> None:
    """`price` is in probability of a right answer per token. `width` samples are drawn at a time.

    A sample is abandoned at a step valued `below` a bar, which is the profile's unless it is given.
    """
    verifier, settings = context.verifier, context.settings
    if verifier and verifier.exact and settings.temperature:
        # A function shows only by its first score whether it is exact.
        await context.sample_up_to(min(width or 1, n))
    if not settings.temperature:
        context.notes.append("one sample was taken: at temperature 0 all would be the same")
        await one_solution(context, 0)
    elif verifier and (verifier.exact or not settings.comparable):
        await best_of_n(context, n=min(n, _MOST_VERIFIED), width=width or 1)
    elif settings.comparable or await _calls_a_tool(context):
        if profile and (decision := profile.manifest.decision):
            if settings.mean_budget:
                n, price = decision.plan(settings.mean_budget, n)
            elif price is None and width is None:
                width, context.widens = settings.free_width, not context.source.remote
            below = decision.doomed_below if below is None else below
            if await _sample_while_worthwhile(context, decision, n, price, width or 1, below):
                return
            n = (
                min(n, max(round(settings.mean_budget / decision.tokens_per_solution), 1))
                if settings.mean_budget
                else n
            )
        power = profile.manifest.vote_power if profile else 1
        context.pool.weigh = by_score(power) if verifier else by_likelihood
        if profile and not is_familiar(context, profile):
            context.pool.weigh = len
        await sample_until_stopped(context, partial(safe_lead, weigh=context.pool.weigh), n)
    else:
        context.notes.append(
            "one sample was taken: prose and programs cannot be voted on, and there is no --verifier"
        )
        if not context.pool.solutions:
            await one_solution(context, settings.temperature if settings.temperature_given else 0)


async def _sample_while_worthwhile(
    context: Context, decision: StoppingModel, most: int, price: float | None, width: int, below: float
) -> bool:
    """False where the profile turns out not to hold, and so cannot say when to stop."""
    pool = context.pool
    rule = partial(while_worthwhile, model=decision, price=decision.usual_price if price is None else price)
    pool.weigh = partial(decision.weigh, choice=context.settings.kind == "choice")
    wanted = min(width, most - len(pool))
    while wanted > 0:
        await context.sample(wanted, below=below if _can_abandon(context, wanted) else 0.0)
        evidence, room = Evidence.of(context), most - len(pool)
        wanted, confident = rule(evidence, room, width=width)
        if not wanted and (best := last_resort(evidence, pool.solutions)):
            await context.finish([best.node])
            confident = rule(evidence := Evidence.of(context), room).confident
        if evidence.groups and not context.estimator.holds(context, evidence.groups[0][0]):
            return False
        if room and not wanted:
            context.confident = confident
            if not confident:
                context.notes.append("it gave up: more samples were unlikely to find a better answer")
    return True


def _can_abandon(context: Context, count: int) -> bool:
    # A cap on money counts the prompt at every step, and a reply with tools cannot be continued.
    if context.settings.max_cost or context.source.prompt.extras.keys() - {"top_p", TEMPLATE_SWITCHES}:
        return False
    # A tight budget goes on finishing one solution.
    roomy = context.remaining >= (count + 1) * context.source.cap
    return roomy or (count == 1 and bool(context.pool.tally()))


async def _calls_a_tool(context: Context) -> bool:
    """Calls can be voted on and words cannot, and only a first sample shows which the model will give."""
    offered = "tools" in context.source.prompt.extras
    return offered and segments_of((await context.sample(1))[0].text).tool_calls is not None
