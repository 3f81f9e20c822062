"""What several commands share: the flags of the declared options, and a few arguments."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Exit, Option

from uarcs.api.declaration import Option as Flag
from uarcs.api.declaration import taken_by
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
COLUMNS = dict.fromkeys(("question_column", "answer_column"), Flag("Default: detected.", "NAME"))
Grader = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="Marks solutions: python:FILE.py:FUNCTION, command:COMMAND or judge:RUBRIC_FILE."
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def takes(name: str, **further: Flag) -> Callable[[Command], Command]:
    """Gives a command flags for the options declared for `name`, and the `further` ones of its own.

    Those that the user gives reach its `**options`, ready for the Python API. A parameter that the command
    names itself replaces the declared option.
    """
    flags = further | taken_by(name, SET_UP | OPTIONS)

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def run(**given: Any) -> None:
            if given.get("prices"):
                given["prices"] = _prices(given["prices"])
            command(**{key: value for key, value in given.items() if key in own or value is not None})

        named = [each for each in own.values() if each.kind is not each.VAR_KEYWORD]
        added = [_parameter(key, flag) for key, flag in flags.items() if key not in own]
        run.__signature__ = inspect.Signature(named + added)  # type: ignore[attr-defined]
        return run

    return decorate


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise Exit(130) from None


def _parameter(keyword: str, option: Flag) -> inspect.Parameter:
    # The default is only shown. Passing it would override the value that a profile fixes.
    default = "" if option.default is None else f" Default: {option.default}."
    flag = Option(*filter(None, [option.flag]), metavar=option.metavar, help=option.help + default)
    annotation: Any = Annotated[option.plain_type | None, flag]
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
