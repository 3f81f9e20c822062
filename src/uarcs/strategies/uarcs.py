"""UARCS: after each step, continue, verify or branch, whichever is worth its price."""

from itertools import chain, islice
from math import inf

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.profiles.policy import (
    ACTIONS,
    BRANCH_WIDTH,
    DEFAULT_PRICE,
    Forecast,
    Reading,
    Signal,
    choose,
    prior_offers,
)
from uarcs.profiles.profile import Profile
from uarcs.search.context import Context
from uarcs.search.pool import by_score
from uarcs.strategies.options import Count, GainPerToken, Probability

_BRANCH = ACTIONS.index("branch")
_DEAD_ENDS = ("truncated", "failed")


async def uarcs(
    context: Context,
    profile: Profile | None,
    *,
    price: GainPerToken = DEFAULT_PRICE,
    k: Count = BRANCH_WIDTH,
    n: Count | None = None,
    signal: Signal | None = None,
    every: Count | None = None,
    below: Probability | None = None,
) -> None:
    """`price` is lambda, in probability of a right answer per token. `n` solutions are grown, then vote.

    The controller's baselines replace it: branch at `every` so many steps, or at those valued `below` a bar.
    """
    if below:
        context.require_scores(of_steps=True)
    policy = profile.manifest.policy if profile else None
    if profile:
        context.pool.weigh = by_score(profile.manifest.vote_power)
        if mean_budget := context.settings.mean_budget:
            if policy is None:
                raise UarcsError(
                    "This profile has no step models to predict the spend; use auto, or --budget."
                )
            n, price = Forecast(policy, profile.weights.held_out_steps, k, signal).plan(mean_budget, n)
    scored = context.verifier and context.verifier.scores_steps
    tips = context.fork(context.root, n or 1)
    while tips := [tip for tip in tips if not tip.ending]:
        steps = await context.step(tips)
        if scored:
            await context.score(steps)
        # Only what is left after finishing every solution may go on rewrites.
        spare = context.remaining - sum(context.source.cap - step.position for step in steps)
        forks = []
        for tip, step in zip(tips, steps, strict=True):
            reading = Reading.of(step, context.scores)
            offers = policy.offers(reading, k, signal) if policy else prior_offers(reading, k)
            if every or below:
                due = (every and (step.depth - 1) % every == 0) or (below and reading.value < below)
                action = _BRANCH if due and offers[_BRANCH].cost <= spare / len(steps) else 0
            else:
                action = choose(offers, price, spare / len(steps))
            context.note(step, ACTIONS[action])
            forks.append(context.fork(tip, int(offers[action].rewrites)))
        rewrites = await context.step(chain(*forks))
        if scored:
            await context.score(rewrites)
        unclaimed = iter(rewrites)
        tips = [
            _keep_best(context, [step, *islice(unclaimed, len(own))])
            for step, own in zip(steps, forks, strict=True)
        ]
        if (n or 1) == 1 and tips[0].step:
            context.committed = tips[0]


def _keep_best(context: Context, rivals: list[Node]) -> Node:
    scored = all(rival in context.scores for rival in rivals if rival.ending not in _DEAD_ENDS)

    def merit(rival: Node) -> float:
        return (
            -inf if rival.ending in _DEAD_ENDS else context.scores[rival].value if scored else -rival.entropy
        )

    best = max(rivals, key=merit)
    context.prune(rival for rival in rivals if rival is not best)
    return best
