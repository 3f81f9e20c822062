"""The bar under which `auto` abandons a sample."""

import numpy as np

from uarcs.fitting.controller import Scores
from uarcs.samples.rollouts import Rollouts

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
