"""Figures worked out from an evaluation's rows."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from uarcs.reports.results import Column, Evaluation, Question, Row
from uarcs.reports.statistics import Interval, percentiles, resampled_means

DIFFICULTIES = ("0-20%", "20-40%", "40-60%", "60-80%", "80-100%")
"""Bins of the share of a question's samples that are right."""


class Match(NamedTuple):
    """What a family spends to be as accurate as the baseline. Infinite where it never is."""

    compute: float
    saving: float
    interval: Interval
    at_cheapest: bool
    """Its cheapest row was already enough, so it might do with less."""


class Pace(NamedTuple):
    """Seconds for each token that must wait for the one before, and for each token in all."""

    serial: float
    each: float
    alone: bool
    n: int

    def seconds(self, row: Row, slots: int | None = None) -> Column:
        tokens = row["once_generated_tokens"]
        serial = np.maximum(row["once_serial_tokens"], tokens / (slots or np.inf))
        return self.serial * serial + self.each * tokens


def sizes_up_to(depth: int) -> list[int]:
    """The powers of two, and `depth` itself."""
    return sorted({depth, *(2**power for power in range(depth.bit_length()))})


def families(rows: Sequence[Row]) -> dict[str, list[Row]]:
    first = {row.family: number for number, row in reversed(list(enumerate(rows)))}
    ordered = sorted(rows, key=lambda row: (first[row.family], row["generated_tokens"].mean()))
    return {family: list(own) for family, own in groupby(ordered, lambda row: row.family)}


def baseline(rows: Sequence[Row]) -> Row:
    """The dearest plain vote, or else the dearest row."""
    return max(rows, key=lambda row: (row.family == "vote", row["generated_tokens"].mean()))


def compute_to_match(rows: Sequence[Row], target: Row, measure: str = "generated_tokens") -> Match:
    """Accuracy is taken as linear in log compute between rows. The interval is of the saving."""
    table = np.column_stack([row[name] for name in ("right", measure) for row in (*rows, target)])
    means = np.vstack([table.mean(0), resampled_means(table)])
    accuracy, compute = np.split(means, 2, axis=1)
    order = np.argsort(compute[0, :-1])
    curve, logs = accuracy[:, order], np.log(np.maximum(compute[:, order], 1e-9))
    reached = curve >= accuracy[:, -1:] - 1e-6
    above = reached.argmax(1)[:, None]
    (low, high), (cheap, dear) = (
        [np.take_along_axis(each, index, 1)[:, 0] for index in (np.maximum(above - 1, 0), above)]
        for each in (curve, logs)
    )
    share = np.clip((accuracy[:, -1] - low) / np.maximum(high - low, 1e-12), 0, 1)
    needed = np.where(reached.any(1), np.exp(cheap + share * (dear - cheap)), np.inf)
    saving = compute[:, -1] / needed
    return Match(float(needed[0]), float(saving[0]), percentiles(saving[1:]), bool(reached[0, 0]))


def gain_over(right: Column, other: Column) -> tuple[float, Interval]:
    difference = right - other
    return float(difference.mean()), percentiles(resampled_means(difference))


def pass_at(questions: Sequence[Question]) -> list[tuple[int, float]]:
    """For each N, the chance that some sample of N is right: no way of choosing among them does better."""
    sampled = [each.right for each in questions if each.right]
    if not sampled:
        return []
    drawn, right = np.array(list(map(len, sampled))), np.array(list(map(sum, sampled)))
    depth = int(drawn.min())
    all_wrong = np.cumprod([np.maximum(drawn - right - n, 0) / (drawn - n) for n in range(depth)], axis=0)
    return [(size, float(1 - all_wrong[size - 1].mean())) for size in sizes_up_to(depth)]


def difficulty_bins(questions: Sequence[Question]) -> np.typing.NDArray[np.int64]:
    """An index into `DIFFICULTIES`, or -1 for a question with no samples."""
    count = len(DIFFICULTIES)
    return np.array(
        [min(count * sum(q.right) // len(q.right), count - 1) if q.right else -1 for q in questions]
    )


def frontier(evaluation: Evaluation) -> list[tuple[float, float]]:
    """Tokens and accuracy with each difficulty's best row, chosen on the other half of the questions."""
    bins = difficulty_bins(evaluation.questions)
    if bins.max() < 0 or len(bins) < 2:
        return []
    right, tokens = (
        np.array([row[name] for row in evaluation.rows]) for name in ("right", "generated_tokens")
    )
    halves, points = np.arange(len(bins)) % 2, set()
    for price in np.geomspace(1e-4, 10, 24) / max(tokens.mean(), 1e-9):
        merit, chosen = right - price * tokens, np.zeros(len(bins), int)
        for level in np.unique(bins):
            for half in (0, 1):
                teachers = (bins == level) & (halves != half)
                teachers = teachers if teachers.any() else halves != half
                chosen[(bins == level) & (halves == half)] = merit[:, teachers].mean(1).argmax()
        points.add(tuple(float(each[chosen, np.arange(len(bins))].mean()) for each in (tokens, right)))
    return sorted((cost, accuracy) for cost, accuracy in points)


def pace(evaluation: Evaluation) -> Pace | None:
    """Fitted to the searches that ran live: to those that ran alone, if any did."""
    timings = [each for row in evaluation.rows for each in row.timings if each.generated_tokens]
    timings = [each for each in timings if each.alone] or timings
    if not timings:
        return None
    tokens = np.array([(each.serial_tokens, each.generated_tokens) for each in timings], float)
    serial, each = nnls(tokens, [timing.seconds for timing in timings])[0]
    return Pace(float(serial), float(each), timings[0].alone, len(timings))
