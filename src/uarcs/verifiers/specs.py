"""Turn what is given to `--verifier` into a verifier."""

import pkgutil
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError
from uarcs.search.verifier import Verifier
from uarcs.verifiers.command import Command
from uarcs.verifiers.function import Function
from uarcs.verifiers.judge import Judge
from uarcs.verifiers.reward_model import RewardModel
from uarcs.verifiers.unit_tests import UnitTests

GivenVerifier = str | Verifier | Callable[[str, str], Any]

_FORMS = (
    "ensemble, tests, tests:FILE, command:COMMAND, python:FILE.py:FUNCTION, "
    "judge:RUBRIC_FILE[,model=NAME][,mode=choose] or reward:NAME[,format=FORMAT]"
)


def parse_verifier(given: GivenVerifier) -> Verifier | None:
    """None stands for the profile's ensemble."""
    if not isinstance(given, str):
        return given if isinstance(given, Verifier) else Function(given)
    kind, _, rest = given.partition(":")
    subject, options = subject_and_options(rest)
    match kind:
        case "ensemble" if not rest:
            return None
        case "tests":
            return UnitTests(Path(rest) if rest else ())
        case "command" if rest.strip():
            return Command(rest)
        case "python" if ":" in rest:
            return Function(find_function(rest))
        case "judge" if subject and options.keys() <= {"model", "mode"}:
            return Judge(read_text(subject), **options)
        case "reward" if subject and options.keys() <= {"format"}:
            return RewardModel(subject, **options)
    raise UarcsError(f"Unknown verifier {given!r}; use {_FORMS}.")


def subject_and_options(text: str) -> tuple[str, dict[str, Any]]:
    subject, *pairs = text.split(",")
    return subject, {
        name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)
    }


def read_text(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UarcsError(f"Cannot read {file} ({type(error).__name__}); give a UTF-8 file.") from None


def find_function(address: str) -> Callable[..., Any]:
    place, _, name = address.rpartition(":")
    try:
        function: Callable[..., Any] = (
            runpy.run_path(place)[name] if place.endswith(".py") else pkgutil.resolve_name(address)
        )
    except (OSError, KeyError, ImportError, AttributeError, ValueError) as error:
        raise UarcsError(f"Cannot find the function {address} ({error}); correct its name.") from error
    return function
