"""The most accuracy from a language model for a given compute budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uarcs.api.blocking import Interrupted
    from uarcs.api.solver import Solver, solve
    from uarcs.core.context import Context
    from uarcs.core.errors import UarcsError
    from uarcs.core.node import Node
    from uarcs.core.result import Result
    from uarcs.core.trace import Trace
    from uarcs.fitting.fit import fit
    from uarcs.profiles.profile import Profile

__all__ = [
    "Context",
    "Interrupted",
    "Node",
    "Profile",
    "Result",
    "Solver",
    "Trace",
    "UarcsError",
    "fit",
    "solve",
]

# Imported on first use, so that `uarcs --help` is quick.
_MODULES = {
    "Context": "core.context",
    "Interrupted": "api.blocking",
    "Node": "core.node",
    "Profile": "profiles.profile",
    "Result": "core.result",
    "Solver": "api.solver",
    "Trace": "core.trace",
    "UarcsError": "core.errors",
    "fit": "fitting.fit",
    "solve": "api.solver",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'uarcs' has no attribute {name!r}")
    return getattr(import_module(f"uarcs.{_MODULES[name]}"), name)
