"""Unit tests, run in the sandbox, as a verifier of programs."""

import asyncio
import textwrap
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from uarcs import sandbox
from uarcs.answers.excerpts import both_ends
from uarcs.core.backend import Backend
from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.sandbox.cores import CORES
from uarcs.sandbox.instrument import compile_test
from uarcs.sandbox.pytest_file import PytestFile, needs_pytest
from uarcs.sandbox.pytest_runner import PytestRunner
from uarcs.search.verifier import Score, SearchView, Verifier

_FAILURES_SHOWN = 10
# In an event loop's own pool, programs that wait for a core would hold up other work, and the deadline.
_WAITING_ROOM = ThreadPoolExecutor(CORES, "uarcs-tests")


@dataclass
class UnitTests(Verifier):
    """`tests` is a pytest file's path, or sources. Without it, those that the question shows are used.

    Keep the grading tests out of here.
    """

    tests: Sequence[str] | Path = ()
    limits: sandbox.Limits = field(default_factory=sandbox.Limits)
    otherwise: Sequence[str] = ()
    """For a question that shows no tests, which is refused without these."""
    exact = True

    def __post_init__(self) -> None:
        self._file, self._given = None, list[str]()
        if isinstance(self.tests, Path):
            self._file = PytestFile.read(self.tests)
            return
        self._given = [self.tests] if isinstance(self.tests, str) else list(self.tests)
        for test in self._given:
            compile_test(test)
        if any(map(needs_pytest, self._given)):
            self._file = PytestFile.of("\n".join(map(textwrap.dedent, self._given)), "The test source")

    def load(self, open_model: Callable[[Any], Backend]) -> None:
        sandbox.require_sandbox()
        _ = self._pytest

    def check(self, context: SearchView) -> None:
        if context.settings.kind != "code":
            raise UarcsError("Unit tests check programs; ask for one, or pass --kind code.")
        if not (self._file or self._tests(context)):
            raise UarcsError(
                "The question shows no asserts or examples; add some, or use --verifier tests:FILE."
            )

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        return [await self._score(context, context.pool.answer_of(node)) for node in nodes]

    @cached_property
    def _pytest(self) -> PytestRunner | None:
        return PytestRunner(self._file, self.limits) if self._file else None

    def _tests(self, context: SearchView) -> Sequence[str]:
        return self._given or sandbox.visible_tests(both_ends(context.settings.question)) or self.otherwise

    async def _score(self, context: SearchView, program: str | None) -> Score:
        if program is None:
            return Score(0.0, feedback="The reply holds no complete program.")
        if self._pytest:
            run, only_loads = partial(self._pytest.run, program), False
        else:
            tests = self._tests(context)
            run, only_loads = partial(sandbox.run_tests, program, tests, self.limits), tests is self.otherwise
        report = await asyncio.wrap_future(_WAITING_ROOM.submit(run))
        failures = [outcome.message for outcome in report.outcomes if not outcome.passed]
        return Score(
            1 - len(failures) / len(report.outcomes),
            passed=report.passed,
            feedback="\n".join(list(dict.fromkeys(failures))[:_FAILURES_SHOWN]),
            # Programs that crash, hang or were never called agree on nothing.
            behaviour=repr(report.behaviour) if report.ending == "finished" and not only_loads else None,
        )
