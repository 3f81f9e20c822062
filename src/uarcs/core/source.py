"""One prompt on one model, and what it has cost."""

from collections.abc import Callable
from dataclasses import dataclass

from uarcs.core.backend import Backend, Prompt, Reply, Request
from uarcs.core.errors import UarcsError
from uarcs.core.ledger import Grant
from uarcs.core.span import Span

_SHORTEST_USEFUL_REPLY = 8


class PromptTooLong(UarcsError):
    pass


@dataclass(eq=False)
class Source:
    backend: Backend
    prompt: Prompt
    seed: int
    max_tokens: int
    kept_free: int = 0
    """Of the context, for forcing an answer."""
    called: bool = False
    inserted: int = 0
    prefilled: int = 0
    generated: int = 0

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
        """The prompt counts once, even where an earlier question left it cached. Recomputing counts again."""
        return max(self.prompt.length + self.inserted, self.prefilled) if self.called else 0

    @property
    def flops(self) -> int:
        return 2 * self.backend.info.parameters * (self.tokens_read + self.generated)

    async def call(
        self,
        grant: Grant,
        prefix: tuple[int, ...],
        stop: Callable[[str], bool] | None = None,
        states: bool = False,
    ) -> Span:
        grant.reply, self.called = Reply(), True
        try:
            request = Request(self.prompt, prefix, self.seed, grant.path, grant.tokens, stop, states)
            await self.backend.generate(request, grant.reply)
        finally:
            self.prefilled += grant.reply.prefilled
            self.generated += grant.spent
        return grant.reply.span
