"""Run a program against a user's test file, by pytest, in the sandbox."""

from uarcs.core.errors import UarcsError
from uarcs.sandbox.limits import Limits
from uarcs.sandbox.pytest_file import PytestFile
from uarcs.sandbox.report import Outcome, Report
from uarcs.sandbox.runner import Run, run_guest


class PytestRunner:
    """Rehearses the file with no program, and raises `UarcsError` if no program could pass it."""

    def __init__(self, file: PytestFile, limits: Limits) -> None:
        self._file, self._limits = file, limits
        rehearsal = self._run("rehearsal", "")
        if fault := self._fault(rehearsal):
            raise UarcsError(f"{file.name} cannot check a program. {' '.join(fault.split())}.")
        self._expected = len(rehearsal.verdicts)

    def run(self, program: str) -> Report:
        """A test that the file skips, or expects to fail, has no outcome."""
        run = self._run("pytest_harness", program)
        if run.ending != "finished":
            return run.report(max(self._expected, len(run.verdicts) + 1))
        if not run.verdicts:
            return Report((Outcome(False, "No test ran."),), "finished", ("<no test>",))
        return run.report(len(run.verdicts))

    def _run(self, harness: str, program: str) -> Run:
        file = self._file
        tests = (file.source, file.statements, file.imports_program)
        return run_guest(harness, program, tests, self._limits, seeded=True, with_pytest=True)

    def _fault(self, rehearsal: Run) -> str | None:
        kind, message, _ = rehearsal.records[-1]
        if kind == "refused":
            return f"{message}; correct it, using only the standard library, pytest and this one file"
        if rehearsal.ending == "processes":
            return (
                "It starts a process or a thread, which the sandbox forbids; use --verifier command:COMMAND"
            )
        collected = {message for kind, message, _ in rehearsal.records if kind == "collected"}
        if collected and (missed := [name for name in self._file.test_names if name not in collected]):
            return (
                f"pytest does not collect {missed[0]}; put tests at the top level, or in a class that is "
                "named Test... and has no __init__"
            )
        may_hold_tests = self._file.test_names or "assert" in self._file.source
        if not rehearsal.verdicts and (rehearsal.ending == "finished" or not may_hold_tests):
            return "It holds no tests that run; add top-level asserts or functions named test_NAME"
        return None
