"""Unit tests, run in the sandbox, as a verifier of programs."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from uarcs import sandbox
from uarcs.core.backend import Backend
from uarcs.core.context import Context
from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.core.verifier import Score, Verifier


@dataclass
class UnitTests(Verifier):
    """Without `tests`, those that the question itself shows are used. Keep the grading tests out of here."""

    tests: Sequence[str] = ()
    limits: sandbox.Limits = field(default_factory=sandbox.Limits)
    otherwise: Sequence[str] = ()
    """For a question that shows no tests, which is refused without these."""
    exact = True

    def load(self, open_model: Callable[[Any], Backend]) -> None:
        sandbox.require_sandbox()

    def check(self, context: Context) -> None:
        if context.settings.kind != "code":
            raise UarcsError("Unit tests check programs; ask for one, or pass --kind code.")
        if not self._tests(context):
            raise UarcsError(
                "The question shows no asserts or examples; add some, or use --verifier tests:FILE."
            )

    async def score(self, context: Context, nodes: Sequence[Node]) -> list[Score]:
        return [await self._run(context.pool.answer_of(node), self._tests(context)) for node in nodes]

    def _tests(self, context: Context) -> Sequence[str]:
        given = [self.tests] if isinstance(self.tests, str) else self.tests
        return given or sandbox.visible_tests(context.settings.question) or self.otherwise

    async def _run(self, program: str | None, tests: Sequence[str]) -> Score:
        if program is None:
            return Score(0.0, feedback="The reply holds no complete program.")
        report = await asyncio.to_thread(sandbox.run_tests, program, tests, self.limits)
        failures = [outcome.message for outcome in report.outcomes if not outcome.passed]
        return Score(
            1 - len(failures) / len(tests),
            passed=report.passed,
            feedback="\n".join(dict.fromkeys(failures)),
            # Programs that crash, hang or were never called agree on nothing.
            behaviour=repr(report.behaviour)
            if report.ending == "finished" and tests is not self.otherwise
            else None,
        )
