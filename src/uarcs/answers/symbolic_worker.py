"""The process behind `symbolic`: reads jobs as JSON lines, and writes a line for each.

It ends when its input closes, as that does when the parent dies, or when a comparison runs out of time.
"""

import cmath
import contextlib
import faulthandler
import json
import logging
import os
import signal
import sys
import zlib
from functools import lru_cache
from typing import Any

_STARTUP_SECONDS = 120
_MEMORY_BYTES = 2 * 1024**3


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's stray print is not a result

    sys.path[:] = json.loads(sys.stdin.readline())
    # Loads the parser, so that the first real pair's time is its own.
    results.write(_run("equal", _STARTUP_SECONDS, r"\frac{x}{2} + \sqrt{4}", "2 + x/2"))
    _limit_memory()
    for line in sys.stdin:
        results.write(_run(*json.loads(line)))


def _run(job: str, seconds: float, *answers: str) -> bytes:
    _end_after(seconds)
    result = _equal(*answers) if job == "equal" else _values(*answers)
    _end_after(0)
    return json.dumps(result).encode() + b"\n"


def _end_after(seconds: float) -> None:
    """0 calls it off. Neither way needs the interpreter lock, so each ends a computation stuck in C."""
    if sys.platform != "win32":
        # Only time on a core counts, so a busy machine does not make equal answers unequal.
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


@lru_cache(maxsize=1024)
def _parsed(answer: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    return parse(f"${answer}$", [LatexExtractionConfig()], parsing_timeout=None)


def _equal(a: str, b: str) -> bool:
    from math_verify import verify

    x, y = _parsed(a), _parsed(b)
    return bool(verify(x, y, timeout_seconds=None) or verify(y, x, timeout_seconds=None))


def _values(answer: str) -> list[tuple[float, float]]:
    """None are given for what math-verify compares loosely: percentages, bare names and equations."""
    import sympy

    try:
        whole = _parsed(answer)[0]
        listed = isinstance(whole, sympy.Tuple | sympy.FiniteSet)
        parts = whole.args if listed else whole.args[:2] if isinstance(whole, sympy.Interval) else [whole]
        if whole.has(sympy.UnevaluatedExpr) or any(part.is_Symbol or part is sympy.E for part in parts):
            return []
        point = {name: 1 + zlib.crc32(str(name).lower().encode()) / 2**32 for name in whole.free_symbols}
        values = [complex(part.evalf(subs=point)) for part in parts]
    except Exception:
        # sympy refuses what has no value with errors of many kinds.
        return []
    return [] if any(map(cmath.isnan, values)) else [(each.real, each.imag) for each in values]


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


if __name__ == "__main__":
    main()
