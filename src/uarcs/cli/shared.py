"""What several commands share: the flags of the declared options, and a few arguments."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Exit, Option

from uarcs.api import declaration
from uarcs.api.options import OPTIONS
from uarcs.api.set_up import SET_UP
from uarcs.core.errors import UarcsError

Command = Callable[..., None]

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A JSONL, JSON, CSV or Parquet file, or "
        "gsm8k, math500, humaneval, mbpp, arc-challenge or bbh-logic.",
    ),
]
Column = Annotated[str | None, Option(metavar="NAME", help="Default: detected.")]
Grader = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="Marks solutions: python:FILE.py:FUNCTION, command:COMMAND or judge:RUBRIC_FILE."
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def with_flags(name: str, command: Command) -> Command:
    """Adds a flag for each option that is declared for the command, unless it has a parameter of that name.

    The flags that the user gives reach the command's `**options`, ready for the Python API.
    """
    own = inspect.signature(command).parameters
    flags = {
        keyword: _flag(keyword, option)
        for keyword, option in (SET_UP | OPTIONS).items()
        if name in option.commands and keyword not in own
    }

    @wraps(command)
    def run(**given: Any) -> None:
        if given.get("prices"):
            given["prices"] = _prices(given["prices"])
        command(**{keyword: value for keyword, value in given.items() if keyword in own or value is not None})

    named = [each for each in own.values() if each.kind is not each.VAR_KEYWORD]
    run.__signature__ = inspect.Signature([*named, *flags.values()])  # type: ignore[attr-defined]
    return run


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise Exit(130) from None


def _flag(keyword: str, option: declaration.Option) -> inspect.Parameter:
    # The default is only shown. Passing it would override the value that a profile fixes.
    default = "" if option.default is None else f" Default: {option.default}."
    flag = Option(*filter(None, [option.flag]), metavar=option.metavar, help=option.help + default)
    annotation = Annotated[option.plain_type | None, flag]
    return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _prices(given: list[str]) -> dict[str, tuple[float, float]]:
    by_model = {}
    for item in given:
        model, _, pair = item.rpartition("=")
        prompt, _, generated = pair.partition("/")
        try:
            by_model[model] = float(prompt), float(generated)
        except ValueError:
            raise UarcsError(
                f"Cannot read --price {item}; write it as 0.15/0.60 or MODEL=0.15/0.60."
            ) from None
    return by_model
