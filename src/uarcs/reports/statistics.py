"""Confidence intervals for accuracy and other per-question means."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_RESAMPLES = 10_000
_RESAMPLES_AT_ONCE = 500
_SHARED_RESAMPLES = 1000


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


def resampled_means(values: ArrayLike) -> NDArray[np.float64]:
    """Bootstrap means over the first axis. Calls with as many questions are paired."""
    columns = np.asarray(values, np.float64)
    centre = columns.mean(0)
    return np.asarray(_resamples(len(columns)) @ (columns - centre).astype(np.float32) + centre)


def mean_interval(shares: ArrayLike) -> Interval:
    """Of an accuracy. Wilson's where each question is right or wrong, since it allows for luck at 0 and 1."""
    sample = _per_question(shares)
    if np.isin(sample, (0, 1)).all():
        return wilson_interval(int(sample.sum()), len(sample))
    return percentiles(resampled_means(sample))


def percentiles(resampled: ArrayLike) -> Interval:
    return Interval(*map(float, np.quantile(np.asarray(resampled), [0.025, 0.975], method="nearest")))


@lru_cache(maxsize=4)
def _resamples(count: int) -> NDArray[np.float32]:
    rng, weights = np.random.default_rng(0), np.empty((_SHARED_RESAMPLES, count), np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(count, size=count), minlength=count) / count
    return weights
