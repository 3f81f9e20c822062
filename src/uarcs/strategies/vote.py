"""Self-consistency (Wang et al., 2023): the commonest answer among independent samples."""

from uarcs.search.context import Context
from uarcs.strategies.options import Count


async def vote(context: Context, *, n: Count = 8) -> None:
    await context.sample_up_to(n)
