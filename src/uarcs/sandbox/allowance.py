"""A time limit that does not run while a program waits for a core."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from uarcs.sandbox.cores import CORES

_LOOKS = 50
_LONGEST_INTERVAL = 0.25
# In /proc/PID/stat, counted from the state: user and system time, and those of reaped children.
_CPU_TIMES = slice(11, 15)


class Allowance:
    """Charges a process and its descendants for computing and for sleeping, from now on.

    Call `is_spent` every `interval` seconds. On a system without /proc, this is the wall clock.
    """

    def __init__(self, pid: int, seconds: float) -> None:
        self.interval = min(seconds / _LOOKS, _LONGEST_INTERVAL)
        self._pid, self._seconds = pid, seconds
        self._began = self._looked = time.monotonic()
        self._cpu, _ = _activity(pid)
        self._charged = 0.0

    def is_spent(self) -> bool:
        now = time.monotonic()
        if now - self._looked >= self.interval:
            cpu, runnable = _activity(self._pid)
            # Threads that an idle machine would run side by side are charged once.
            self._charged += max(cpu - self._cpu, 0) / min(runnable or 1, CORES)
            if not runnable:
                self._charged += now - self._looked
            self._cpu, self._looked = cpu, now
        return min(self._charged, now - self._began) > self._seconds


def _activity(root: int) -> tuple[float, int]:
    """The CPU seconds used so far, and how many threads have or want a core."""
    ticks = runnable = 0
    pending = [str(root)]
    while pending:
        process = Path("/proc", pending.pop())
        with suppress(OSError):
            ticks += sum(map(int, _status(process)[_CPU_TIMES]))
        for state, children in _threads(process):
            runnable += state == b"R"
            pending += children
    return ticks / os.sysconf("SC_CLK_TCK"), runnable


def _threads(process: Path) -> Iterator[tuple[bytes, list[str]]]:
    for thread in process.glob("task/*"):
        # It may end at any moment.
        with suppress(OSError):
            yield _status(thread)[0], (thread / "children").read_text().split()


def _status(folder: Path) -> list[bytes]:
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
