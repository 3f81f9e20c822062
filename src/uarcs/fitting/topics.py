"""Summarise what the fitted questions were like, so that an unfamiliar one gets no confidence."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from uarcs.fitting.heads import FOLDS
from uarcs.profiles.confidence import familiarity
from uarcs.profiles.profile import Floats

_MOST_TOPICS = 48
_SHARE_CALLED_UNFAMILIAR = 0.02


def fit_topics(questions: list[Floats]) -> tuple[Floats, Floats, float]:
    """From each question's solutions: the centre, unit-length topics, and the least familiarity to accept."""
    means = np.array([solutions.mean(0) for solutions in questions])
    held_out = []
    for fold in range(FOLDS):
        summary = _summarise(np.delete(means, np.s_[fold::FOLDS], axis=0))
        held_out += [familiarity(row, *summary) for rows in questions[fold::FOLDS] for row in rows]
    return *_summarise(means), float(np.quantile(held_out, _SHARE_CALLED_UNFAMILIAR))


def _summarise(means: Floats) -> tuple[Floats, Floats]:
    centre = means.mean(0)
    offsets = normalize(means - centre)
    count = min(_MOST_TOPICS, max(1, len(np.unique(offsets, axis=0)) // 4))
    return centre, normalize(KMeans(count, n_init=1, random_state=0).fit(offsets).cluster_centers_)
