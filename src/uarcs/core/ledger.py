"""The hard cap on generated tokens, and the bill."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from uarcs.core.backend import Reply
from uarcs.core.node import Path


@dataclass(eq=False)
class Grant:
    path: Path
    wanted: int
    tokens: int = 0
    reply: Reply = field(default_factory=lambda: Reply(exact=True))
    """Replaced by a fresh one when a call is made."""
    used: int | None = None
    """Set in place of a reply, where one grant covers many calls."""
    decided: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def spent(self) -> int:
        return self.used or (len(self.reply.span) if self.reply.exact else self.tokens)


class Ledger:
    """Calls reserve before they start and settle when they end, however they end.

    Requests made together are served in path order. One that does not fit waits for every earlier call to
    settle and then gets what is left. Each grant is thus what it would be if the calls ran one by one,
    and a tight budget finishes one solution before it starts the next.
    """

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.held: dict[str, int] = {}
        """Kept back, by purpose, until let go: the tokens with which to force an answer or to judge."""
        self.generated = 0
        self.estimated = False
        self.open: set[Grant] = set()
        self._reserved = 0
        self._arrivals: list[Grant] = []
        self._queue: deque[Grant] = deque()

    @property
    def remaining(self) -> int:
        return self.budget - sum(self.held.values()) - self.generated - self._reserved

    @asynccontextmanager
    async def reserve(self, path: Path, wanted: int) -> AsyncIterator[Grant]:
        grant = Grant(path, wanted)
        if not self._arrivals:
            asyncio.get_running_loop().call_soon(self._queue_arrivals)
        self._arrivals.append(grant)
        try:
            await grant.decided.wait()
            yield grant
        finally:
            self._settle(grant)

    def _queue_arrivals(self) -> None:
        self._queue.extend(sorted(self._arrivals, key=lambda grant: grant.path))
        self._arrivals.clear()
        self._serve()

    def _serve(self) -> None:
        while self._queue:
            grant = self._queue[0]
            if not grant.decided.is_set():
                if grant.wanted > self.remaining and self.open:
                    return
                grant.tokens = min(grant.wanted, self.remaining)
                self._reserved += grant.tokens
                self.open.add(grant)
                grant.decided.set()
            self._queue.popleft()

    def _settle(self, grant: Grant) -> None:
        grant.decided.set()
        self.open.discard(grant)
        self._reserved -= grant.tokens
        self.generated += grant.spent
        self.estimated |= not grant.reply.exact
        self._serve()
