"""Run a program and its tests in the sandbox, and read the result."""

import marshal
import secrets
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from uarcs.core.errors import UarcsError
from uarcs.sandbox.bubblewrap import find_bubblewrap
from uarcs.sandbox.guest.records import read_records
from uarcs.sandbox.instrument import compile_test
from uarcs.sandbox.limits import Limits
from uarcs.sandbox.process import Transcript, run_harness
from uarcs.sandbox.report import Ending, Outcome, Report

_DEFAULT_LIMITS = Limits()
_SIGNALLED = 128  # Bubblewrap exits with this plus the signal that killed the program.
_EXPLANATIONS: dict[Ending, str] = {
    "error": "The interpreter crashed.",
    "exited": "The program exited before the tests had finished.",
    "timeout": "The program ran out of time.",
    "memory": "The program ran out of memory.",
    "processes": "The program tried to start a process or a thread, which is not allowed.",
    "output": "The program printed too much.",
}


def run_tests(program: str, tests: Sequence[str], limits: Limits = _DEFAULT_LIMITS) -> Report:
    """Runs the program, then each test in turn in its namespace. Blocks; safe in several threads."""
    if isinstance(tests, str):
        raise UarcsError("The tests are one string; pass a list with one string per test.")
    seeded = any("random" in source for source in (program, *tests))
    compiled = [compile_test(test) for test in tests]
    return run_guest("harness", program, compiled, limits, seeded).report(len(tests))


@cache
def require_sandbox() -> None:
    """Raises `UarcsError` where no sandbox works. Only a success is remembered."""
    report = run_tests("", ["assert True"])
    if not report.passed:
        raise UarcsError(f"The sandbox cannot run this Python; try another. {report.outcomes[0].message}")


@dataclass(frozen=True)
class Run:
    records: list[tuple[str, str, str]]
    ending: Ending

    @property
    def verdicts(self) -> list[tuple[str, str, str]]:
        return [record for record in self.records if record[0] in ("passed", "failed")]

    def report(self, count: int) -> Report:
        """The report covers `count` tests. Those that the run did not finish fail."""
        verdicts, ending = self.verdicts[:count], self.ending
        outcomes = [Outcome(kind == "passed", message) for kind, message, _ in verdicts]
        behaviour = [returned for _, _, returned in verdicts]
        if ending != "finished":
            kind, message, returned = self.records[-1]
            if not kind == ending == "error":
                message, returned = _EXPLANATIONS[ending], f"<{ending}>"
            outcomes += [Outcome(False, message)] * (count - len(verdicts))
            behaviour += [returned] * (count - len(verdicts))
        return Report(tuple(outcomes), ending, tuple(behaviour))


def run_guest(
    harness: str, program: str, tests: Sequence[Any], limits: Limits, seeded: bool, with_pytest: bool = False
) -> Run:
    """`tests` is in whatever form the guest's module `harness` takes."""
    find_bubblewrap()
    token = secrets.token_hex(16)
    job = marshal.dumps((token, program, tuple(tests), seeded, (limits.seconds, int(limits.memory_bytes))))
    transcript = run_harness(harness, with_pytest, job, limits)
    records = read_records(token, bytes(transcript.records))
    if not records:
        raise UarcsError(_diagnose(transcript))
    return Run(records, _ending(records[-1][0], transcript))


def _ending(last_kind: str, transcript: Transcript) -> Ending:
    if transcript.exceeded:
        return transcript.exceeded
    reported: tuple[Ending, ...] = ("finished", "error", "exited", "memory")
    for ending in reported:
        if last_kind == ending:
            return ending
    if transcript.status == _SIGNALLED + signal.SIGSYS:
        return "processes"
    return "error" if transcript.status > _SIGNALLED else "exited"


def _diagnose(transcript: Transcript) -> str:
    lines = transcript.output.decode(errors="replace").strip().splitlines()
    reason = lines[-1] if lines else transcript.exceeded or f"status {transcript.status}"
    return (
        f"The sandbox did not start ({reason}); install bubblewrap 0.8 or later and allow it "
        "user namespaces, as docs/sandbox.md describes."
    )
