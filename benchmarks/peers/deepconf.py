"""DeepConf (Fu et al., 2025) as a baseline: drop unsure samples as they are written, and weigh the rest.

A token's confidence here is exp(-entropy). The paper's, from the top logprobs, is not in a recording.
"""

from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np

WINDOWS, WARM_UPS, KEPT_SHARES, CONSENSUS = (32, 128), (2, 4, 8), (0.1, 0.5, 0.9), (0.7, 0.95)


class Trace(NamedTuple):
    answer: int | None
    lowest: np.ndarray
    """After each token, the least confidence of any window so far."""


def trace_of(answer: int | None, entropies: tuple[float, ...], window: int) -> Trace:
    window = min(window, len(entropies))
    means = np.convolve(np.exp(-np.array(entropies)), np.ones(window) / window, "valid")
    return Trace(answer, np.concatenate([np.ones(window - 1), np.minimum.accumulate(means)]))


def settings() -> list[tuple[int, float, float]]:
    return list(product(WARM_UPS, KEPT_SHARES, CONSENSUS))


def deepconf(
    traces: list[Trace], warm_up: int, kept_share: float, consensus: float
) -> tuple[int | None, int]:
    """The answer, and the tokens generated."""
    ranked = sorted((each.lowest[-1] for each in traces[:warm_up]), reverse=True)
    bar, votes, tokens = ranked[max(round(kept_share * warm_up), 1) - 1], Counter(), 0
    for number, (answer, lowest) in enumerate(traces):
        if number >= warm_up and votes and max(votes.values()) >= consensus * votes.total():
            break
        kept = lowest[-1] >= bar
        tokens += len(lowest) if kept or number < warm_up else int((lowest < bar).argmax()) + 1
        if kept and answer is not None:
            votes[answer] += lowest[-1]
    return max(votes, key=votes.get, default=None), tokens
