"""Replay votes over many orders of the recorded samples, to choose their weighting and fit confidence."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import cast

from uarcs.fitting.controller import Scores
from uarcs.fitting.heads import fit_logistic
from uarcs.profiles.decision import Evidence, StoppingModel, confidence_terms
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import Solution, Weigh, best_of, by_score, ranked
from uarcs.strategies import adaptive_vote

ORDERS = 12
_POWERS = (0.0, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class VoteRule:
    """How an answer is chosen."""

    weigh: Weigh | None
    """None is `auto`, which weighs and stops by `decision`."""
    stops_early: bool = False
    decision: StoppingModel | None = None

    def ranking(self, evidence: Evidence) -> list[list[Solution]]:
        if self.weigh:
            return ranked(evidence.groups, self.weigh)
        return ranked(
            evidence.groups, partial(cast(StoppingModel, self.decision).weigh, choice=evidence.choice)
        )

    def is_right(self, found: Rollouts, drawn: list[Solution]) -> bool:
        groups = self.ranking(found.evidence(drawn))
        return bool(groups) and found.right[best_of(groups[0]).node]

    def until_settled(self, found: Rollouts, drawn: list[Solution]) -> list[Solution]:
        for count in range(1, len(drawn)):
            evidence, room = found.evidence(drawn[:count]), adaptive_vote.MOST_SAMPLES - count
            if self.decision and not self.weigh:
                tokens = sum(each.node.position for each in drawn[:count])
                settled = self.decision.worth(evidence, tokens, room) < self.decision.usual_price
            else:
                leader, runner_up, *_ = [*map(len, evidence.groups), 0, 0]
                settled = adaptive_vote.settled(leader, runner_up, room, adaptive_vote.THRESHOLD)
            if settled:
                return drawn[:count]
        return drawn


@dataclass(frozen=True)
class Verdict:
    question: int
    order: int
    evidence: list[float]
    share: float
    right: bool


def scored_samples(found: Rollouts, scores: Scores) -> list[Solution]:
    return [
        replace(each, score=scores[each.node].value) if each.node.ending == "finished" else each
        for each in found.samples
    ]


def verdicts(
    questions: list[Rollouts], scores: Scores, rule: VoteRule, all_samples: bool = False
) -> Iterator[Verdict]:
    """Unless `all_samples`, a search may be cut short at any depth, as by a budget or a deadline."""
    for number, found in enumerate(questions):
        samples, rng = scored_samples(found, scores), random.Random(number)
        for order in range(ORDERS):
            whole = all_samples or (rule.stops_early and order % 2)
            drawn = rng.sample(samples, len(samples) if whole else rng.randint(1, len(samples)))
            drawn = found.concluded(rule.until_settled(found, drawn) if rule.stops_early else drawn)
            if groups := rule.ranking(evidence := found.evidence(drawn)):
                terms = confidence_terms(evidence, groups[0], rule.decision)
                yield Verdict(
                    number, order, terms, len(groups[0]) / len(drawn), found.right[best_of(groups[0]).node]
                )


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
