"""Weighted best-of-N (Li et al., 2023): the answer whose samples' scores have the highest sum."""

from uarcs.search.context import Context
from uarcs.search.pool import by_score
from uarcs.strategies.best_of_n import sample_until_passed
from uarcs.strategies.options import Count


async def weighted_vote(context: Context, *, n: Count = 8, width: Count = 1) -> None:
    context.pool.weigh = by_score(1)
    await sample_until_passed(context, n, width)
