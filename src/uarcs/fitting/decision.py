"""Fit `auto`'s rule, by replaying the recorded samples in many orders."""

import random
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.linear_model import PoissonRegressor

from uarcs.fitting.controller import Scores
from uarcs.fitting.votes import ORDERS
from uarcs.profiles.decision import HORIZONS, PRICES, Evidence, StoppingModel, beliefs, doubt_terms
from uarcs.samples.draws import Draw
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import best_of
from uarcs.strategies.stopping import while_worthwhile

_PENALTY = 0.2
_RIGHT_SAMPLES_LOST = 0.05
"""On the default model's training questions, shares from 0.03 to 0.08 do about equally well."""
_HIGHEST_BAR = 0.2
"""Where nearly all is right, the lowest values are high ones, and such samples are well worth finishing."""


class Moment(NamedTuple):
    """A search after some of its samples."""

    evidence: Evidence
    terms: list[list[float]]
    right: list[bool]
    """Whether each group is right, then whether none is."""
    tokens_to_conclude: int
    """The bill, were it to stop here."""


def fit_bar(questions: list[Rollouts], scores: Scores) -> float:
    """The value of a step under which `auto` abandons its sample."""
    lowest = [
        min((scores[step].value for step in each.node.steps[:-1]), default=1.0)
        for found in questions
        for each in found.samples
        if found.right[each.node]
    ]
    bar = float(np.quantile(lowest or [0.0], _RIGHT_SAMPLES_LOST, method="lower"))
    return round(min(bar, _HIGHEST_BAR), 3)


def fit_decision(questions: list[Rollouts], scores: Scores, doomed_below: float) -> StoppingModel:
    searches = list(_searches(questions, scores, doomed_below))
    belief = _fit_belief(searches)
    depth = max(map(len, searches))
    decision = StoppingModel(
        belief=belief,
        gains=[_fit_gain(searches, belief, count) for count in HORIZONS if count < depth],
        tokens_per_solution=fmean(each.node.position for found in questions for each in found.samples),
        doomed_below=doomed_below,
    )
    deepest = [search for search in searches if len(search) == depth]
    return decision.model_copy(
        update={"spend": [_spend(decision, deepest, most + 1) for most in range(depth)]}
    )


def _searches(questions: list[Rollouts], scores: Scores, below: float) -> Iterator[list[Moment]]:
    for number, found in enumerate(questions):
        samples, rng = found.draws(scores, below), random.Random(number)
        for _ in range(ORDERS):
            order = rng.sample(samples, len(samples))
            yield [_moment(found, order[:count]) for count in range(1, len(order) + 1)]


def _moment(found: Rollouts, drawn: list[Draw]) -> Moment:
    evidence = found.evidence(drawn)
    right = [found.right[best_of(group).node] for group in evidence.groups]
    return Moment(
        evidence, evidence.terms(), [*right, not any(right)], found.concluded(drawn, evidence).tokens
    )


def _fit_belief(searches: list[list[Moment]]) -> list[float]:
    """A conditional logit. A question counts for the root of its samples, since they overlap."""
    moments = [(moment, len(search) ** -0.5 / ORDERS) for search in searches for moment in search]
    terms = np.array([row for moment, _ in moments for row in moment.terms])
    owner = np.repeat(np.arange(len(moments)), [len(moment.terms) for moment, _ in moments])
    target = np.array([right / sum(moment.right) for moment, _ in moments for right in moment.right])
    importance = np.array([weight for _, weight in moments])[owner]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        merit = np.clip(terms @ weights, -200, 200)
        logs = merit - np.log(np.bincount(owner, np.exp(merit)))[owner]
        slope = terms.T @ (importance * (np.exp(logs) - target)) + _PENALTY * weights
        return -(importance * target) @ logs + _PENALTY * weights @ weights / 2, slope

    return list(map(float, minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x))


def _fit_gain(searches: list[list[Moment]], belief: list[float], count: int) -> list[float]:
    """The gain is how much likelier the later leader is than the present one, by the later beliefs.

    That has the same mean as the change in accuracy, and far less noise.
    """
    terms, gains = [], []
    for search in searches:
        believed = [beliefs(belief, moment.terms) for moment in search]
        for at in range(len(search) - count):
            now, later = search[at].evidence.groups, search[at + count].evidence.groups
            leader = (
                max(zip(believed[at], now, strict=False), key=lambda pair: pair[0])[1][0] if now else None
            )
            chances = list(zip(believed[at + count], later, strict=False))
            kept = sum(chance for chance, group in chances if any(each is leader for each in group))
            terms.append(doubt_terms(believed[at], at + 1)[:-1])
            gains.append(max((chance for chance, _ in chances), default=0.0) - kept + 1e-6)
    model = PoissonRegressor(alpha=1e-5, solver="newton-cholesky").fit(terms, gains)
    return [*map(float, model.coef_), float(model.intercept_)]


def _spend(decision: StoppingModel, searches: list[list[Moment]], most: int) -> list[float]:
    """The mean bill at each of `PRICES`, where up to `most` samples are allowed."""
    prices = PRICES / decision.tokens_per_solution
    wanted = np.ones((len(searches), most, len(prices)), bool)
    for own, search in zip(wanted, searches, strict=True):
        for count, moment in enumerate(search[: most - 1], 1):
            own[count] = while_worthwhile(moment.evidence, most - count, decision, prices).wanted
    lengths = np.diff([[moment.tokens_to_conclude for moment in each[:most]] for each in searches], prepend=0)
    spent = np.einsum("sc,scp->p", lengths, np.logical_and.accumulate(wanted, axis=1)) / len(searches)
    return [round(float(each), 1) for each in spent]
