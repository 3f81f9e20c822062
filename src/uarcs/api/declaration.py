"""What is declared about an option, for Python, the commands, the server and the reference to read."""

from annotationlib import Format, get_annotations
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

COMMANDS = ("solve", "fit", "eval", "serve")
"""The commands that run a model."""


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    default: Any = None
    bounds: Mapping[str, Any] = field(default_factory=dict)
    """They have the names that pydantic gives them: ge, gt and le."""
    commands: tuple[str, ...] = COMMANDS
    """An option that no command takes is for Python only."""
    scoped: bool = False
    """A profile holds only for the value that it was fitted with, which becomes the default."""
    client: bool = False
    """A request to `uarcs serve` may set it."""
    sent: bool = False
    """It goes to the model with every call, as a request field of the same name."""
    flag: str | None = None
    """It is needed only where the flag is not the name with dashes."""
    plain_type: Any = str
    """The type that a flag or a request gives. `declared` fills it in for numbers and switches."""


def declared(model: type) -> dict[str, Option]:
    """Reads the fields of `model`, whose types need not have been imported."""
    options = {}
    for name, annotation in get_annotations(model, format=Format.FORWARDREF).items():
        hint, option = get_args(annotation)
        plain = next((each for each in (bool, int, float) if hint == each | None), option.plain_type)
        options[name] = replace(option, plain_type=plain)
    return options


def taken_by(command: str, options: Mapping[str, Option]) -> dict[str, Option]:
    return {name: option for name, option in options.items() if command in option.commands}
