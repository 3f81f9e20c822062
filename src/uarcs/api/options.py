"""The settings of one search, checked before anything is loaded or spent."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from uarcs.answers import Kind
from uarcs.core.backend import TEMPLATE_SWITCHES
from uarcs.core.errors import UarcsError
from uarcs.search.running import Strategy

DEFAULT_TEMPERATURE = 0.7
SOLUTIONS_IN_DEFAULT_BUDGET = 16
THINKING_TOKENS = 4096
"""Added to a solution's length cap for a model that is known to reason at length."""

Thinking = Literal["auto", "on", "off"]


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class Options(TypedDict, total=False):
    """None is the same as leaving an option out."""

    strategy: str | Strategy | None
    budget: Annotated[int, Field(ge=1)] | None
    mean_budget: Annotated[int, Field(ge=1, le=1_000_000)] | None
    deadline: Annotated[float, Field(gt=0)] | None
    max_cost: Annotated[float, Field(gt=0)] | None
    seed: int | None
    temperature: Annotated[float, Field(ge=0, le=10)] | None
    top_p: Annotated[float, Field(gt=0, le=1)] | None
    thinking: Thinking | None
    max_tokens: Annotated[int, Field(ge=1)] | None
    kind: Kind | None
    instruction: str | None
    force_answer: bool | None
    extras: dict[str, Any] | None
    trace: bool | None
    states: bool | None
    logprobs: bool | None


_ADAPTER = TypeAdapter(Options)


def request_extras(options: Options) -> dict[str, Any]:
    """What every call carries. A setting that changes nothing is left out, so the samples stay the same."""
    extras = dict(options.get("extras") or {})
    if (top_p := options.get("top_p")) not in (None, 1):
        extras.setdefault("top_p", top_p)
    if (thinking := options.get("thinking")) in ("on", "off"):
        extras[TEMPLATE_SWITCHES] = {"enable_thinking": thinking == "on", **extras.get(TEMPLATE_SWITCHES, {})}
    return extras


def checked(options: Mapping[str, Any]) -> Options:
    try:
        return _ADAPTER.validate_python({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            raise UarcsError(
                f"Unknown option {first['loc'][0]!r}; use {', '.join(Options.__annotations__)}."
            ) from None
        raise UarcsError(f"Bad {first['loc'][0]} {first['input']!r}: {first['msg']}.") from None
