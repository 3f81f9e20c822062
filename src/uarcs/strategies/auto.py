"""The default: the strategy that does best with what there is."""

from functools import partial
from math import sqrt

from uarcs.core.backend import TEMPLATE_SWITCHES, TOOL_CALLS
from uarcs.core.context import Context
from uarcs.core.pool import best_of, by_likelihood, by_score
from uarcs.profiles.decision import Decision, Evidence
from uarcs.profiles.profile import Profile
from uarcs.strategies.adaptive_vote import MOST_SAMPLES
from uarcs.strategies.best_of_n import best_of_n
from uarcs.strategies.greedy import one_solution
from uarcs.strategies.options import Count, Price, Share
from uarcs.verifiers.ensemble import is_familiar

_MOST_VERIFIED = 8
_SURE = 0.5
_SAFE_LEAD = 3
"""In votes. On simulated questions 2 loses a point or more against the Beta test, and 3 about a quarter."""


async def auto(
    context: Context,
    profile: Profile | None,
    *,
    n: Count = MOST_SAMPLES,
    price: Price | None = None,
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
            elif price is None:
                width = width or settings.free_width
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
        await _sample_until_ahead(context, n)
    else:
        context.notes.append(
            "one sample was taken: prose and programs cannot be voted on, and there is no --verifier"
        )
        if not context.pool.solutions:
            await one_solution(context, settings.temperature if settings.temperature_given else 0)


async def _sample_while_worthwhile(
    context: Context, decision: Decision, most: int, price: float | None, width: int, below: float
) -> bool:
    """False where the profile turns out not to hold, and so cannot say when to stop."""
    pool, choice = context.pool, context.settings.kind == "choice"
    price = decision.usual_price if price is None else price
    pool.weigh = partial(decision.weigh, choice=choice)
    worthwhile = len(pool) < most
    while worthwhile:
        count = min(width, most - len(pool))
        await context.sample(count, below=below if _can_abandon(context, count) else 0.0)
        evidence, room = Evidence(pool.tally(), len(pool), choice), most - len(pool)
        worthwhile = room > 0 and decision.worth(evidence, context.ledger.generated, room) >= price
        if not (worthwhile or evidence.groups) and pool.abandoned:
            await context.finish([best_of(pool.abandoned).node])
            evidence = Evidence(pool.tally(), len(pool), choice)
        if evidence.groups and isinstance(context.calibrate(context, evidence.groups[0][0]), str):
            return False
        if room and not worthwhile:
            context.confident = max(decision.beliefs(evidence)[:-1], default=0.0) > _SURE
            if not context.confident:
                context.notes.append("it gave up: more samples were unlikely to find a better answer")
    return True


def _can_abandon(context: Context, count: int) -> bool:
    # A cap on money counts the prompt at every step, and a reply with tools cannot be continued.
    if context.settings.max_cost or context.source.prompt.extras.keys() - {"top_p", TEMPLATE_SWITCHES}:
        return False
    # A tight budget goes on finishing one solution.
    roomy = context.remaining >= (count + 1) * context.source.cap
    return roomy or (count == 1 and bool(context.pool.tally()))


async def _sample_until_ahead(context: Context, most: int) -> None:
    """Wald's sequential test of the leader against the runner-up, which needs no fit."""
    pool = context.pool
    while (left := most - len(pool) + len(abandoned := pool.abandoned)) > 0:
        groups = pool.tally()
        # A judge has scored nothing yet.
        weights = [pool.weigh(group) for group in groups]
        weights = weights if any(weights) else list(map(len, groups))
        leader, runner_up, *_ = [*sorted(weights, reverse=True), 0, 0]
        lead = round((leader - runner_up) * sum(map(len, groups)) / (sum(weights) or 1), 6)
        # The samples that are left move a lead by about the root of their number.
        needed = next(
            more for more in range(left + 1) if lead + more >= min(_SAFE_LEAD, sqrt(left - more + 1))
        )
        if not needed:
            context.confident = lead >= _SAFE_LEAD
            return
        await (
            context.finish(each.node for each in abandoned[:needed]) if abandoned else context.sample(needed)
        )


async def _calls_a_tool(context: Context) -> bool:
    """Calls can be voted on and words cannot, and only a first sample shows which the model will give."""
    return "tools" in context.source.prompt.extras and TOOL_CALLS in (await context.sample(1))[0].text
