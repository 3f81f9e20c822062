"""One prompt on one model: the only place where a backend is asked to generate, and what that has cost."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from uarcs.core.backend import Backend, Prompt, Reply, Request
from uarcs.core.errors import BudgetSpent, CallFailed, PromptTooLong
from uarcs.core.ledger import FREE, Grant, Ledger
from uarcs.core.node import Path
from uarcs.core.settings import Settings
from uarcs.core.span import Span

_SHORTEST_USEFUL_REPLY = 8
_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 60
_MOST_TEMPLATE_TOKENS = 128


@dataclass(eq=False)
class Source:
    backend: Backend
    prompt: Prompt
    settings: Settings
    ledger: Ledger
    max_tokens: int
    kept_free: int = 0
    """Of the context, for forcing an answer."""
    called: bool = False
    inserted: int = 0
    prefilled: int = 0
    generated: int = 0
    replayed: bool = False

    def __post_init__(self) -> None:
        info = self.backend.info
        most = info.context_length - self.kept_free - _SHORTEST_USEFUL_REPLY
        if self.prompt.length > most:
            raise PromptTooLong(
                f"The prompt has {self.prompt.length} tokens and {info.name} has room for {most}; "
                "shorten it or use a model with a longer context."
            )

    @property
    def window(self) -> int:
        """Tokens that fit after the prompt."""
        return self.backend.info.context_length - self.prompt.length

    @property
    def cap(self) -> int:
        return min(self.max_tokens, self.window - self.kept_free)

    @property
    def tokens_read(self) -> int:
        """The prompt counts once, even where an earlier question left it cached. Rereading counts again."""
        return max(self.prompt.length + self.inserted, self.prefilled) if self.called else 0

    @property
    def flops(self) -> int:
        return 2 * self.backend.info.parameters * (self.tokens_read + self.generated)

    async def call(
        self,
        path: Path,
        prefix: Span,
        wanted: int,
        receive: Callable[[Grant], None],
        least: Callable[[], int] = lambda: 1,
        stop: Callable[[str], bool] | None = None,
        states: bool = False,
        live: bool = False,
    ) -> None:
        """Reserve, generate and settle. Each retry does all three again.

        `receive` sees the outcome before it is settled, even that of a cancelled call. A grant short of
        `wanted` is used only if it is at least `least()`.
        """
        price = self.settings.prices.get(self.backend.info.name, FREE)
        most_read = self._most_prompt_tokens + len(prefix.text.encode()) if price.prompt else 0
        for attempt in count(1):
            async with self.ledger.reserve(path, wanted, price, most_read) as grant:
                if not grant.tokens or (grant.tokens < wanted and grant.tokens < least()):
                    raise BudgetSpent
                settings, grant.reply, self.called = self.settings, Reply(), True
                request = Request(
                    self.prompt,
                    prefix.ids,
                    settings.seed,
                    path,
                    grant.tokens,
                    stop,
                    states,
                    prefix.text,
                    settings.logprobs,
                    live,
                )
                try:
                    await self.backend.generate(request, grant.reply)
                    return receive(grant)
                except asyncio.CancelledError:
                    receive(grant)
                    raise
                except CallFailed as failure:
                    pause = failure.retry_after or _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1)
                    if not failure.retry or attempt == _ATTEMPTS or pause > _LONGEST_PAUSE_SECONDS:
                        raise
                finally:
                    self.prefilled += grant.reply.prefilled
                    self.generated += grant.spent
                    self.replayed |= grant.reply.replayed
            await asyncio.sleep(pause)

    @cached_property
    def _most_prompt_tokens(self) -> int:
        """A server's count is known only afterwards, but no token is shorter than a byte."""
        sent = json.dumps([self.prompt.messages, self.prompt.extras], ensure_ascii=False)
        return len(sent.encode(errors="replace")) + _MOST_TEMPLATE_TOKENS
