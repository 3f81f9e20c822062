"""How many calls are in flight, and whose. Shared by every thread and event loop that uses one model."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from uarcs.core.errors import CallFailed

_GROWTH = 0.1
"""For each call that is served, so about one in eleven is turned away at a server's limit."""
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.25, 8
_PATIENCE_SECONDS = 70
"""Outlasts a limit by the minute."""
_FIRST_PATIENCE_SECONDS = 10
"""With a server that has yet to serve any call."""


class Limiter:
    """Questions take turns at the connections. Their number falls if the server is busy, and creeps back."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._lock = threading.RLock()
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}
        self._admitted: set[asyncio.Future[None]] = set()
        self._patience = _FIRST_PATIENCE_SECONDS
        self._stalled_since: float | None = None
        self._rest_until = 0.0

    @asynccontextmanager
    async def slot(self, question: int) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        try:
            with self._lock:
                if self._waiting or len(self._admitted) >= int(self._limit):
                    self._waiting.setdefault(question, deque()).append(turn)
                else:
                    self._admitted.add(turn)
                    turn.set_result(None)
            await turn
            if (rest := self._rest_until - time.monotonic()) > 0:
                await asyncio.sleep(rest)
            try:
                yield
            except CallFailed as failure:
                if failure.retry and failure.status in (429, 503, 529):
                    self._slow_down(failure)
                raise
            with self._lock:
                self._limit = min(self._limit + _GROWTH, self._most)
                self._patience, self._stalled_since = _PATIENCE_SECONDS, None
        finally:
            with self._lock:
                self._admitted.discard(turn)
                self._admit()

    def _slow_down(self, failure: CallFailed) -> None:
        """Also tells the failure whether to be tried again, and when."""
        with self._lock:
            # The calls that the server has not turned away show how many it takes.
            others, now = len(self._admitted) - 1, time.monotonic()
            self._limit = max(min(self._limit - 1, max(others, self._limit / 2)), 1)
            failure.throttled = others > 0 or failure.status == 429
            if others or not failure.throttled:
                return
            if self._stalled_since is None or now > self._rest_until + self._patience:
                self._stalled_since = now
            stalled = now - self._stalled_since
            rest = failure.retry_after or min(max(stalled, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)
            failure.retry = stalled < self._patience and rest < _PATIENCE_SECONDS
            if failure.retry:
                failure.retry_after, self._rest_until = rest, now + rest

    def _admit(self) -> None:
        while self._waiting and len(self._admitted) < int(self._limit):
            question = next(iter(self._waiting))
            turn = (queue := self._waiting.pop(question)).popleft()
            if queue:
                self._waiting[question] = queue
            # A loop that has closed has no use for a turn.
            with suppress(RuntimeError):
                if not turn.done():
                    turn.get_loop().call_soon_threadsafe(_wake, turn)
                    self._admitted.add(turn)


def _wake(turn: asyncio.Future[None]) -> None:
    if not turn.done():
        turn.set_result(None)
