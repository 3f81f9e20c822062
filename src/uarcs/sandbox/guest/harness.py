"""The sandbox's one process: limit itself, load the program, run the tests."""

import marshal
import os
import resource
import sys
import time
from types import CodeType, ModuleType

from .probe import PROBE_NAME, PROGRAM_FILE, PROGRAM_MODULE, Probe, explain
from .records import format_record

TYPE_CHECKING = False  # Importing `typing` would slow every run.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

_OPEN_FILES = 64
_SPARE_BYTES = 2**20


class Job:
    """What the caller sent, and the way to answer it."""

    def __init__(self) -> None:
        job_fd, self._records_fd = int(sys.argv.pop(1)), int(sys.argv.pop(1))
        with open(job_fd, "rb") as job:
            self._token, self.program, self.tests, self._seeded, self._limits = marshal.loads(job.read())

    def record(self, kind: str, message: str = "", behaviour: str = "") -> None:
        os.write(self._records_fd, format_record(self._token, kind, message, behaviour))

    def end(self, kind: str, message: str = "", behaviour: str = "") -> NoReturn:
        self.record(kind, message, behaviour)
        # No exit handler or finaliser of the program's gets to run.
        os._exit(0)

    def run(self, work: Callable[[], None]) -> NoReturn:
        """Starts the clock, sets the limits, and records how the work ended."""
        if self._seeded:
            import random

            random.seed(0)
        self._spare = bytes(_SPARE_BYTES)  # Freed to make room for reporting that memory ran out.
        self.record("started")
        try:
            _restrict(*self._limits)
            work()
        except BaseException as error:
            self.abort(error)
        self.end("finished")

    def abort(self, error: BaseException) -> NoReturn:
        del self._spare
        if isinstance(error, MemoryError | SystemExit):
            self.end("memory" if isinstance(error, MemoryError) else "exited")
        self.end("error", f"The program raised {explain(error)}", type(error).__name__)

    def load_program(self) -> ModuleType:
        module = sys.modules[PROGRAM_MODULE] = ModuleType(PROGRAM_MODULE)
        # `exit` and `quit` are normally added by `site`, which is not loaded.
        vars(module).update(__file__=PROGRAM_FILE, exit=sys.exit, quit=sys.exit)
        exec(compile(self.program, PROGRAM_FILE, "exec", dont_inherit=True), vars(module))
        return module


def main() -> None:
    job = Job()

    def run_tests() -> None:
        namespace = vars(job.load_program())
        # The program's main block was skipped; a test's must run.
        namespace["__name__"] = "__main__"
        for test in job.tests:
            failure, behaviour = _run(test, namespace)
            job.record("failed" if failure else "passed", failure, behaviour)

    job.run(run_tests)


def _restrict(seconds: float, memory_bytes: int) -> None:
    for kind, wanted in (
        # In case the caller is suspended and cannot keep time.
        (resource.RLIMIT_CPU, int(time.process_time() + seconds) + 2),
        (resource.RLIMIT_CORE, 1),  # Unlike 0, this also stops dumps that are piped to a crash reporter.
        (resource.RLIMIT_NOFILE, _OPEN_FILES),
        (resource.RLIMIT_AS, memory_bytes),
    ):
        ceiling = resource.getrlimit(kind)[1]
        limit = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (limit, limit))


def _run(test: CodeType, namespace: dict[str, object]) -> tuple[str, str]:
    probe = namespace[PROBE_NAME] = Probe()
    try:
        exec(test, namespace)
    except MemoryError, SystemExit:
        raise
    except BaseException as error:
        return probe.failure(error), probe.behaviour(error)
    return probe.failure(None), probe.behaviour(None)
