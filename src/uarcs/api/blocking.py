"""Call the async API from ordinary code, even inside a notebook's running event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any

from uarcs.core.tasks import cancel_all
from uarcs.search.result import Result

# Signals are seen only between waits on some platforms.
_WAIT_SECONDS = 0.2


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. It still ends the program unless caught, and holds the best answers so far."""

    def __init__(self, results: list[Result]) -> None:
        super().__init__()
        self.results = results


def run_blocking(search: Callable[[asyncio.Event], Coroutine[Any, Any, list[Result]]]) -> list[Result]:
    loop, interrupt = asyncio.new_event_loop(), asyncio.Event()
    outcome: Future[list[Result]] = asyncio.run_coroutine_threadsafe(search(interrupt), loop)

    def serve() -> None:
        loop.run_forever()
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    thread = threading.Thread(target=serve, name="uarcs-search", daemon=True)
    try:
        thread.start()
        while not outcome.done():
            wait([outcome], _WAIT_SECONDS)
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(interrupt.set)
        raise Interrupted(outcome.result()) from None
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join(_WAIT_SECONDS)
    return outcome.result()


def run_cancellable[Value](work: Coroutine[Any, Any, Value]) -> Value:
    """Ctrl-C cancels the work, and waits for it to tidy up."""
    values: list[Value] = []

    async def guarded(interrupt: asyncio.Event) -> list[Result]:
        task, stop = asyncio.create_task(work), asyncio.create_task(interrupt.wait())
        await asyncio.wait([task, stop], return_when=asyncio.FIRST_COMPLETED)
        await cancel_all([task, stop])
        if not task.cancelled():
            values.append(task.result())
        return []

    run_blocking(guarded)
    return values[0]
