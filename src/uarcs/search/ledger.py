"""The hard caps on generated tokens and on money."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from uarcs.core.backend import CallRecord
from uarcs.core.node import ForkPath


class Price(NamedTuple):
    """The price of a million tokens, in any one currency."""

    prompt: float = 0.0
    generated: float = 0.0

    def of(self, prompt_tokens: int, generated_tokens: int) -> float:
        return (self.prompt * prompt_tokens + self.generated * generated_tokens) / 1e6


FREE = Price()
_MISCOUNTED_TOKENS = 16
"""A server may pass a cap by this much and still be keeping it, as when it counts the end of a turn."""


@dataclass(eq=False)
class Grant:
    path: ForkPath
    wanted: int
    price: Price
    most_read: int
    """A bound on the prompt tokens that the call can be charged for."""
    strict: bool = False
    tokens: int = 0
    reply: CallRecord = field(default_factory=lambda: CallRecord(exact=True))
    """A fresh record takes its place when a call is made."""
    used: int | None = None
    """It is set in place of a reply, where one grant covers many calls."""
    decided: asyncio.Event = field(default_factory=asyncio.Event)
    after_tokens: int = 0
    """The longest chain of tokens that had ended when this was granted."""

    @property
    def spent(self) -> int:
        written = len(self.reply.span)
        return self.used or (written if self.reply.exact or self._by_estimate else max(written, self.tokens))

    @property
    def overrun(self) -> bool:
        return len(self.reply.span) > self.tokens + _MISCOUNTED_TOKENS

    @property
    def cost(self) -> float:
        known = (self.reply.exact and not self.reply.estimated) or self._by_estimate
        return self.price.of(self.reply.prefilled if known else self.most_read, self.spent)

    @property
    def _by_estimate(self) -> bool:
        """An estimate may fall short, so it will not do under a limit that the user set."""
        return self.reply.estimated and not self.strict

    @property
    def most_cost(self) -> float:
        return self.price.of(self.most_read, self.tokens) if self.tokens else 0.0


class Ledger:
    """Calls reserve before they start and settle when they end, however they end.

    Requests made together are served in path order. One that does not fit waits for every earlier call to
    settle and then gets what is left. Each grant is thus what it would be if the calls ran one by one,
    and a tight budget finishes one solution before it starts the next.
    """

    def __init__(self, budget: int, max_cost: float | None = None, budget_given: bool = True) -> None:
        self.budget = budget
        self.strict = budget_given or max_cost is not None
        self.closed = False
        """No further call starts."""
        self.held: dict[str, int] = {}
        """Tokens are kept back here, by purpose, to force an answer or to judge."""
        self.generated = 0
        self.serial_tokens = 0
        self.cost = 0.0
        self.estimated = False
        self.open: set[Grant] = set()
        self.turn = asyncio.Lock()
        """Calls that must start one at a time take this lock."""
        self._max_cost = inf if max_cost is None else max_cost
        self._reserved = 0
        self._reserved_cost = 0.0
        self._arrivals: list[Grant] = []
        self._queue: deque[Grant] = deque()

    @property
    def remaining(self) -> int:
        left = self.budget - sum(self.held.values()) - self.generated - self._reserved
        return 0 if self.closed else max(left, 0)

    def stretch(self, budget: int) -> None:
        """A search that was given nothing to spend stays so."""
        self.budget = self.budget and max(self.budget, budget)

    def charge(self, lengths: Sequence[int]) -> None:
        """Settle replayed calls that would have run side by side. They are known to fit, so none reserves."""
        self.generated += sum(lengths)
        self.serial_tokens += max(lengths, default=0)

    def affordable(self, wanted: int, price: Price, most_read: int = 0) -> int:
        money = self._max_cost - self.cost - self._reserved_cost - price.of(most_read, 0)
        by_money = money / price.of(0, 1) if price.generated else inf
        return int(min(wanted, self.remaining, by_money)) if money >= 0 else 0

    @asynccontextmanager
    async def reserve(
        self, path: ForkPath, wanted: int, price: Price = FREE, most_read: int = 0
    ) -> AsyncIterator[Grant]:
        grant = Grant(path, wanted, price, most_read, self.strict)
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
                tokens = self.affordable(grant.wanted, grant.price, grant.most_read)
                if tokens < grant.wanted and self.open:
                    return
                grant.tokens, grant.after_tokens = tokens, self.serial_tokens
                self._reserved += tokens
                self._reserved_cost += grant.most_cost
                self.open.add(grant)
                grant.decided.set()
            self._queue.popleft()

    def _settle(self, grant: Grant) -> None:
        grant.decided.set()
        self.open.discard(grant)
        self._reserved -= grant.tokens
        self._reserved_cost -= grant.most_cost
        self.generated += grant.spent
        self.serial_tokens = max(self.serial_tokens, grant.after_tokens + grant.spent)
        self.cost += grant.cost
        self.estimated |= grant.reply.estimated or not grant.reply.exact
        self._serve()
