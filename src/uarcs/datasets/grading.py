"""Mark an answer against a problem's key."""

from collections.abc import Sequence

from uarcs.answers import AnswerFormat
from uarcs.core.errors import UarcsError
from uarcs.datasets.problems import Problem
from uarcs.sandbox import require_sandbox, run_tests


def is_correct(problem: Problem, answer: str | None) -> bool:
    """Whether an extracted answer matches the key. No answer is a wrong answer."""
    key = key_of(problem)
    if answer is None:
        return False
    if problem.task:
        return run_tests(f"{problem.task.preamble}\n{answer}", problem.task.tests).passed
    return AnswerFormat.for_question(problem.question, problem.kind).equivalent(key, answer)


def quick_verdict(problem: Problem, answer: str) -> bool | None:
    """The verdict, or None where it takes algebra or the sandbox, which block."""
    if problem.task:
        return None
    return AnswerFormat.for_question(problem.question, problem.kind).compare_quickly(key_of(problem), answer)


def key_of(problem: Problem) -> str:
    if problem.answer is None:
        raise UarcsError(
            f"Problem {problem.id} has no answer to grade by; add one, name the answer column with "
            "--answer-column, or give a --grader."
        )
    return problem.answer


def require_keys(problems: Sequence[Problem]) -> None:
    """Refuse what could not be graded, before anything is spent."""
    for problem in problems:
        key_of(problem)
    if any(problem.task for problem in problems):
        require_sandbox()
