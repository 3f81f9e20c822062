"""Replay votes over many orders of the recorded samples, to choose their weighting and fit confidence."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import cast

from uarcs.fitting.controller import Scores
from uarcs.fitting.heads import fit_logistic
from uarcs.profiles.decision import Evidence, StoppingModel, confidence_terms
from uarcs.samples.draws import Draw
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import Solution, Weigh, best_of, by_score, ranked
from uarcs.strategies.stopping import USUAL_SAMPLES, StoppingRule, while_worthwhile

ORDERS = 12
_POWERS = (0.0, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class VoteRule:
    """How a strategy draws samples and chooses among their answers."""

    weigh: Weigh | None
    """None is `auto`, which weighs by `decision`."""
    stop: StoppingRule | None = None
    decision: StoppingModel | None = None
    below: float = 0.0
    """The bar under which a sample is abandoned."""

    @staticmethod
    def of_auto(decision: StoppingModel) -> VoteRule:
        stop = partial(while_worthwhile, model=decision, price=decision.usual_price)
        return VoteRule(None, stop, decision, decision.doomed_below)

    def ranking(self, evidence: Evidence) -> list[list[Solution]]:
        weigh = self.weigh or partial(cast(StoppingModel, self.decision).weigh, choice=evidence.choice)
        return ranked(evidence.groups, weigh)

    def is_right(self, found: Rollouts, drawn: list[Draw]) -> bool:
        groups = self.ranking(found.evidence(drawn))
        return bool(groups) and found.right[best_of(groups[0]).node]

    def search(self, found: Rollouts, order: list[Draw]) -> Evidence:
        """Draw in this order until the rule stops or the samples run out."""
        count, wanted = 0, 1 if self.stop else len(order)
        while wanted and count < len(order):
            count += wanted
            evidence = found.evidence(order[:count])
            wanted = self.stop(evidence, USUAL_SAMPLES - count).wanted if self.stop else 0
        return found.concluded(order[:count], evidence)


@dataclass(frozen=True)
class Verdict:
    question: int
    order: int
    evidence: list[float]
    share: float
    right: bool


def verdicts(
    questions: list[Rollouts], scores: Scores, rule: VoteRule, all_samples: bool = False
) -> Iterator[Verdict]:
    """Unless `all_samples`, a search may be cut short at any depth, as by a budget or a deadline."""
    for number, found in enumerate(questions):
        samples, rng = found.draws(scores, rule.below), random.Random(number)
        for order in range(ORDERS):
            whole = all_samples or (rule.stop and order % 2)
            drawn = rng.sample(samples, len(samples) if whole else rng.randint(1, len(samples)))
            if groups := rule.ranking(evidence := rule.search(found, drawn)):
                terms = confidence_terms(evidence, groups[0], rule.decision)
                right = found.right[best_of(groups[0]).node]
                yield Verdict(number, order, terms, len(groups[0]) / evidence.drawn, right)


def best_power(questions: list[Rollouts], scores: Scores) -> float:
    return max(
        _POWERS,
        key=lambda power: fmean(
            each.right for each in verdicts(questions, scores, VoteRule(by_score(power)))
        ),
    )


def fit_confidence(seen: list[Verdict]) -> list[float]:
    return list(
        map(float, fit_logistic([each.evidence for each in seen], [each.right for each in seen], 1 / ORDERS))
    )
