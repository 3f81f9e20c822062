"""Share the machine's cores among the programs that this process runs."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

CORES = os.process_cpu_count() or 1
free_cores = threading.BoundedSemaphore(CORES)
"""Held while a program runs, whichever thread or event loop started it."""

_RETRY_SECONDS = 0.01


@asynccontextmanager
async def a_free_core() -> AsyncIterator[None]:
    # A thread that waited for it could not be cancelled.
    while not free_cores.acquire(blocking=False):
        await asyncio.sleep(_RETRY_SECONDS)
    try:
        yield
    finally:
        free_cores.release()
