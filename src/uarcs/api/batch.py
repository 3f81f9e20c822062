"""Run the searches of many questions, so that no failure costs another question its result."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from uarcs.core.errors import CallFailed, PromptTooLong, UarcsError, UpstreamError
from uarcs.core.tasks import cancel_all
from uarcs.search.result import Result, Usage, Work
from uarcs.search.running import Search
from uarcs.search.trace import Trace

type Pending = Search | Awaitable[Search]
"""A search, or the work of checking its prompt and assembling it."""

_FAILURES_THAT_SHOW_A_BAD_SETUP = 8


@dataclass
class Batch:
    run: Callable[[Search], Awaitable[Result]]
    at_once: int
    fatal: Exception | None = None
    """An error that dooms the other questions too. None is started after it."""
    _first_error: Exception | None = None
    _failed: int = 0
    _ended: int = 0

    async def as_completed(self, searches: Iterable[Pending]) -> AsyncGenerator[tuple[int, Result]]:
        """Yield each result with its question's index. A search is taken only when it can start."""
        waiting, running = enumerate(searches), dict[asyncio.Task[Result], int]()
        try:
            while True:
                for index, search in islice(waiting, 0 if self.fatal else self.at_once - len(running)):
                    running[asyncio.create_task(self._answer(search))] = index
                if not running:
                    return
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    yield running.pop(task), task.result()
        finally:
            await cancel_all(running)

    async def in_order(self, waiting: deque[Search]) -> list[Result]:
        """Raises only if every question fails. Emptying `waiting` frees each tree when its search ends."""
        taken = (waiting.popleft() for _ in range(len(waiting)))
        results = {index: result async for index, result in self.as_completed(taken)}
        if self._first_error and self._failed == self._ended:
            raise self._first_error
        unasked = [search.failure(f"it was not asked: {_reason(self.fatal)}") for search in waiting]
        return [results[index] for index in range(len(results))] + unasked

    async def _answer(self, search: Pending) -> Result:
        try:
            search = search if isinstance(search, Search) else await search
            return await self.run(search)
        except Exception as error:
            self._first_error, self._failed = self._first_error or error, self._failed + 1
            if not self.fatal and _dooms_the_rest(error, self._failed, self._ended + 1):
                self.fatal = error
            return search.failure(_reason(error)) if isinstance(search, Search) else _refused(_reason(error))
        finally:
            self._ended += 1


def _dooms_the_rest(error: Exception, failed: int, ended: int) -> bool:
    if isinstance(error, CallFailed | PromptTooLong):
        return False
    # A verifier may trip over one question, but one that has never worked would waste a sample of each.
    return isinstance(error, UpstreamError) or failed == ended >= _FAILURES_THAT_SHOW_A_BAD_SETUP


def _reason(error: Exception | None) -> str:
    return str(error) if isinstance(error, UarcsError) else repr(error)


def _refused(reason: str) -> Result:
    """The result of a question that failed its checks, and so never had a search."""
    usage, work = Usage(0, 0, 0, 0, None, 0.0, estimated=False), Work({}, 0, replayed=False)
    trace = Trace(
        question="", model="", strategy="", answer=None, ending="failed", generated_tokens=0, steps=[]
    )
    return Result(None, "", None, "failed", "text", usage, [], {}, False, [reason], {}, work, trace)
