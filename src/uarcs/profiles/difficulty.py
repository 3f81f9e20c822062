"""Which strategy wins at which difficulty and budget."""

import re
import zlib
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Estimator = Literal["prompt", "samples", "oracle"]
Bins = Literal["fifths", "regimes"]

PROBE_SAMPLES = 2
_REGIME_EDGES = (0.15, 0.70)
_BUCKETS = 1024


def prompt_features(question: str) -> NDArray[np.float32]:
    """Hashed words, then the length, the count of numbers and a constant."""
    words = re.findall(r"\w+", question.lower())
    bag = np.bincount([zlib.crc32(word.encode()) % _BUCKETS for word in set(words)], minlength=_BUCKETS)
    sizes = np.log1p([len(words), sum(word.isdigit() for word in words)])
    return np.concatenate([bag / max(float(np.linalg.norm(bag)), 1), sizes, [1]], dtype=np.float32)


def pass_rate_from_prompt(weights: NDArray[np.float32], question: str) -> float:
    return float(np.clip(weights @ prompt_features(question), 0, 1))


class Table(BaseModel, frozen=True):
    """Held-out results, by strategy and question."""

    pass_rates: dict[Estimator, list[float]]
    accuracy: dict[str, list[float]]
    tokens: dict[str, list[float]]

    def winner(self, estimator: Estimator, bins: Bins, pass_rate: float, budget: float) -> str:
        """The most accurate among those whose mean cost in this bin fits; the cheaper of equals."""
        rates = np.array(self.pass_rates[estimator])
        edges = _REGIME_EDGES if bins == "regimes" else np.quantile(rates, [0.2, 0.4, 0.6, 0.8])
        alike = np.digitize(rates, edges) == np.digitize(pass_rate, edges)
        alike |= ~alike.any()

        def merit(strategy: str) -> tuple[bool, float, float]:
            tokens = float(np.array(self.tokens[strategy])[alike].mean())
            accuracy = float(np.array(self.accuracy[strategy])[alike].mean())
            return tokens <= budget, round(accuracy, 6) * (tokens <= budget), -tokens

        return max(self.accuracy, key=merit)
