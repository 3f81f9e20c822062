"""Turn a spec such as `vote:n=8` into a strategy."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.profiles.profile import Profile
from uarcs.search.running import Strategy
from uarcs.strategies.adaptive_vote import adaptive_vote
from uarcs.strategies.auto import auto
from uarcs.strategies.beam import beam
from uarcs.strategies.best_of_n import best_of_n
from uarcs.strategies.cascade import cascade
from uarcs.strategies.compute_optimal import compute_optimal
from uarcs.strategies.dvts import dvts
from uarcs.strategies.greedy import greedy
from uarcs.strategies.lookahead import lookahead
from uarcs.strategies.particles import particles
from uarcs.strategies.revise import revise
from uarcs.strategies.think import think
from uarcs.strategies.uarcs import uarcs
from uarcs.strategies.vote import vote
from uarcs.strategies.weighted_vote import weighted_vote

STRATEGIES: dict[str, Callable[..., Awaitable[Node | None]]] = {
    "auto": auto,
    "uarcs": uarcs,
    "greedy": greedy,
    "vote": vote,
    "adaptive-vote": adaptive_vote,
    "best-of-n": best_of_n,
    "weighted-vote": weighted_vote,
    "beam": beam,
    "lookahead": lookahead,
    "dvts": dvts,
    "particles": particles,
    "revise": revise,
    "think": think,
    "compute-optimal": compute_optimal,
    "cascade": cascade,
}
STEERED = ("auto", "uarcs", "compute-optimal")


@dataclass(frozen=True)
class Spec:
    label: str
    name: str
    function: Callable[..., Awaitable[Node | None]]
    options: dict[str, Any]

    @property
    def steerable(self) -> bool:
        """A mean budget can set its spend."""
        return self.name in STEERED and not self.options.keys() & {"price", "every", "below"}

    def option(self, name: str) -> Any:
        """The option's value as given, or else its default. None if the strategy has no such option."""
        parameter = _parameters(self.function).get(name)
        return self.options.get(name, parameter and parameter.default)

    def bind(self, profile: Profile | None) -> Strategy:
        """A parameter `profile` gets the one that applies, and `named` a way to look strategies up."""
        offered = {"profile": profile, "named": lambda spec: _parse(spec).bind(profile)}
        wanted = {name: value for name, value in offered.items() if name in _parameters(self.function)}
        return partial(self.function, **self.options, **wanted)


@lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def parse_strategy(strategy: str | Strategy) -> Spec:
    if isinstance(strategy, str):
        return _parse(strategy)
    if not inspect.iscoroutinefunction(strategy):
        raise UarcsError("A strategy is a name or an `async def` function that takes the context.")
    return Spec(getattr(strategy, "__name__", "custom"), "a custom strategy", strategy, {})


@lru_cache(maxsize=256)
def _parse(spec: str) -> Spec:
    name, _, inline = (part.strip() for part in spec.partition(":"))
    if name not in STRATEGIES:
        raise UarcsError(f"Unknown strategy {name!r}; {_suggest(name, STRATEGIES)}")
    parameters = _parameters(STRATEGIES[name]).values()
    types = {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}
    options = {}
    for item in filter(None, inline.split(",")):
        option, _, value = (part.strip() for part in item.partition("="))
        if option not in types:
            raise UarcsError(f"{name} has no option {option!r}; {_suggest(option, types)}")
        try:
            options[option] = TypeAdapter(types[option]).validate_python(value)
        except ValidationError as error:
            raise UarcsError(f"In {name}:{option}={value}: {error.errors()[0]['msg']}.") from None
    return Spec(spec, name, STRATEGIES[name], options)


def _suggest(typed: str, known: Iterable[str]) -> str:
    if close := get_close_matches(typed.lower(), list(known), n=1):
        return f"did you mean {close[0]!r}?"
    return f"use one of {', '.join(known)}." if known else "it takes none."
