"""What says whether a solution is right, where an answer key alone cannot. No search ever sees it."""

import asyncio
import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

from uarcs.answers import AnswerFormat
from uarcs.api.solver import Solver
from uarcs.core.defaults import NO_PROFILE
from uarcs.core.errors import UarcsError
from uarcs.datasets.problems import Problem
from uarcs.verifiers.command import Command
from uarcs.verifiers.judge import Judge, quoted
from uarcs.verifiers.specs import find_function, read_text, subject_and_options

Grader = Callable[[Problem, str], bool]
"""Given a problem and a solution's text, whether it is right. It may block."""

_FORMS = "python:FILE.py:FUNCTION, command:COMMAND or judge:RUBRIC_FILE[,model=NAME][,pass=7]"
_PASS_MARK = "7"


def parse_grader(given: str | Grader, solver: Solver) -> Grader:
    """A judge's model is opened, and recorded, beside the solver's."""
    if not isinstance(given, str):
        return _function(given)
    kind, _, rest = given.partition(":")
    subject, options = subject_and_options(rest)
    match kind:
        case "python" if ":" in rest:
            return _function(find_function(rest))
        case "command" if rest.strip():
            return _command(Command(rest))
        case "judge" if subject and options.keys() <= {"model", "pass"}:
            if (mark := options.get("pass", _PASS_MARK)).isdecimal() and 1 <= int(mark) <= 10:
                return JudgeGrader(Judge(read_text(subject)), int(mark), solver, options.get("model"))
    raise UarcsError(f"Unknown grader {given!r}; use {_FORMS}.")


def _function(function: Callable[..., Any]) -> Grader:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        raise UarcsError("A grader takes two arguments: the problem, and the solution's text.") from None

    def grade(problem: Problem, text: str) -> bool:
        verdict = function(problem, text)
        verdict = asyncio.run(verdict) if inspect.iscoroutine(verdict) else verdict
        if isinstance(verdict, Real) and verdict not in (0, 1):
            raise UarcsError(f"The grader returned {verdict}; return True or False.")
        return bool(verdict)

    return grade


def _command(command: Command) -> Grader:
    def grade(problem: Problem, text: str) -> bool:
        answers = AnswerFormat.for_question(problem.question, problem.kind)
        candidate = answers.extract(text) if answers.kind in ("code", "json") else text
        shown = json.dumps({"question": problem.question, "answer": problem.answer})
        return asyncio.run(command.run(candidate, shown)).passed

    return grade


class JudgeGrader:
    def __init__(self, judge: Judge, pass_mark: int, solver: Solver, model: str | None) -> None:
        self.tokens: list[int] = []
        """Each call read and generated this many tokens."""
        self._judge, self._pass_mark = judge, pass_mark
        self._solver = Solver(solver.other_model(model) if model else solver.load(), profile=NO_PROFILE)

    def __call__(self, problem: Problem, text: str) -> bool:
        reference = f"\nA right answer, for reference: {quoted(problem.answer)}" if problem.answer else ""
        judge = replace(self._judge, rubric=self._judge.rubric.strip() + reference)
        # Whether a served model thinks shows only in its replies.
        info = self._solver.load().info
        thinks = info.thinks or "remote" in info.capabilities
        reply = self._solver.solve(
            judge.prompt(problem.question, [text]),
            strategy="greedy",
            kind="text",
            max_tokens=None if thinks else judge.generated_tokens,
        )
        self.tokens.append(reply.usage.prompt_tokens + reply.usage.generated_tokens)
        return judge.verdict(reply.text) >= self._pass_mark
