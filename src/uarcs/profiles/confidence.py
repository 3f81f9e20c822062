"""From the solutions in hand to the probability that the chosen answer is right."""

from math import log
from statistics import fmean
from typing import Any

import numpy as np

from uarcs.search.pool import Solution

_SUREST = 1e-4


def logit(probability: float) -> float:
    probability = min(max(probability, _SUREST), 1 - _SUREST)
    return log(probability / (1 - probability))


def sigmoid(log_odds: Any) -> Any:
    return (1 + np.tanh(log_odds / 2)) / 2


def vote_terms(chosen: list[Solution], groups: list[list[Solution]], drawn: int) -> list[float]:
    """Each term levels off as samples are added, so a search a little deeper than the fit stays sensible."""
    rival_votes = max((len(group) for group in groups if group is not chosen), default=0)
    own = logit(fmean(solution.score or 0.0 for solution in chosen))
    everyone = logit(fmean(solution.score or 0.0 for group in groups for solution in group))
    return [
        own,
        everyone,
        len(chosen) / (drawn + 2),
        (len(chosen) - rival_votes) / (drawn + 2),
        1 / drawn,
        own / drawn,
    ]


def probability(weights: list[float], terms: list[float]) -> float:
    return float(sigmoid(np.dot(weights, [*terms, 1.0])))


def familiarity(topic: Any, centre: Any, topics: Any) -> float:
    """The cosine between a question's topic and the nearest topic among those fitted on."""
    offset = topic - centre
    return float((topics @ offset).max() / max(np.linalg.norm(offset), 1e-9))
