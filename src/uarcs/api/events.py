"""One question's search as a stream of events, which an API front only has to translate."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import count

from uarcs.core.segments import words_of
from uarcs.core.tasks import cancel_all
from uarcs.search import summary
from uarcs.search.context import Context
from uarcs.search.result import Progress, Result, Usage
from uarcs.search.running import Search

_TICK_SECONDS = 0.1
_TICKS_BETWEEN_HEARTBEATS = 4


@dataclass(frozen=True)
class Text:
    """More of the reply, which will not be taken back. Together these hold all of it but its tool calls."""

    text: str


@dataclass(frozen=True)
class Heartbeat:
    """The search goes on, and has no new text."""


type Event = Text | Heartbeat | Result


@dataclass
class EventStream:
    """Iterating runs the search and leaving the loop cancels it. The result is the last event."""

    _searching: AbstractAsyncContextManager[Search]
    _deadline: float | None
    _live: bool
    search: Search | None = None
    """It is None until the prompt has passed its checks."""
    caps: dict[str, int] = field(default_factory=dict)
    """The most that the first sample could write, by each thing that limits it."""
    _certain: str = ""

    @property
    def usage(self) -> Usage | None:
        """The bill so far, which is there however the search ends."""
        return summary.usage(self.search.context, self.search.seconds) if self.search else None

    async def __aiter__(self) -> AsyncGenerator[Event]:
        work, sent = asyncio.create_task(self._run()), 0
        try:
            for tick in count():
                if (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                    break
                if new := self._certain[sent:]:
                    sent += len(new)
                    yield Text(new)
                elif tick % _TICKS_BETWEEN_HEARTBEATS == 0:
                    yield Heartbeat()
        finally:
            await cancel_all([work])
        if rest := words_of(work.result().text)[sent:]:
            yield Text(rest)
        yield work.result()

    async def _run(self) -> Result:
        async with self._searching as search:
            self.search, self.caps = search, _caps(search.context)
            return await search.run(self._deadline, watch=self._note_certain if self._live else None)

    def _note_certain(self, progress: Progress) -> None:
        self._certain = max(self._certain, words_of(progress.certain), key=len)


def _caps(context: Context) -> dict[str, int]:
    settings = context.settings
    caps = {"the budget": context.remaining, "the model's context": context.source.cap}
    price = settings.prices.get(context.source.backend.info.name)
    if settings.max_cost and price and price.generated:
        caps["the cost cap"] = int(settings.max_cost / price.of(0, 1))
    return caps
