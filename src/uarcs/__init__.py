"""The most accuracy from a language model for a given compute budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uarcs.api.blocking import Interrupted
    from uarcs.api.solver import Solver, solve
    from uarcs.core.errors import UarcsError
    from uarcs.core.node import Node
    from uarcs.datasets.problems import Problem
    from uarcs.evaluation.evaluate import dry_run, evaluate
    from uarcs.fitting.fit import fit
    from uarcs.profiles.profile import Profile
    from uarcs.reports.advice import advise
    from uarcs.search.context import Context
    from uarcs.search.result import Result
    from uarcs.search.trace import Trace
    from uarcs.verifiers.command import Command
    from uarcs.verifiers.judge import Judge
    from uarcs.verifiers.reward_model import RewardModel
    from uarcs.verifiers.unit_tests import UnitTests

__all__ = [
    "Command",
    "Context",
    "Interrupted",
    "Judge",
    "Node",
    "Problem",
    "Profile",
    "Result",
    "RewardModel",
    "Solver",
    "Trace",
    "UarcsError",
    "UnitTests",
    "advise",
    "dry_run",
    "evaluate",
    "fit",
    "solve",
]

# Imported on first use, so that `uarcs --help` is quick.
_MODULES = {
    "Context": "search.context",
    "Interrupted": "api.blocking",
    "Node": "core.node",
    "Profile": "profiles.profile",
    "Result": "search.result",
    "Solver": "api.solver",
    "Trace": "search.trace",
    "UarcsError": "core.errors",
    "Command": "verifiers.command",
    "Judge": "verifiers.judge",
    "RewardModel": "verifiers.reward_model",
    "UnitTests": "verifiers.unit_tests",
    "Problem": "datasets.problems",
    "advise": "reports.advice",
    "dry_run": "evaluation.evaluate",
    "evaluate": "evaluation.evaluate",
    "fit": "fitting.fit",
    "solve": "api.solver",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'uarcs' has no attribute {name!r}")
    return getattr(import_module(f"uarcs.{_MODULES[name]}"), name)
