"""`auto`'s rule: a probability for each answer in hand, and what another sample is worth."""

from math import exp, log
from operator import mul
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from uarcs.profiles.confidence import logit, vote_terms
from uarcs.search.pool import Solution
from uarcs.search.verifier import SearchView

HORIZONS = (1, 2, 4)
"""A sample may be worthless alone and worth its price with the next, so several numbers are weighed."""
_USUAL_PRICE = 0.015
"""What one typical solution must add to the probability of a right answer."""
PRICES = np.geomspace(1e-4, 1, 33)
_FLOOR = 0.01


class Evidence(NamedTuple):
    """What a search knows when it decides whether to go on."""

    groups: list[list[Solution]]
    """The samples by answer, most votes first."""
    drawn: int
    """The count of samples, including those that gave no answer."""
    choice: bool
    """The question has a few options, so wrong answers agree by chance."""
    tokens: int = 0
    """What the samples were billed."""

    @staticmethod
    def of(search: SearchView) -> Evidence:
        pool, tokens = search.pool, search.source.ledger.generated
        return Evidence(pool.tally(), len(pool), search.settings.kind == "choice", tokens)

    def terms(self) -> list[list[float]]:
        """A row for each group, then one for the case that none of them is right."""
        logits = [[logit(each.score or 0.0) for each in group] for group in self.groups]
        means = [sum(own) / len(own) for own in logits]
        overall = sum(map(sum, logits)) / max(sum(map(len, logits)), 1)
        rows = [
            [mean, votes := log(len(own)), votes * self.choice, 0.0, 0.0, 0.0, 0.0]
            for mean, own in zip(means, logits, strict=True)
        ]
        return [*rows, [0.0, 0.0, 0.0, 1.0, log(self.drawn), overall, float(self.choice)]]


def beliefs(weights: list[float], terms: list[list[float]]) -> list[float]:
    odds = [exp(sum(map(mul, weights, row, strict=False))) for row in terms]
    total = sum(odds)
    return [each / total for each in odds]


def doubt_terms(believed: list[float], drawn: int) -> list[float]:
    *answers, none = believed
    leader, runner_up, *_ = [*sorted(answers, reverse=True), 0.0, 0.0]
    return [*(log(each + _FLOOR) for each in (leader, 1 - leader, runner_up, none)), log(drawn), 1.0]


class StoppingModel(BaseModel, frozen=True):
    belief: list[float]
    """The weights of `Evidence.terms`."""
    gains: list[list[float]]
    """For each of `HORIZONS` that the fit was deep enough for, the weights of `doubt_terms`."""
    tokens_per_solution: float
    doomed_below: float = 0.0
    """A sample is abandoned at a step valued under this. Version 3 added it."""
    spend: list[list[float]] = []
    """Mean tokens on held-out questions, by the most samples allowed less one, then by `PRICES`."""

    @property
    def usual_price(self) -> float:
        return _USUAL_PRICE / self.tokens_per_solution

    def beliefs(self, evidence: Evidence) -> list[float]:
        """The probability that each group's answer is right, then that none is."""
        return beliefs(self.belief, evidence.terms())

    def weigh(self, group: list[Solution], choice: bool) -> float:
        return float(sum(map(mul, self.belief, Evidence([group], 1, choice).terms()[0], strict=False)))

    def worth(self, believed: list[float], evidence: Evidence, room: int) -> float:
        """The highest price for a token at which to buy up to `room` more samples."""
        terms = doubt_terms(believed, evidence.drawn)
        gains = (
            exp(sum(map(mul, weights, terms, strict=False))) / count
            for count, weights in zip(HORIZONS, self.gains, strict=False)
            if count <= room
        )
        return max(gains, default=0.0) * (evidence.drawn + 1) / (evidence.tokens + self.tokens_per_solution)

    def plan(self, mean_budget: float, most: int) -> tuple[int, float]:
        """The most samples to allow, and the price at which they cost `mean_budget` on average."""
        depth = min(most, len(self.spend))
        spent = self.spend[depth - 1]
        if mean_budget >= spent[0]:
            return max(depth, min(most, round(depth * mean_budget / spent[0]))), 0.0
        price = np.exp(np.interp(mean_budget, spent[::-1], np.log(PRICES[::-1])))
        return depth, float(price) / self.tokens_per_solution


def confidence_terms(
    evidence: Evidence, chosen: list[Solution], decision: StoppingModel | None
) -> list[float]:
    terms = vote_terms(chosen, evidence.groups, evidence.drawn)
    return [*terms, logit(decision.beliefs(evidence)[evidence.groups.index(chosen)])] if decision else terms
