"""The bar under which `auto` abandons a sample, and the rollouts as it would then have seen them."""

from dataclasses import replace

import numpy as np

from uarcs.fitting.controller import Scores
from uarcs.fitting.votes import scored_samples
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import Solution

_RIGHT_SAMPLES_LOST = 0.05
"""On the default model's training questions, shares from 0.03 to 0.08 do about equally well."""
_HIGHEST_BAR = 0.2
"""Where nearly all is right, the lowest values are high ones, and such samples are well worth finishing."""


def fit_bar(questions: list[Rollouts], scores: Scores) -> float:
    lowest = [
        min((scores[step].value for step in each.node.steps[:-1]), default=1.0)
        for found in questions
        for each in found.samples
        if found.right[each.node]
    ]
    bar = float(np.quantile(lowest or [0.0], _RIGHT_SAMPLES_LOST, method="lower"))
    return round(min(bar, _HIGHEST_BAR), 3)


def abandoning(found: Rollouts, scores: Scores, below: float) -> Rollouts:
    samples, wholes = [], {}
    for whole in scored_samples(found, scores):
        if last := next((step for step in whole.node.steps[:-1] if scores[step].value < below), None):
            wholes[last] = whole
        samples.append(Solution(last, None, scores[last].value) if last else whole)
    return replace(found, samples=samples, abandoned=wholes)
