"""What the context asks of whatever generates tokens."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from uarcs.core.node import ForkPath, Prefix
from uarcs.core.span import Span

Message = dict[str, Any]
Capability = Literal["continuation", "logprobs", "entropy", "states", "remote"]
"""A remote backend cannot stop at a step's end, and charges for the prompt on every call."""

TEMPLATE_SWITCHES = "chat_template_kwargs"
"""The field of a request, as vLLM names it, whose `enable_thinking` is the thinking switch."""


class Identity(NamedTuple):
    """Who a model is. Whatever was recorded or fitted holds only for a model that does not contradict it."""

    revision: str
    marks: Mapping[str, str]

    def contradicts(self, other: Identity) -> bool:
        """A mark that only one side has proves nothing: it may not have been taken."""
        shared = self.marks.keys() & other.marks.keys()
        return self.revision != other.revision or any(
            self.marks[name] != other.marks[name] for name in shared
        )


@dataclass(frozen=True)
class ModelInfo:
    name: str
    revision: str
    """Part of every sample's identity, so how it is worked out can never change."""
    parameters: int
    context_length: int
    thinks: bool | None
    """The model reasons at length before it answers. None until a server's first reply shows it."""
    capabilities: frozenset[Capability]
    marks: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Whatever else tells these weights from others of the same revision. No sample's identity has them."""

    @property
    def identity(self) -> Identity:
        return Identity(self.revision, self.marks)


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]
    length: int
    opening: str = ""
    """What the chat template has already written of the reply, such as the start of its thinking."""
    ids: tuple[int, ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of an OpenAI request, such as `stop`, `top_p` or `tools`."""

    @property
    def thinking(self) -> bool | None:
        """How the thinking switch is set, or None if it is left to the model."""
        switch: bool | None = self.extras.get(TEMPLATE_SWITCHES, {}).get("enable_thinking")
        return switch


class PartialText(Protocol):
    """Tokens so far, such as a `Span`."""

    @property
    def text(self) -> str: ...

    @property
    def final(self) -> bool: ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    before: Prefix
    """The reply so far."""
    seed: int
    path: ForkPath
    max_tokens: int
    stop: Callable[[str], bool] | None = None
    """Given the new text so far, whether it is enough. Once true, it must stay true as the text grows."""
    states: bool = False
    logprobs: bool = False
    """Logprobs are wanted even where they cost something."""
    live: bool = False
    """Someone is waiting to see the text as it comes, or will want it if the call is cancelled."""
    temperature_given: bool = False
    """The user gave the temperature, so the call cannot do without it."""
    question: int = 0
    """The same for the calls of one search. Searches share a server's connections evenly."""
    proceed: Callable[[], None] | None = None
    """A backend that queues calls runs this just before it sends one. It raises to withdraw the call."""

    @property
    def prefix(self) -> tuple[int, ...]:
        return self.before.span.ids

    def is_met_by(self, span: PartialText) -> bool:
        return span.final or len(span) >= self.max_tokens or bool(self.stop and self.stop(span.text))


@dataclass
class CallRecord:
    """Filled in by the backend even when the call is cancelled or fails, so that it can be billed."""

    span: Span = field(default_factory=Span)
    prefilled: int = 0
    """Tokens of the prompt and prefix that had to be computed."""
    exact: bool = False
    """The count of generated tokens is known. Without this a call may be charged its whole reservation."""
    estimated: bool = False
    """The reply is whole, but a count that the server left out was worked out from the text."""
    thought: bool = False
    """The model reasoned at length, or was cut off as it reasoned."""
    replayed: bool = False
    """Its time says nothing of the model's speed: it was recorded, or waited for the model to load."""
    notes: set[str] = field(default_factory=set)
    peek: Callable[[], Span] | None = None
    """Set during the call by a backend that fills in `span` only at the end."""

    @property
    def so_far(self) -> Span:
        return self.peek() if self.peek else self.span


class Backend(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        """Apply the chat template, once for a question. Extras that cannot be honoured are refused."""

    async def encode(self, text: str) -> Span:
        """The tokens of text to be inserted into a reply."""

    async def generate(self, request: Request, reply: CallRecord) -> None:
        """Continue the request's path, until the reply meets it."""

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        """The entropies, logprobs and states of given tokens, as if they had been generated."""


async def present_identity(backend: Backend) -> Identity:
    """A backend whose weights can be swapped while it is open has `identify`, which asks afresh."""
    identify: Callable[[], Awaitable[Identity]] | None = getattr(backend, "identify", None)
    return await identify() if identify else backend.info.identity
