"""Turn a spec such as `vote:n=8` into a strategy."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from difflib import get_close_matches
from functools import partial

from pydantic import TypeAdapter, ValidationError

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.core.search import Strategy
from uarcs.strategies.adaptive_vote import adaptive_vote
from uarcs.strategies.auto import auto
from uarcs.strategies.greedy import greedy
from uarcs.strategies.uarcs import uarcs
from uarcs.strategies.vote import vote

STRATEGIES: dict[str, Callable[..., Awaitable[Node | None]]] = {
    "auto": auto,
    "uarcs": uarcs,
    "greedy": greedy,
    "vote": vote,
    "adaptive-vote": adaptive_vote,
}


def parse_strategy(spec: str) -> Strategy:
    name, _, inline = (part.strip() for part in spec.partition(":"))
    if name not in STRATEGIES:
        raise UarcsError(f"Unknown strategy {name!r}; {_suggest(name, STRATEGIES)}")
    _, *parameters = inspect.signature(STRATEGIES[name]).parameters.values()
    types = {parameter.name: parameter.annotation for parameter in parameters}
    options = {}
    for item in filter(None, inline.split(",")):
        option, _, value = (part.strip() for part in item.partition("="))
        if option not in types:
            raise UarcsError(f"{name} has no option {option!r}; {_suggest(option, types)}")
        try:
            options[option] = TypeAdapter(types[option]).validate_python(value)
        except ValidationError as error:
            raise UarcsError(f"In {name}:{option}={value}: {error.errors()[0]['msg']}.") from None
    return partial(STRATEGIES[name], **options)


def _suggest(typed: str, known: Iterable[str]) -> str:
    if close := get_close_matches(typed.lower(), list(known), n=1):
        return f"did you mean {close[0]!r}?"
    return f"use one of {', '.join(known)}." if known else "it takes none."
