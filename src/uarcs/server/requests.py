"""A chat request. Every field is honoured for every sample, or refused by name."""

import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from pydantic import Field, create_model

from uarcs.api.options import OPTIONS, Options
from uarcs.server.bodies import Body
from uarcs.server.errors import Refusal
from uarcs.strategies import parse_strategy

_MOST_BRANCHES = 64
_MOST_CAP, _MOST_BUDGET = 1_000_000, 16_000_000
"""What a client may ask for where the operator set no budget: more than any model writes, 16 times over."""
_LEAST_TOP_P = 1e-6
_REPLY_SECONDS = 0.1
_NEUTRAL = {"frequency_penalty": 0, "presence_penalty": 0, "response_format": {"type": "text"}}
_PASSED_ON = (
    *_NEUTRAL,
    "stop",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "logit_bias",
    "reasoning_effort",
)


@dataclass(frozen=True)
class Limits:
    """The operator sets these. The first three are also a request's defaults."""

    budget: int | None
    deadline: float
    max_cost: float | None = None
    requests: int = 256
    seed: int | None = None
    api_key: str | None = None


class Feedback(Body):
    id: str
    answer: Annotated[str, Field(min_length=1, max_length=100_000, coerce_numbers_to_str=True)]


_SHORT_TEXT = Annotated[str, Field(max_length=200)]
_CLIENT_FIELDS: dict[str, Any] = {
    name: ((_SHORT_TEXT if option.plain_type is str else option.plain_type) | None, None)
    for name, option in OPTIONS.items()
    if option.client
}
if TYPE_CHECKING:

    class ClientOptions(Body):
        def __getattr__(self, name: str) -> Any: ...

else:
    # It has a field for each option that a client may set. The solver checks their bounds.
    ClientOptions = create_model("ClientOptions", __base__=Body, **_CLIENT_FIELDS)


class Chat(ClientOptions):
    model: str | None = None
    messages: list[dict[str, Any]]
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    max_completion_tokens: int | None = None
    n: Literal[1] | None = None
    logprobs: Literal[False] | None = None
    store: Literal[False] | None = None
    user: str | None = None
    metadata: dict[str, str] | None = None

    stop: str | list[str] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    reasoning_effort: str | None = None
    response_format: dict[str, Any] | None = None
    tools: list[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None

    @property
    def cap(self) -> int | None:
        return self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens

    def options(self, limits: Limits, defaults: Options) -> Options:
        """`defaults` are the solver's. Where they are tighter than the limits, they stand."""
        self._check(limits)
        given = {name: getattr(self, name) for name in _PASSED_ON}
        extras = {
            name: value for name, value in given.items() if value not in (None, [], {}, _NEUTRAL.get(name))
        }
        seed = next(seed for seed in (self.seed, limits.seed, secrets.randbits(31)) if seed is not None)
        options: Any = {name: getattr(self, name) for name in _CLIENT_FIELDS}
        for name in ("budget", "max_cost"):
            usual = min(filter(None, [getattr(limits, name), cast(Any, defaults).get(name)]), default=None)
            options[name] = usual if options[name] is None else options[name]
        options |= {"kind": self.kind or ("json" if "response_format" in extras else None), "extras": extras}
        # OpenAI takes 0 for the likeliest token alone, and other servers refuse it.
        options["top_p"] = _LEAST_TOP_P if self.top_p == 0 else self.top_p
        # The search ends a little early, to leave time for cancelling its calls and sending the reply.
        deadline = limits.deadline if self.deadline is None else self.deadline
        options["deadline"] = deadline - min(_REPLY_SECONDS, deadline / 10)
        # A forced answer would run past the caller's own cap.
        options |= {"max_tokens": self.cap, "force_answer": self.cap is None}
        return cast(Options, options | {"seed": seed, "trace": False})

    def _check(self, limits: Limits) -> None:
        bounds = {"budget": limits.budget, "deadline": limits.deadline, "max_cost": limits.max_cost}
        if limits.budget is None:
            bounds |= {"budget": _MOST_BUDGET, "max_tokens": _MOST_CAP, "max_completion_tokens": _MOST_CAP}
        for name, most in bounds.items():
            if (asked := getattr(self, name)) is not None and most is not None and asked > most:
                raise Refusal(400, f"`{name}` may be at most {most:.12g} on this server.", name)
        if self.strategy:
            counts = [
                value for value in parse_strategy(self.strategy).options.values() if isinstance(value, int)
            ]
            if max(counts, default=0) > _MOST_BRANCHES:
                raise Refusal(
                    400, f"A strategy's counts may be at most {_MOST_BRANCHES} on this server.", "strategy"
                )
        # Other types of tool would have the upstream fetch an address or run code.
        if any(tool.get("type") != "function" for tool in self.tools or ()):
            raise Refusal(400, "`tools` may hold functions only.", "tools")
