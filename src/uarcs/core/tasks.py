"""Concurrent work that leaves nothing running behind it."""

import asyncio
from collections.abc import Awaitable, Collection, Coroutine, Iterable
from typing import Any, cast

from uarcs.core.errors import BudgetSpent


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_all(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Like a task group, but the first error is raised as it is."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)


async def settle[Value](calls: Iterable[Awaitable[Value]]) -> list[Value]:
    """Every call runs to its end before an error is raised, so that nothing paid for is lost."""
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, BudgetSpent))
    return cast(list[Value], outcomes)
