"""Train the boundary classifier on the model's own steps, with their markers taken away."""

import re
from itertools import accumulate

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from uarcs.profiles.boundaries import BUCKETS, bare, gap_features
from uarcs.profiles.profile import Floats

_MOST_SOLUTIONS = 2000
_LIST_MARKER = re.compile(r"\A[\s#*>-]*(?:Step \d+\W*|\d+[.)]\s)?")


def unmarked(steps: list[str]) -> tuple[list[str], set[int]]:
    """A solution's words, and the gaps at which a step starts."""
    words = [[bare(word) for word in _LIST_MARKER.sub("", step).split()] for step in steps]
    return [word for step in words for word in step], set(accumulate(map(len, words[:-1])))


def train_boundaries(solutions: list[list[str]]) -> Floats:
    features, labels = [], []
    for steps in solutions[:_MOST_SOLUTIONS]:
        words, starts = unmarked(steps)
        features += [gap_features(words, gap) for gap in range(1, len(words))]
        labels += [gap in starts for gap in range(1, len(words))]
    if len(set(labels)) < 2:
        return np.zeros(BUCKETS, np.float32)
    columns = np.array(features)
    rows = csr_matrix(
        (np.ones(columns.size), columns.ravel(), np.arange(len(columns) + 1) * columns.shape[1]),
        (len(columns), BUCKETS),
    )
    rows.sum_duplicates()
    return np.asarray(LogisticRegression(solver="newton-cg").fit(rows, labels).coef_[0], np.float32)
