"""Concurrent work that leaves nothing running behind it."""

import asyncio
from collections.abc import Collection, Coroutine, Iterable
from typing import Any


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
