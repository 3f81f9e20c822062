"""Fit the controller to held-out scores: alpha, each signal's error curve, and each action's gain."""

from collections.abc import Mapping
from statistics import fmean
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.isotonic import IsotonicRegression

from uarcs.core.node import Node
from uarcs.profiles.policy import FittedPolicy, Mixture, Reading, Signal, SignalFit
from uarcs.reports.scoring import auroc
from uarcs.samples.rollouts import Rollouts
from uarcs.search.verifier import Score

Scores = Mapping[Node, Score]


def readings(nodes: list[Node], scores: Scores) -> Reading:
    return Reading(*np.array([Reading.of(node, scores) for node in nodes]).T)


def fit_policy(questions: list[Rollouts], scores: Scores, labels: dict[Node, float]) -> FittedPolicy:
    steps, errors = readings(list(labels), scores), 1 - np.array(list(labels.values()))
    entropy, variance = (
        (float(each.mean()), float(each.std()) or 1.0) for each in (steps.entropy, steps.variance)
    )
    mixtures = [Mixture(alpha=tenths / 10, entropy=entropy, variance=variance) for tenths in range(11)]
    mixture = max(mixtures, key=lambda each: auroc(each.uncertainty(steps, "proposal"), errors))

    branched = [found for found in questions if found.rivals]
    rivals = readings([step for found in branched for step, _ in found.rivals], scores)
    doubted_below = float(np.median(rivals.value))
    verify, branch = (gains.ravel() for gains in action_gains(branched, scores, doubted_below))
    signals: dict[Signal, SignalFit] = {}
    for signal in get_args(Signal):
        curve = IsotonicRegression().fit(mixture.uncertainty(steps, signal), errors)
        fit = SignalFit(uncertainties=curve.X_thresholds_.tolist(), error_rates=curve.y_thresholds_.tolist())
        risk = fit.risk(mixture.uncertainty(rivals, signal))
        gains = {
            "verify_gain": _slope(risk * (rivals.value < doubted_below), verify),
            "branch_gain": _slope(risk, branch),
        }
        signals[signal] = fit.model_copy(update=gains)

    lengths = rivals.tokens.reshape(len(branched), -1)
    others = (lengths.sum(1, keepdims=True) - lengths) / (lengths.shape[1] - 1)
    slope = _slope((lengths - lengths.mean()).ravel(), others.ravel())
    leaves = [solution.node for found in questions for solution in found.samples]
    return FittedPolicy(
        mixture=mixture,
        signals=signals,
        default_signal=max(signals, key=lambda signal: auroc(mixture.uncertainty(steps, signal), errors)),
        doubted_below=doubted_below,
        rewrite_tokens=((1 - slope) * lengths.mean(), slope),
        steps_per_solution=fmean(len(leaf.steps) for leaf in leaves),
        tokens_per_solution=fmean(leaf.position for leaf in leaves),
    )


def action_gains(
    questions: list[Rollouts], scores: Scores, doubted_below: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How the outcome changes under `verify` and under `branch`, by question and rival.

    The rivals are drawn alike, so each in turn stands for the step that was written first.
    """
    values = np.array([[scores[step].value for step, _ in found.rivals] for found in questions])
    right = np.array([[found.right[leaf] for _, leaf in found.rivals] for found in questions], float)
    change_if_better = (right[:, None, :] - right[:, :, None]) * (values[:, None, :] > values[:, :, None])
    verify = change_if_better.sum(2) / (values.shape[1] - 1) * (values < doubted_below)
    return verify, np.take_along_axis(right, values.argmax(1)[:, None], 1) - right


def _slope(inputs: NDArray[np.float64], outputs: NDArray[np.float64]) -> float:
    """The slope of the least-squares line through the origin."""
    return float(inputs @ outputs) / max(float(inputs @ inputs), 1e-12)
