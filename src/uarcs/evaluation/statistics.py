"""Confidence intervals for accuracy and other per-question means."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_RESAMPLES = 10_000
_RESAMPLES_AT_ONCE = 500


class Interval(NamedTuple):
    low: float
    high: float


def wilson_interval(successes: int, n: int, confidence: float = 0.95) -> Interval:
    """The Wilson score interval of a proportion."""
    low, high = stats.binomtest(successes, n).proportion_ci(confidence, method="wilson")
    return Interval(float(low), float(high))


def bootstrap_interval(values: ArrayLike, confidence: float = 0.95, seed: int = 0) -> Interval:
    """The percentile bootstrap interval of a mean, given one value per question."""
    sample = _per_question(values)
    if np.ptp(sample) == 0:
        return Interval(float(sample[0]), float(sample[0]))
    low, high = stats.bootstrap(
        (sample,),
        np.mean,
        n_resamples=_RESAMPLES,
        batch=_RESAMPLES_AT_ONCE,
        confidence_level=confidence,
        method="percentile",
        random_state=np.random.default_rng(seed),
    ).confidence_interval
    return Interval(float(low), float(high))


def paired_interval(a: ArrayLike, b: ArrayLike, confidence: float = 0.95, seed: int = 0) -> Interval:
    """The bootstrap interval of mean(a) - mean(b), where both list the same questions in the same order."""
    first, second = _per_question(a), _per_question(b)
    if len(first) != len(second):
        raise ValueError(f"a paired interval needs equal lengths, not {len(first)} and {len(second)}")
    return bootstrap_interval(first - second, confidence, seed)


def _per_question(values: ArrayLike) -> NDArray[np.float64]:
    sample = np.asarray(values, dtype=np.float64)
    if sample.ndim != 1 or sample.size == 0 or not np.isfinite(sample).all():
        raise ValueError("an interval needs one finite value per question, and at least one question")
    return sample
