"""One budget over many questions."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from uarcs.core.node import Fork
from uarcs.core.tasks import run_all
from uarcs.search.ledger import Ledger


async def spend(budget: int, jobs: Sequence[tuple[int, Callable[[], Awaitable[int]]]], at_once: int) -> None:
    """Run jobs in order for as long as the next one's cap fits.

    A job is its cap and a function that returns what it used. Which jobs run does not depend on timing.
    """
    ledger, slots = Ledger(budget), asyncio.Semaphore(at_once)

    async def run(number: int, cap: int, job: Callable[[], Awaitable[int]]) -> None:
        async with ledger.reserve((Fork(0, number, 0.0),), cap) as grant:
            if grant.tokens == cap:
                async with slots:
                    grant.used = await job()

    await run_all(run(number, *job) for number, job in enumerate(jobs))
