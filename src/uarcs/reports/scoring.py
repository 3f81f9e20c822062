"""How well a score ranks right above wrong, and how well a probability is calibrated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

_BINS = 10
_SIMULATIONS = 200


class CalibrationMetrics(NamedTuple):
    error: float
    """The expected calibration error over ten bins of equal size."""
    perfect_error: float
    """What a perfectly calibrated predictor with these probabilities would score by chance."""
    brier: float
    n: int


def auroc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a right item outscores a wrong one; NaN without both. Labels may be shares."""
    right = np.asarray(labels, float)
    _, level = np.unique(scores, return_inverse=True)
    rights, wrongs = np.bincount(level, right), np.bincount(level, 1 - right)
    pairs = rights.sum() * wrongs.sum()
    return float(rights @ (wrongs.cumsum() - wrongs / 2) / pairs) if pairs else float("nan")


def auroc_within(scores: Sequence[ArrayLike], labels: Sequence[ArrayLike]) -> list[float]:
    """One figure for each question that has both right and wrong solutions."""
    each = (auroc(own, marks) for own, marks in zip(scores, labels, strict=True) if np.size(marks))
    return [value for value in each if not np.isnan(value)]


def calibration(probabilities: ArrayLike, outcomes: ArrayLike) -> CalibrationMetrics:
    said, seen = np.asarray(probabilities, float), np.asarray(outcomes, float)
    bins = (stats.rankdata(said, "min") - 1).astype(int) * _BINS // len(said)

    def error(observed: ArrayLike) -> float:
        return float(np.abs(np.bincount(bins, said - np.asarray(observed))).sum() / len(said))

    rng = np.random.default_rng(0)
    perfect = np.mean([error(rng.random(len(said)) < said) for _ in range(_SIMULATIONS)])
    return CalibrationMetrics(error(seen), float(perfect), float(np.mean((said - seen) ** 2)), len(said))
