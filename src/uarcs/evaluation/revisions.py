"""What revising does to answers."""

from collections.abc import Sequence
from typing import NamedTuple

from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import Problem
from uarcs.search.result import Result


class Flips(NamedTuple):
    right_revised: int
    spoiled: int
    wrong_revised: int
    mended: int


def revision_flips(problems: Sequence[Problem], results: Sequence[Result]) -> Flips:
    """How many right answers a revision spoiled, and how many wrong ones it mended."""
    changes = []
    for problem, result in zip(problems, results, strict=True):
        right = [is_correct(problem, candidate.answer) for candidate in result.candidates]
        changes += [
            (right[each.revises], now)
            for each, now in zip(result.candidates, right, strict=True)
            if each.revises is not None
        ]
    return count_flips(changes)


def count_flips(changes: list[tuple[bool, bool]]) -> Flips:
    """Count the flips, given whether each answer was right before its revision and after."""
    right_revised = sum(before for before, _ in changes)
    return Flips(
        right_revised,
        changes.count((True, False)),
        len(changes) - right_revised,
        changes.count((False, True)),
    )
