"""Symbolic comparison under a time limit.

sympy cannot be interrupted off the main thread, or at all inside a huge power, so it runs in a child
process. That is a plain subprocess: `multiprocessing` would import the caller's script a second time.
"""

import atexit
import cmath
import contextlib
import json
import os
import subprocess
import sys
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError

TIME_LIMIT_SECONDS = 3.0
_MAX_ANSWER_CHARS = 2000
_NEAR = 1e-4
"""Looser than math-verify, which rounds to six places."""


class SymbolicComparer:
    """A worker process that starts on first use, and again after a comparison that ran out of time."""

    def __init__(self, time_limit: float = TIME_LIMIT_SECONDS) -> None:
        self._time_limit = time_limit
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def equivalent(self, a: str, b: str) -> bool:
        """Whether two LaTeX answers were shown to be equal within the time limit."""
        return bool(self._work("equal", a, b))

    def values(self, answer: str) -> list[complex]:
        """The numbers in an answer, with each variable given a fixed value. Empty where that says nothing."""
        return [complex(*parts) for parts in self._work("values", answer) or ()]

    def _work(self, job: str, *answers: str) -> Any:
        with self._lock:
            result = None
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                result = self._ask([job, self._time_limit, *answers])
            finally:
                # After an interrupt, the pending result would be taken for the next job's.
                if result is None:
                    self.close()
            return result

    def close(self) -> None:
        """End the worker, if there is one."""
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError), process:
                process.kill()

    def disown(self) -> None:
        """In a forked child, leave the inherited worker to the parent."""
        self._lock = threading.Lock()
        self._process = None

    def _start(self) -> None:
        self.close()
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("symbolic_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
        if not self._ask([str(entry) for entry in sys.path]):
            raise UarcsError("math-verify failed to load; run `pip install --force-reinstall math-verify`.")

    def _ask(self, message: object) -> Any:
        """The worker's result, or None if it ended without one."""
        process = self._process
        if process is None or process.stdin is None or process.stdout is None:
            return None
        try:
            process.stdin.write(json.dumps(message).encode() + b"\n")
        except OSError:
            return None
        reply = process.stdout.readline()
        return json.loads(reply) if reply.endswith(b"\n") else None


_shared = SymbolicComparer()
atexit.register(_shared.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.disown)


def equivalent(a: str, b: str) -> bool:
    """Whether two LaTeX answers are equal, in either order. Running out of time counts as unequal."""
    if max(len(a), len(b)) > _MAX_ANSWER_CHARS:
        return False
    # Algebra on every pair of many answers would take minutes. Each is evaluated once, which settles most.
    first, second = _values(a), _values(b)
    if first and second and not (_all_among(first, second) and _all_among(second, first)):
        return False
    return _cached(*sorted((a, b)))


def _all_among(values: list[complex], others: list[complex]) -> bool:
    return all(any(cmath.isclose(x, y, rel_tol=_NEAR, abs_tol=_NEAR) for y in others) for x in values)


@lru_cache(maxsize=65536)
def _values(answer: str) -> list[complex]:
    return _shared.values(answer)


@lru_cache(maxsize=65536)
def _cached(a: str, b: str) -> bool:
    return _shared.equivalent(a, b)
