"""Summarise what the fitted questions were like, so that the profile leaves an unfamiliar one alone."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from uarcs.fitting.heads import FOLDS
from uarcs.profiles.confidence import familiarity
from uarcs.profiles.profile import Floats

_MOST_TOPICS = 48
_SHARE_CALLED_UNFAMILIAR, RARER_SHARE_CALLED_UNFAMILIAR = 0.02, 0.1


class Topics(NamedTuple):
    centre: Floats
    directions: Floats
    least_familiarity: float
    least_by_kind: dict[str, float]


def fit_topics(questions: list[Floats], kinds: list[str]) -> Topics:
    """From each question's solutions and its kind of answer.

    A rarer kind lies far from the centre, so any two of its questions look alike by their form alone. It gets
    a bar of its own, and a stricter one, since fewer questions vouch for it.
    """
    means = np.array([solutions.mean(0) for solutions in questions])
    held_out: defaultdict[str, list[float]] = defaultdict(list)
    for fold in range(FOLDS):
        summary = _summarise(np.delete(means, np.s_[fold::FOLDS], axis=0))
        for rows, kind in zip(questions[fold::FOLDS], kinds[fold::FOLDS], strict=True):
            held_out[kind] += [familiarity(row, *summary) for row in rows]
    least = float(np.quantile(np.concatenate(list(held_out.values())), _SHARE_CALLED_UNFAMILIAR))
    by_kind = {
        kind: max(float(np.quantile(held_out[kind], RARER_SHARE_CALLED_UNFAMILIAR)), least)
        for kind, _ in Counter(kinds).most_common()[1:]
    }
    return Topics(*_summarise(means), least, by_kind)


def _summarise(means: Floats) -> tuple[Floats, Floats]:
    centre = means.mean(0)
    offsets = normalize(means - centre)
    count = min(_MOST_TOPICS, max(1, len(np.unique(offsets, axis=0)) // 4))
    return centre, normalize(KMeans(count, n_init=1, random_state=0).fit(offsets).cluster_centers_)
