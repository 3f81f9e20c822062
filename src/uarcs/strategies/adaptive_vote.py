"""Adaptive-Consistency (Aggarwal et al., 2023): vote until the leader is safe from the runner-up."""

from functools import cache
from math import comb

from uarcs.search.context import Context
from uarcs.strategies.options import Count, Probability

MOST_SAMPLES, THRESHOLD = 16, 0.95


async def adaptive_vote(
    context: Context, *, n: Count = MOST_SAMPLES, threshold: Probability = THRESHOLD
) -> None:
    while (left := n - len(context.pool)) > 0:
        leader, runner_up, *_ = [*map(len, context.pool.tally()), 0, 0]
        # No fewer samples could end the vote, so drawing these together wastes none.
        needed = next(
            more for more in range(left + 1) if settled(leader + more, runner_up, left - more, threshold)
        )
        if not needed:
            context.confident = chance_leader_is_ahead(leader, runner_up) >= threshold
            return
        await context.sample(needed)


def settled(leader: int, runner_up: int, left: int, threshold: float) -> bool:
    return (
        not left
        or leader > runner_up + left
        or (leader > 0 and chance_leader_is_ahead(leader, runner_up) >= threshold)
    )


@cache
def chance_leader_is_ahead(leader: int, runner_up: int) -> float:
    """P(p > 1/2) for p ~ Beta(leader + 1, runner_up + 1), which is a binomial tail."""
    trials = leader + runner_up + 1
    return 1 - sum(comb(trials, wins) for wins in range(runner_up + 1)) / (1 << trials)
