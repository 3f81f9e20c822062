"""The options of one search. Python, the commands, the server and the reference all follow from `Options`.

`uarcs --help` reads this module, so whatever is slow to import waits for the first check.
"""

from annotationlib import Format
from collections.abc import Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, cast, get_type_hints

from uarcs.api.declaration import Option, declared
from uarcs.core.errors import UarcsError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from uarcs.answers import Kind
    from uarcs.search.running import Strategy

SOLUTIONS_IN_DEFAULT_BUDGET = 16

_ONE_SEARCH = ("solve", "serve")
"""An evaluation takes a list of each such option, or has no use for it."""


class Options(TypedDict, total=False):
    """None is the same as leaving an option out."""

    strategy: Annotated[
        str | Strategy | None,
        Option(
            "auto, uarcs, greedy, vote, adaptive-vote, best-of-n, weighted-vote, beam, lookahead, dvts, "
            "particles, revise, think, compute-optimal or cascade. Options go inline, as in vote:n=8.",
            "SPEC",
            default="auto",
            commands=_ONE_SEARCH,
            client=True,
        ),
    ]
    budget: Annotated[
        int | None,
        Option(
            f"Hard cap on all generated tokens. Default: {SOLUTIONS_IN_DEFAULT_BUDGET} x --max-tokens.",
            "TOKENS",
            bounds={"ge": 1},
            commands=_ONE_SEARCH,
            client=True,
        ),
    ]
    mean_budget: Annotated[
        int | None,
        Option(
            "Target average over questions. Needs a profile.",
            "TOKENS",
            bounds={"ge": 1, "le": 1_000_000},
            commands=_ONE_SEARCH,
        ),
    ]
    deadline: Annotated[
        float | None,
        Option(
            "Then the best answer so far is returned. Loading is not counted.",
            "SECONDS",
            bounds={"gt": 0},
            commands=_ONE_SEARCH,
            client=True,
        ),
    ]
    max_cost: Annotated[
        float | None,
        Option(
            "Hard cap for one question. Needs --price.",
            "MONEY",
            bounds={"gt": 0},
            commands=("solve", "eval", "serve"),
            client=True,
        ),
    ]
    seed: Annotated[int | None, Option("Another seed draws other samples.", "N", default=0, client=True)]
    temperature: Annotated[
        float | None,
        Option("For sampling.", "T", default=0.7, bounds={"ge": 0, "le": 10}, scoped=True, client=True),
    ]
    top_p: Annotated[
        float | None,
        Option(
            "Sample among the likeliest tokens that hold this share.",
            "P",
            default=1,
            bounds={"gt": 0, "le": 1},
            scoped=True,
            client=True,
            sent=True,
        ),
    ]
    thinking: Annotated[
        Literal["auto", "on", "off"] | None,
        Option(
            "A thinking model's switch. auto leaves it to the model.",
            "auto|on|off",
            default="auto",
            scoped=True,
        ),
    ]
    max_tokens: Annotated[
        int | None,
        Option("Where one solution is cut off.", "TOKENS", bounds={"ge": 1}, scoped=True, client=True),
    ]
    kind: Annotated[
        Kind | None,
        Option("Of answer: math, choice, code, json or text. Default: detected.", "NAME", client=True),
    ]
    instruction: Annotated[str | None, Option("Put after the question.", "TEXT", scoped=True)]
    force_answer: Annotated[
        bool | None, Option("Force an answer from a solution that was cut off.", default=True, commands=())
    ]
    extras: Annotated[
        dict[str, Any] | None, Option("Further OpenAI request fields for every sample.", commands=())
    ]
    trace: Annotated[
        bool | None,
        Option(
            "Cut whole samples into steps even where only the trace shows them.", default=True, commands=()
        ),
    ]
    states: Annotated[
        bool | None,
        Option("Keep each step's pooled hidden states in `Node.states`.", default=False, commands=()),
    ]
    logprobs: Annotated[
        bool | None,
        Option("Ask a server for logprobs even where no strategy needs them.", default=False, commands=()),
    ]


OPTIONS = declared(Options)
DEFAULTS = {name: option.default for name, option in OPTIONS.items()}
SCOPED_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.scoped)


def resolved(options: Mapping[str, Any]) -> dict[str, Any]:
    """Every option, with its default where none was given. One that depends on the question stays None."""
    return DEFAULTS | {name: value for name, value in options.items() if value is not None}


def scoped(options: Mapping[str, Any]) -> dict[str, Any]:
    """The resolved values of the options that a profile fixes."""
    return {name: value for name, value in resolved(options).items() if name in SCOPED_OPTIONS}


def checked(options: Mapping[str, Any], known: Collection[str] = OPTIONS) -> Options:
    """The options that are not None, converted to their types. A bad one is refused by name."""
    from pydantic import ValidationError

    valid = {}
    for name, value in options.items():
        if value is None:
            continue
        if name not in known:
            raise UarcsError(f"Unknown option {name!r}; use {', '.join(known)}.")
        try:
            valid[name] = _validators()[name].validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise UarcsError(f"Bad {name} {first['input']!r}: {first['msg']}.") from None
    return cast(Options, valid)


@cache
def _validators() -> dict[str, TypeAdapter[Any]]:
    from pydantic import ConfigDict, Field, TypeAdapter

    from uarcs.answers import Kind
    from uarcs.search.running import Strategy

    hints = get_type_hints(Options, localns={"Kind": Kind, "Strategy": Strategy}, format=Format.FORWARDREF)
    bounded: dict[str, Any] = {name: Annotated[hints[name], Field(**OPTIONS[name].bounds)] for name in hints}
    return {name: TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False)) for name, hint in bounded.items()}
