"""One prompt on one model: the only place where a backend is asked to generate, and what that has cost."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from uarcs.core.backend import Backend, CallRecord, Identity, Prompt, Request, present_identity
from uarcs.core.errors import BudgetSpent, CallFailed, PromptTooLong, UpstreamError
from uarcs.core.node import ForkPath, Prefix
from uarcs.search.ledger import FREE, Grant, Ledger, Price
from uarcs.search.retries import Retries
from uarcs.search.settings import Settings

RAISED_CAP, HIGHEST_CAP = 32_768, 131_072

_SHORTEST_USEFUL_REPLY = 8
_MOST_TEMPLATE_TOKENS = 128
_LONG_PROMPT, _GAP_SECONDS = 200_000, 0.02


@dataclass(eq=False)
class BilledPrompt:
    backend: Backend
    prompt: Prompt
    settings: Settings
    ledger: Ledger
    max_tokens: int
    kept_free: int = 0
    """This many tokens of the context are kept for forcing an answer."""
    elastic: bool = False
    """`max_tokens` is a default, and may be raised."""
    solves: bool = True
    """It writes solutions, as a judge does not."""
    notes: list[str] = field(default_factory=list)
    called: bool = False
    inserted: int = 0
    prefilled: int = 0
    generated: int = 0
    replayed: bool = False
    thought: bool = False
    identities: list[Identity] = field(default_factory=list)
    """Who answered, where that matters to a profile."""
    failed_tries: list[CallFailed] = field(default_factory=list)
    _asked: bool = False

    def __post_init__(self) -> None:
        info = self.backend.info
        most = info.context_length - self.kept_free - _SHORTEST_USEFUL_REPLY
        if self.prompt.length > most:
            raise PromptTooLong(
                f"The prompt has {self.prompt.length} tokens and {info.name} has room for {most}; "
                "shorten it or use a model with a longer context."
            )
        self.make_room()

    @property
    def remote(self) -> bool:
        return "remote" in self.backend.info.capabilities

    @property
    def thinks(self) -> bool:
        return self.thought or (bool(self.backend.info.thinks) and self.prompt.thinking is not False)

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

    def raise_cap(self, to: int) -> None:
        if self.elastic and to > self.max_tokens:
            self.max_tokens = to
            self.ledger.stretch(self.settings.solutions_in_budget * self.cap)

    def fix_cap(self, at: int) -> None:
        self.max_tokens, self.elastic = at, False

    def make_room(self, at_once: bool = False) -> None:
        """Raise the cap if the model thinks, or `at_once` for shown text, which has no second try."""
        if self.remote and (at_once or self.thinks):
            self.raise_cap(RAISED_CAP)

    def first_call_tokens(self) -> int:
        """A tight limit cannot pay for a false start, so an unknown model's first call may use it all."""
        first, self._asked = not self._asked, True
        unknown = first and self.elastic and self.backend.info.thinks is None and self.ledger.strict
        tight = unknown and self.ledger.affordable(RAISED_CAP, self._price) < RAISED_CAP // 2
        return min(RAISED_CAP, self.window - self.kept_free) if tight else 0

    async def call(
        self,
        path: ForkPath,
        before: Prefix,
        wanted: int,
        receive: Callable[[Grant], None],
        least: Callable[[], int] = lambda: 1,
        stop: Callable[[str], bool] | None = None,
        states: bool = False,
        shown: bool = False,
        followed: bool = False,
        proceed: Callable[[], None] = lambda: None,
    ) -> None:
        """Reserve, generate and settle. Each retry does all three again.

        `receive` sees the outcome before it is settled, even that of a cancelled call. A grant short of
        `wanted` is used only if it is at least `least()`. The text of a call that is `shown` or `followed` is
        wanted as it comes. `proceed` may raise, to withdraw a call that has waited for a connection.
        """
        settings, price, retries = self.settings, self._price, Retries()
        most_read = self._most_prompt_tokens + len(before.text.encode()) if price.prompt else 0

        def still_wanted() -> None:
            if self.ledger.closed:
                raise BudgetSpent
            proceed()

        while True:
            async with self.ledger.reserve(path, wanted, price, most_read) as grant:
                if not grant.tokens or (grant.tokens < wanted and grant.tokens < least()):
                    raise retries.last or BudgetSpent
                if self.remote and (
                    len(settings.question) > _LONG_PROMPT or self._most_prompt_tokens > _LONG_PROMPT
                ):
                    # Each call encodes the prompt, and many at once would stall every other search.
                    async with self.ledger.turn:
                        await asyncio.sleep(_GAP_SECONDS)
                grant.reply, self.called = CallRecord(), True
                request = Request(
                    self.prompt,
                    before,
                    settings.seed,
                    path,
                    grant.tokens,
                    stop,
                    states,
                    settings.logprobs,
                    live=shown or followed,
                    temperature_given=self.solves
                    and settings.temperature_given
                    and path[-1].temperature == settings.temperature,
                    question=id(self.ledger),
                    proceed=still_wanted,
                )
                try:
                    await self._generate(request, grant)
                    return receive(grant)
                except asyncio.CancelledError:
                    receive(grant)
                    raise
                except CallFailed as failure:
                    self.failed_tries.append(failure)
                    # Text that is already with the user cannot be replaced by a retry.
                    if (pause := retries.pause_after(failure)) is None or (shown and grant.reply.span.text):
                        raise
                except UpstreamError as error:
                    self.ledger.closed |= not isinstance(error, PromptTooLong)
                    raise
            await asyncio.sleep(pause)

    async def _generate(self, request: Request, grant: Grant) -> None:
        reply = grant.reply
        try:
            await self.backend.generate(request, reply)
        finally:
            self.prefilled += reply.prefilled
            self.generated += grant.spent
            self.replayed |= reply.replayed
            self.thought |= reply.thought
            self.make_room()
            if grant.overrun:
                reply.notes.add("the server overran the cap on a reply's length, and all it wrote is billed")
                # No reservation can keep the user's limits on such a server.
                overspent = self.ledger.strict and self.ledger.generated + grant.spent >= self.ledger.budget
                self.ledger.closed |= overspent or not self.elastic
                self.raise_cap(RAISED_CAP)
            self.notes += sorted(reply.notes - set(self.notes))
        if self.settings.calibrated and self.remote:
            self.identities.append(await present_identity(self.backend))

    @property
    def _price(self) -> Price:
        return self.settings.prices.get(self.backend.info.name, FREE)

    @cached_property
    def _most_prompt_tokens(self) -> int:
        """A server's count is known only afterwards, but no token is shorter than a byte."""
        sent = json.dumps([self.prompt.messages, self.prompt.extras], ensure_ascii=False)
        return len(sent.encode(errors="replace")) + _MOST_TEMPLATE_TOKENS
