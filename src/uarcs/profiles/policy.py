"""The UARCS controller: from a step's uncertainty to the action worth its price."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from uarcs.core.node import Node
from uarcs.search.verifier import Score

Signal = Literal["mean", "drop", "proposal", "entropy", "variance"]
ACTIONS = ("continue", "verify", "branch")
BRANCH_WIDTH = 3
"""How many versions of a step `branch` compares, unless told otherwise."""
DEFAULT_PRICE = 0.0003

# A prior, not a measurement: how much likelier a right answer gets when one bad step is mended.
_PRIOR_STEP_WEIGHT = 0.1
# An action measured to gain nothing is still ranked by risk, for a mean budget that asks to be spent.
_LEAST_GAIN = 1e-4


class Reading(NamedTuple):
    """What is known about a step. Each field may as well be an array, for many steps."""

    tokens: Any
    entropy: Any
    value: Any = 0.0
    variance: Any = 0.0
    drop: Any = 0.0
    """How far the value fell from the step before."""

    @classmethod
    def of(cls, node: Node, scores: Mapping[Node, Score]) -> Reading:
        if node not in scores:
            return cls(len(node.step), node.entropy)
        score = scores[node]
        before = scores.get(node.parent or node, score)
        return cls(len(node.step), node.entropy, score.value, score.variance, before.value - score.value)


class Offer(NamedTuple):
    """An action's expected gain, in probability of a right answer, and its expected cost in tokens."""

    rewrites: Any
    gain: Any
    cost: Any


def choose(offers: list[Offer], price: float, spare: float = np.inf) -> Any:
    """The index of the affordable action whose gain most exceeds its price. The first must be free."""
    net = [
        np.where(offer.cost <= max(spare, 0), offer.gain - price * offer.cost, -np.inf) for offer in offers
    ]
    return np.argmax(np.broadcast_arrays(*net), axis=0)


def prior_offers(step: Reading, width: int) -> list[Offer]:
    """With no profile, entropy stands in for the chance that a step is bad."""
    doubt = 1 - np.exp(-step.entropy)
    return [
        Offer(rewrites, _PRIOR_STEP_WEIGHT * doubt * (1 - doubt**rewrites), rewrites * step.tokens)
        for rewrites in (0, 1, width - 1)
    ]


class Mixture(BaseModel, frozen=True):
    """The proposal's U, with entropy and variance each standardised on held-out steps."""

    alpha: float
    entropy: tuple[float, float]
    variance: tuple[float, float]

    def uncertainty(self, step: Reading, signal: Signal) -> Any:
        if signal == "proposal":
            entropy = (step.entropy - self.entropy[0]) / self.entropy[1]
            return (
                self.alpha * entropy
                + (1 - self.alpha) * (step.variance - self.variance[0]) / self.variance[1]
            )
        return 1 - step.value if signal == "mean" else getattr(step, signal)


class SignalFit(BaseModel, frozen=True):
    uncertainties: list[float]
    error_rates: list[float]
    """With `uncertainties`, the isotonic curve from this signal to step error."""
    verify_gain: float = 0.0
    """Measured from recorded branches, for each unit of error probability."""
    branch_gain: float = 0.0

    def risk(self, uncertainty: Any) -> Any:
        return np.interp(uncertainty, self.uncertainties, self.error_rates)


class FittedPolicy(BaseModel, frozen=True):
    mixture: Mixture
    signals: dict[Signal, SignalFit]
    default_signal: Signal
    doubted_below: float
    """`verify` rewrites a step that the ensemble values under this."""
    rewrite_tokens: tuple[float, float]
    """The intercept and slope of a rewrite's length against the step's."""
    steps_per_solution: float
    tokens_per_solution: float
    relief: float = 0.0
    """A mended step makes later ones look safer, so acting costs less than plain samples predict. This is
    the share saved when acting is rare; nothing is saved when every step is acted on."""

    def offers(self, step: Reading, width: int, signal: Signal | None) -> list[Offer]:
        signal = signal or self.default_signal
        fit = self.signals[signal]
        risk = fit.risk(self.mixture.uncertainty(step, signal))
        length = np.maximum(self.rewrite_tokens[0] + self.rewrite_tokens[1] * step.tokens, 1)
        doubted = np.less(step.value, self.doubted_below).astype(int)
        return [
            Offer(0, 0.0, 0.0),
            Offer(doubted, max(fit.verify_gain, _LEAST_GAIN / 2) * risk * doubted, length * doubted),
            Offer(width - 1, max(fit.branch_gain, _LEAST_GAIN) * risk, length * (width - 1)),
        ]


@dataclass(frozen=True)
class Forecast:
    """What one solution will cost at a price, judged from held-out steps."""

    policy: FittedPolicy
    held_out: NDArray[np.float32]
    width: int = BRANCH_WIDTH
    signal: Signal | None = None

    @cached_property
    def _offers(self) -> list[Offer]:
        return self.policy.offers(Reading(*self.held_out.T), self.width, self.signal)

    def action_tokens(self, price: float) -> float:
        """What actions add to a solution, before `relief` is taken off."""
        costs = np.choose(choose(self._offers, price), [offer.cost for offer in self._offers])
        return float(self.policy.steps_per_solution * costs.mean())

    def relievable_tokens(self, price: float) -> float:
        tokens = self.action_tokens(price)
        return tokens * (1 - tokens / max(self.action_tokens(0), tokens, 1))

    def tokens(self, price: float) -> float:
        relief = self.policy.relief * self.relievable_tokens(price)
        return self.policy.tokens_per_solution + self.action_tokens(price) - relief

    def price_for(self, tokens: float) -> float:
        cheap, dear = 1e-12, 1.0
        for _ in range(24):
            price = (cheap * dear) ** 0.5
            cheap, dear = (price, dear) if self.tokens(price) > tokens else (cheap, price)
        return dear

    def plan(self, mean_budget: float, solutions: int | None) -> tuple[int, float]:
        """How many solutions to grow, and the price at which they cost `mean_budget` tokens on average."""
        if solutions is None:
            worthwhile = int(mean_budget / self.tokens(DEFAULT_PRICE))
            solutions = max(worthwhile, ceil(mean_budget / self.tokens(0)))
        return solutions, self.price_for(mean_budget / solutions)
