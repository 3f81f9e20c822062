"""Replay strategies over the default model's recording, and compare the rows that result."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import uarcs
from benchmarks.shared.recorded import RECORDING, problems_of
from uarcs.reports import analysis
from uarcs.reports.analysis import sizes_up_to
from uarcs.reports.results import Evaluation, Row
from uarcs.reports.statistics import Interval

PRICES = (0.0006, 0.0004, 0.00025, 0.00015, 0.00004)
WHOLE = ("vote", "weighted-vote", "best-of-n")


class Study(NamedTuple):
    set: str
    questions: int
    depth: int
    strategies: list[str]
    mean_budgets: tuple[int, ...] = ()
    verifier: str | None = None
    figure: Path | None = None


def fixed(depth: int) -> list[str]:
    sizes = sorted({3, *sizes_up_to(depth)} - {1})
    return ["vote:n=1", *(f"{family}:n={size}" for family in WHOLE for size in sizes)]


def run(study: Study, data: Path, **options) -> Evaluation:
    return uarcs.evaluate(
        problems_of(data, study.set)[: study.questions],
        strategies=study.strategies,
        mean_budgets=study.mean_budgets,
        depth=study.depth,
        verifier=study.verifier,
        recording=RECORDING,
        force_answer=False,
        **options,
    )


def row_of(name: str, outcomes: list, orders: int = 1) -> Row:
    """From whether each question was right in each order, and its tokens."""
    right, tokens = np.reshape(outcomes, (-1, orders, 2)).mean(1).T
    columns = {"right": right.tolist(), "generated_tokens": tokens.tolist()}
    return Row(strategy=name, budget=None, mean_budget=None, orders=orders, columns=columns)


def gain_at_equal_tokens(rows: list[Row], curve: list[Row]) -> tuple[float, Interval]:
    """Averaged over `rows`. The curve, cheapest first, is read in log tokens."""
    spent, logs = (np.log([row["generated_tokens"].mean() for row in own]) for own in (rows, curve))
    shares = [np.interp(spent, logs, corner).mean() for corner in np.eye(len(curve))]
    theirs = np.array(shares) @ [row["right"] for row in curve]
    return analysis.gain_over(np.mean([row["right"] for row in rows], 0), theirs)


def in_points(gain: float, interval: Interval) -> str:
    low, high = interval
    return f"{100 * gain:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
