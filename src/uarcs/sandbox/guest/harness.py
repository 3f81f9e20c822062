"""The sandbox's one process: limit itself, load the program, run the tests."""

import marshal
import os
import resource
import sys
from types import CodeType, ModuleType

from .probe import PROBE_NAME, PROGRAM_FILE, PROGRAM_MODULE, Probe, explain
from .records import format_record

_OPEN_FILES = 64
_SPARE_BYTES = 2**20


def main() -> None:
    job_fd, records_fd = int(sys.argv.pop(1)), int(sys.argv.pop(1))
    with open(job_fd, "rb") as job:
        token, program, tests, seeded, seconds, memory_bytes = marshal.loads(job.read())

    def record(kind: str, message: str = "", behaviour: str = "") -> None:
        os.write(records_fd, format_record(token, kind, message, behaviour))

    if seeded:
        import random

        random.seed(0)
    spare = bytes(_SPARE_BYTES)  # Freed to make room for reporting that memory ran out.
    record("started")
    try:
        _restrict(seconds, memory_bytes)
        namespace = _load(program)
        for test in tests:
            failure, behaviour = _run(test, namespace)
            record("failed" if failure else "passed", failure, behaviour)
        record("finished")
    except MemoryError:
        del spare
        record("memory")
    except SystemExit:
        record("exited")
    except BaseException as error:
        record("error", f"The program raised {explain(error)}", type(error).__name__)
    # No exit handler or finaliser of the program's gets to run.
    os._exit(0)


def _restrict(seconds: float, memory_bytes: int) -> None:
    for kind, wanted in (
        (resource.RLIMIT_CPU, int(seconds) + 2),  # In case the caller is suspended and cannot keep time.
        (resource.RLIMIT_CORE, 1),  # Unlike 0, this also stops dumps that are piped to a crash reporter.
        (resource.RLIMIT_NOFILE, _OPEN_FILES),
        (resource.RLIMIT_AS, memory_bytes),
    ):
        ceiling = resource.getrlimit(kind)[1]
        limit = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (limit, limit))


def _load(program: str) -> dict[str, object]:
    module = sys.modules[PROGRAM_MODULE] = ModuleType(PROGRAM_MODULE)
    namespace = vars(module)
    namespace.update(exit=sys.exit, quit=sys.exit)  # Normally added by `site`, which is not loaded.
    exec(compile(program, PROGRAM_FILE, "exec"), namespace)
    # The program's main block was skipped; a test's must run.
    namespace["__name__"] = "__main__"
    return namespace


def _run(test: CodeType, namespace: dict[str, object]) -> tuple[str, str]:
    probe = namespace[PROBE_NAME] = Probe()
    try:
        exec(test, namespace)
    except MemoryError, SystemExit:
        raise
    except BaseException as error:
        return probe.failure(error), probe.behaviour(error)
    return probe.failure(None), probe.behaviour(None)
