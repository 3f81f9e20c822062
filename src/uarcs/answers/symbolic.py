"""Symbolic comparison under a time limit.

sympy cannot be interrupted off the main thread, or at all inside a huge power, so it runs in a child
process. That is a plain subprocess: `multiprocessing` would import the caller's script a second time.
"""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from functools import lru_cache
from pathlib import Path

from uarcs.core.errors import UarcsError

TIME_LIMIT_SECONDS = 3.0
_MAX_ANSWER_CHARS = 2000


class SymbolicComparer:
    """A worker process that starts on first use, and again after a comparison that ran out of time."""

    def __init__(self, time_limit: float = TIME_LIMIT_SECONDS) -> None:
        self._time_limit = time_limit
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def equivalent(self, a: str, b: str) -> bool:
        """Whether two LaTeX answers were shown to be equal within the time limit."""
        with self._lock:
            verdict = None
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                verdict = self._ask([a, b, self._time_limit])
            finally:
                # After an interrupt, the pending verdict would be taken for the next pair's.
                if verdict is None:
                    self.close()
            return bool(verdict)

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

    def _ask(self, message: object) -> bool | None:
        """The worker's verdict, or None if it ended without one."""
        process = self._process
        if process is None or process.stdin is None or process.stdout is None:
            return None
        try:
            process.stdin.write(json.dumps(message).encode() + b"\n")
        except OSError:
            return None
        reply = process.stdout.read(1)
        return reply == b"1" if reply else None


_shared = SymbolicComparer()
atexit.register(_shared.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.disown)


def equivalent(a: str, b: str) -> bool:
    """Whether two LaTeX answers are equal, in either order. Running out of time counts as unequal."""
    return max(len(a), len(b)) <= _MAX_ANSWER_CHARS and _cached(*sorted((a, b)))


@lru_cache(maxsize=65536)
def _cached(a: str, b: str) -> bool:
    return _shared.equivalent(a, b)
