"""Read Python without running it."""

import ast
import threading
import warnings

# catch_warnings swaps global state, so two threads must not be inside it at once.
_PARSING = threading.Lock()


def parse(source: str) -> ast.Module | None:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except ValueError, TypeError:
        return False
    return True
