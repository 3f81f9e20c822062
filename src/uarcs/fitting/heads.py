"""Train an ensemble of linear heads, and one for each fold of questions, for held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd

from uarcs.profiles.profile import Floats
from uarcs.verifiers.features import SCALARS

FOLDS = 5
_MOST_COMPONENTS = 768
_MOST_ROWS_FOR_COMPONENTS = 4000
_ROWS_AT_ONCE = 2048
_PENALTIES = (0.3, 0.6, 1.2, 3.0, 10.0, 30.0, 100.0)
_BETWEEN_QUESTIONS = (1.0, 0.4)
"""How much of a question's mean is left in. Less of it trains heads to rank solutions of one question."""
_SCALAR_WEIGHT = 0.15
"""The length of each number from decoding, where a whole row of encoder features has length 1."""


@dataclass(frozen=True)
class Heads:
    final: Floats
    by_fold: list[Floats]
    """Each was trained without the questions whose number, modulo `FOLDS`, is its index."""


def fit_logistic(
    terms: ArrayLike, labels: ArrayLike, weights: ArrayLike = 1.0, strength: float = 10.0
) -> NDArray[Any]:
    """The coefficients, then the intercept. Labels may be shares."""
    rows, shares = np.asarray(terms, float), np.asarray(labels, float)
    # A faint vote for each outcome keeps the fit finite where every label is the same.
    both = np.concatenate([shares * weights, (1 - shares) * weights]) + 1e-2 / len(rows)
    model = LogisticRegression(alpha=1 / strength, max_iter=1000).fit(
        np.vstack([rows, rows]), np.repeat([1, 0], len(rows)), both
    )
    return np.append(model.coef_[0], model.intercept_)


def train_heads(
    rows: NDArray[np.float16],
    labels: Floats,
    questions: NDArray[np.int64],
    count: int,
    emphasis: Sequence[float],
) -> Heads:
    """`emphasis` is the weight of each of the encoder's blocks."""
    rng = np.random.default_rng(0)
    centre, projection = _principal_components(rows, emphasis, rng)
    parts = np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE))
    reduced = np.concatenate([(part - centre) @ projection for part in parts])
    folds = questions % FOLDS
    between, penalty = _best_settings(reduced, labels, questions)
    inputs, targets = _less_question_means(reduced, questions, between), _centred(labels, questions, between)

    def ensemble(included: NDArray[np.bool_]) -> Floats:
        """Each head sees its own resample of the questions. Together they see each equally often, so their
        mean loses little to the resampling."""
        distinct, index = np.unique(questions[included], return_inverse=True)
        dealt = rng.permutation(np.tile(np.arange(len(distinct)), count)).reshape(count, -1)
        resamples = [np.bincount(hand, minlength=len(distinct)) for hand in dealt]
        return np.array(
            [_ridge(inputs[included], targets[included], draws[index], [penalty])[0] for draws in resamples]
        )

    by_fold = [ensemble(folds != fold) for fold in range(FOLDS)]
    held_out = np.zeros(len(rows))
    for fold, heads in enumerate(by_fold):
        held_out[folds == fold] = reduced[folds == fold] @ heads.mean(0)
    slope, intercept = fit_logistic(held_out[:, None], labels, strength=1e3)
    if slope < 0:
        slope, intercept = fit_logistic(np.zeros((len(rows), 1)), labels)

    def on_raw_features(heads: Floats) -> Floats:
        weights = slope * heads @ projection.T
        return np.column_stack([weights, intercept - weights @ centre]).astype(np.float32)

    return Heads(on_raw_features(ensemble(folds >= 0)), [on_raw_features(heads) for heads in by_fold])


def _principal_components(
    rows: NDArray[np.float16], emphasis: Sequence[float], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A strong ridge penalty discards the small components anyway, and without them a fit takes seconds."""
    sample = rows[rng.permutation(len(rows))[:_MOST_ROWS_FOR_COMPONENTS]].astype(np.float32)
    centre, spread = sample.mean(0), sample.std(0)
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4)
    scales = np.sqrt(np.divide(emphasis, np.mean(emphasis)), dtype=np.float32)
    inverse[:-SCALARS] *= np.repeat(scales, (len(inverse) - SCALARS) // len(scales))
    standard = ((sample - centre) * inverse)[:, :-SCALARS]
    rank = min(_MOST_COMPONENTS, *standard.shape)
    components = randomized_svd(standard, rank, n_iter=1, random_state=0)[2]
    projection = np.zeros((rows.shape[1], rank + SCALARS), np.float32)
    projection[:-SCALARS, :rank] = components.T / np.sqrt(standard.shape[1])
    projection[-SCALARS:, rank:] = _SCALAR_WEIGHT * np.eye(SCALARS)
    return centre, projection * inverse[:, None]


def _best_settings(reduced: Floats, labels: Floats, questions: NDArray[np.int64]) -> tuple[float, float]:
    """By cross-validation. Ranking within a question decides a vote, so it counts double."""
    merits: list[float] = []
    for between in _BETWEEN_QUESTIONS:
        inputs, targets = (
            _less_question_means(reduced, questions, between),
            _centred(labels, questions, between),
        )
        predictions = np.zeros((len(labels), len(_PENALTIES)), np.float32)
        for fold in range(FOLDS):
            held = questions % FOLDS == fold
            weights = _ridge(inputs[~held], targets[~held], np.ones((~held).sum()), list(_PENALTIES))
            predictions[held] = reduced[held] @ weights.T
        merit = np.zeros(len(_PENALTIES))
        for kept, importance in ((1.0, 1), (0.0, 2)):
            said, seen = _centred(predictions, questions, kept), _centred(labels, questions, kept)
            merit += importance * seen @ said / (np.linalg.norm(seen) * np.linalg.norm(said, axis=0) + 1e-12)
        merits.extend(merit)
    return list(product(_BETWEEN_QUESTIONS, _PENALTIES))[int(np.argmax(merits))]


def _ridge(inputs: Floats, targets: Floats, draws: NDArray[Any], penalties: list[float]) -> Floats:
    weighted = inputs.T * draws.astype(np.float32)
    gram, moment = weighted @ inputs, weighted @ targets
    return np.array(
        [np.linalg.solve(gram + penalty * np.eye(len(gram)), moment) for penalty in penalties], np.float32
    )


def _centred(values: Floats, questions: NDArray[np.int64], kept: float) -> Floats:
    return _less_question_means(values - values.mean(0), questions, kept)


def _less_question_means(values: Floats, questions: NDArray[np.int64], kept: float) -> Floats:
    """The rows of one question are adjacent."""
    _, first, sizes = np.unique(questions, return_index=True, return_counts=True)
    means = (np.add.reduceat(values, first).T / sizes).T
    return np.asarray(values - (1 - kept) * np.repeat(means, sizes, axis=0), np.float32)
