"""Best-of-N: the sample that the verifier scores highest."""

from uarcs.search.context import Context
from uarcs.search.pool import by_best_score
from uarcs.strategies.options import Count


async def best_of_n(context: Context, *, n: Count = 8, width: Count = 1) -> None:
    context.pool.weigh = by_best_score
    await sample_until_passed(context, n, width)


async def sample_until_passed(context: Context, n: int, width: int) -> None:
    """An exact verifier sees `width` samples at a time, and the first pass ends the search."""
    verifier = context.require_scores()
    while not context.passed and (drawn := len(context.pool)) < n:
        await context.sample_up_to(min(drawn + width, n) if verifier.exact else n)
