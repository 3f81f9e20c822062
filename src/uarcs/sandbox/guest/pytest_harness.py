"""Have pytest run a user's test file against the program, and record each verdict."""

import builtins
import inspect
import sys
import unittest
from collections.abc import Generator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

import pytest

from .file_probe import TEST_MODULE, FileProbe
from .harness import Job
from .probe import PROBE_NAME, PROGRAM_FILE, TEST_FILE, program_line

_OPTIONS = f"""
    {TEST_FILE} -qq --tb=no --capture=no --assert=plain --noconftest --disable-plugin-autoload
    --basetemp=/tmp/pytest -p no:cacheprovider -p no:faulthandler
"""
_EXCUSES = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


class Plugin:
    def __init__(self) -> None:
        self.job = Job()
        self._source, self._statements, self._imports_program = self.job.tests
        self._module = ModuleType(TEST_MODULE)
        self._begin_test()

    def run(self) -> None:
        Path(TEST_FILE).write_text(self._source)
        Path(PROGRAM_FILE).write_text(self.job.program, errors="replace")
        pytest.main(_OPTIONS.split(), [self])

    def load_program(self) -> Mapping[str, Any]:
        return vars(self.job.load_program())

    def notice(self, error: BaseException) -> None:
        """Sees every exception that fails or skips something."""
        if isinstance(error, MemoryError) or (isinstance(error, SystemExit) and program_line(error)):
            self.job.abort(error)

    def pytest_collection(self, session: pytest.Session) -> None:
        """pytest is ready, so the program's time starts here."""

        def run_tests() -> None:
            self._program = self.load_program()
            self._run_module()
            session.perform_collect()
            session.config.hook.pytest_runtestloop(session=session)

        self.job.run(run_tests)

    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module:
        collector: pytest.Module = pytest.Module.from_parent(parent, path=module_path)
        collector.obj = self._module
        return collector

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[pytest.Item] | None:
        """The program's own tests, or its function `test_prime`, are none of the file's."""
        return [] if self._program.get(name) is obj else None

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.stop(call.excinfo.value)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # pytest's long account of a failure is never shown, and would use up the program's time.
        vars(item)["repr_failure"] = lambda error: ""

    def pytest_runtest_logstart(self) -> None:
        self._begin_test()

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        """By itself pytest would not await a test, and would pass one that returns False."""
        test = pyfuncitem.obj
        if inspect.isasyncgenfunction(test):
            return

        def call(**fixtures: object) -> None:
            result = test(**fixtures)
            if inspect.iscoroutine(result):
                import asyncio

                result = asyncio.run(result)
            if result is False:
                pytest.fail("the test returned False")

        pyfuncitem.obj = call

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        raised = call.excinfo
        report = yield
        # For a unittest case, pytest fills this in while it makes the report.
        raised = raised or call.excinfo
        error = raised.value if raised else None
        if error is not None:
            self.notice(error)
        if report.failed or _excused_by_program(error):
            self._errors.append(error or AssertionError(report.longreprtext))
        self._ran |= call.when == "call" and report.passed and not hasattr(report, "wasxfail")
        return report

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self._ran or self._errors:
            self._record(f"{nodeid.partition('::')[2]}: ", next(iter(self._errors), None))

    def _run_module(self) -> None:
        """Statement by statement, so that each top-level check is a test, and a failed one stops no other."""
        # As fallbacks, the program's names need no import, and cannot be taken for tests or fixtures.
        scopes = (self._program, vars(builtins))
        names = _Fallbacks(*reversed(scopes)) if self._imports_program else _Fallbacks(*scopes)
        vars(self._module).update(__file__=TEST_FILE, __builtins__=names)
        sys.modules[TEST_MODULE] = self._module
        # The file's main block runs for its asserts, but must not start a second runner.
        vars(pytest)["main"] = vars(unittest)["main"] = lambda *args, **kwargs: sys.exit()
        for statement in self._statements:
            self._begin_test()
            error = self._execute(statement)
            if self._probe.checked and not isinstance(error, _EXCUSES):
                self._record("", error)
            elif error is not None:
                self.stop(error)

    def _execute(self, statement: CodeType) -> BaseException | None:
        try:
            exec(statement, vars(self._module))
        except BaseException as error:
            self.notice(error)
            return None if isinstance(error, SystemExit) and not error.code else error
        return None

    def _begin_test(self) -> None:
        self._probe = vars(self._module)[PROBE_NAME] = FileProbe(self._source)
        self._errors: list[BaseException] = []
        self._ran = False

    def _record(self, title: str, error: BaseException | None) -> None:
        failure, behaviour = self._probe.failure(error), self._probe.behaviour(error)
        if failure:
            # The probe does not see calls that a helper makes, so the verdict is part of the behaviour.
            self.job.record("failed", title + failure, f"{behaviour} (failed)")
        else:
            self.job.record("passed", "", behaviour)

    def stop(self, error: BaseException) -> NoReturn:
        """The file failed outside any test."""
        self.notice(error)
        self.job.end("error", self._probe.failure(error), type(error).__name__)


class _Fallbacks(dict[str, Any]):
    """Stands in for a module's built-in names, and looks each up when it is used."""

    def __init__(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> None:
        super().__init__({name: value for name, value in vars(builtins).items() if name.startswith("__")})
        self._first, self._second = first, second

    def __missing__(self, name: str) -> Any:
        return self._first[name] if name in self._first else self._second[name]


def _excused_by_program(error: BaseException | None) -> bool:
    """Only the file may skip a test."""
    if not isinstance(error, _EXCUSES):
        return False
    return any(each is not None and program_line(each) for each in (error, error.__context__))


def main() -> None:
    Plugin().run()
