"""Run a program and its tests in the sandbox, and read the result."""

import marshal
import secrets
import signal
from collections.abc import Sequence
from functools import cache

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
    find_bubblewrap()
    token = secrets.token_hex(16)
    seeded = any("random" in source for source in (program, *tests))
    compiled = [compile_test(test) for test in tests]
    job = marshal.dumps((token, program, compiled, seeded, limits.seconds, int(limits.memory_bytes)))
    transcript = run_harness(job, limits)
    records = read_records(token, bytes(transcript.records))
    if not records:
        raise UarcsError(_diagnose(transcript))
    return _report(records, transcript, len(tests))


@cache
def require_sandbox() -> None:
    """Raises `UarcsError` where no sandbox works. Only a success is remembered."""
    report = run_tests("", ["assert True"])
    if not report.passed:
        raise UarcsError(f"The sandbox cannot run this Python; try another. {report.outcomes[0].message}")


def _report(records: list[tuple[str, str, str]], transcript: Transcript, count: int) -> Report:
    verdicts = [record for record in records if record[0] in ("passed", "failed")][:count]
    outcomes = [Outcome(kind == "passed", message) for kind, message, _ in verdicts]
    behaviour = [returned for _, _, returned in verdicts]
    last_kind, last_message, last_behaviour = records[-1]
    ending = _ending(last_kind, transcript)
    if ending != "finished":
        unfinished = count - len(verdicts)
        failed_to_load = last_kind == ending == "error"
        outcomes += [Outcome(False, last_message if failed_to_load else _EXPLANATIONS[ending])] * unfinished
        behaviour += [last_behaviour if failed_to_load else f"<{ending}>"] * unfinished
    return Report(tuple(outcomes), ending, tuple(behaviour))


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
