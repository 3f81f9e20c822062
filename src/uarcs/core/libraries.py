"""Libraries that only some features need."""

import sys
from importlib.util import find_spec

from uarcs.core.errors import UarcsError

_NOT_BUILT_FOR_PYTHON_3_15 = ("onnxruntime", "ray")


def require(feature: str, *modules: str, extra: str = "", otherwise: str = "") -> None:
    """Say in one line what is missing and how to get it. `extra` is the package's extra that has it."""
    if missing := next((module for module in modules if not find_spec(module)), None):
        fix = f'run pip install ".{f"[{extra}]" if extra else ""}" in the clone'
        if missing in _NOT_BUILT_FOR_PYTHON_3_15 and sys.version_info >= (3, 15):
            fix = "it has no build for Python 3.15, so use Python 3.14"
        raise UarcsError(f"{feature} needs {missing}; {fix}{otherwise and f', or {otherwise}'}.")
