"""From marked rollouts to a profile. No model is run."""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.fitting import card
from uarcs.fitting.boundaries import train_boundaries
from uarcs.fitting.controller import fit_policy
from uarcs.fitting.decision import fit_bar, fit_decision
from uarcs.fitting.heads import FOLDS, Heads, train_heads
from uarcs.fitting.labels import solution_labels, step_labels
from uarcs.fitting.table import RULES, fit_table
from uarcs.fitting.topics import fit_topics
from uarcs.fitting.votes import VoteRule, best_power, fit_confidence, verdicts
from uarcs.profiles.policy import Reading
from uarcs.profiles.profile import Data, EncoderName, Floats, Manifest, Profile, Scope, Weights
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import by_score
from uarcs.search.verifier import Score
from uarcs.strategies.stopping import beta_test
from uarcs.verifiers.ensemble import opinion
from uarcs.verifiers.features import topic_of

LEAST_QUESTIONS = 20
_LEAST_MIXED_QUESTIONS = 5
_MOST_HELD_OUT_STEPS = 4000
_EMPHASIS = {"states": (3, 1, 1), "text": (1, 1, 1)}
"""The mean state of the whole solution so far ranks better than those of its last step."""

Features = dict[Node, NDArray[np.float16]]


@dataclass(frozen=True)
class Trained:
    profile: Profile
    step_heads: Heads
    solution_heads: Heads

    def without_question(self, number: int) -> Profile:
        """The profile with heads that never saw this question."""
        heads = {"step_heads": self.step_heads, "solution_heads": self.solution_heads}
        weights = replace(
            self.profile.weights, **{name: each.by_fold[number % FOLDS] for name, each in heads.items()}
        )
        return Profile(self.profile.manifest, weights)


def check_enough(questions: list[Rollouts]) -> None:
    if len(questions) < LEAST_QUESTIONS:
        raise UarcsError(
            f"The budget covered {len(questions)} of the {LEAST_QUESTIONS} questions needed; raise --budget."
        )
    outcomes = [frozenset(solution_labels(found).values()) for found in questions]
    counts = Counter(outcomes)
    if (mixed := counts[frozenset((0.0, 1.0))]) < _LEAST_MIXED_QUESTIONS:
        easy, hard = counts[frozenset((1.0,))], counts[frozenset((0.0,))] + counts[frozenset()]
        advice = (
            "harder questions"
            if easy > hard
            else "easier questions, or check the answers, --kind and --max-tokens"
        )
        raise UarcsError(
            f"Of {len(questions)} questions the model always got {easy} right and {hard} wrong. A fit needs "
            f"{_LEAST_MIXED_QUESTIONS} that it gets right only sometimes, and found {mixed}; add {advice}."
        )


def train(
    questions: list[Rollouts], features: Features, scope: Scope, data: Data, encoder: EncoderName, heads: int
) -> Trained:
    given = any(found.given_labels for found in questions)
    by_question = [found.given_labels if given else step_labels(found) for found in questions]
    step_heads = _heads(by_question, features, heads, encoder)
    solution_heads = _heads([solution_labels(found) for found in questions], features, heads, encoder)
    scores: dict[Node, Score] = {}
    for number, found in enumerate(questions):
        scores |= score_all(
            found, features, step_heads.by_fold[number % FOLDS], solution_heads.by_fold[number % FOLDS]
        )
    labels = {node: label for own in by_question for node, label in own.items()}
    policy = fit_policy(questions, scores, labels)
    summary = card.of_signals(questions, labels, scores, policy, fitted_on=True)

    # Agreeing with the majority says nothing of how often the majority is right.
    keyed = [found for found in questions if found.keyed]
    power, confidence, table, decision, difficulty = 1.0, {}, None, None, np.zeros(0, np.float32)
    if len(keyed) >= LEAST_QUESTIONS:
        power = best_power(keyed, scores)
        weighted = VoteRule(by_score(power))
        rules = RULES | {"greedy": VoteRule(len), "uarcs": weighted, "cascade": weighted}
        rules |= {"adaptive-vote": VoteRule(len, beta_test)}
        # Only hidden states score a step for nothing.
        decision = fit_decision(keyed, scores, fit_bar(keyed, scores) if encoder == "states" else 0.0)
        rules = {name: replace(rule, decision=decision) for name, rule in rules.items()}
        rules["auto"] = VoteRule.of_auto(decision)
        depth = sorted(len(found.samples) for found in keyed)[-LEAST_QUESTIONS]
        deep = [found for found in keyed if len(found.samples) >= depth]
        table, difficulty = fit_table(deep, scores)
        confidence = {
            name: fit_confidence(list(verdicts(keyed, scores, rule))) for name, rule in rules.items()
        }
        summary |= {
            "votes": card.votes(deep, scores, power),
            "calibration": card.confidence(keyed, scores, rules["auto"]),
        }

    finished = {found: own for found in questions if (own := solution_labels(found))}
    topics = fit_topics(
        [topic_of(np.array([features[leaf] for leaf in own], np.float32)) for own in finished.values()],
        [found.kind for found in finished],
    )
    sampled = [solution.node.steps for found in questions for solution in found.samples]
    held_out = np.array([Reading.of(step, scores) for steps in sampled for step in steps], np.float32)
    weights = Weights(
        step_heads.final,
        solution_heads.final,
        topics.centre,
        topics.directions,
        train_boundaries([[step.step.text for step in steps] for steps in sampled]),
        difficulty,
        np.random.default_rng(0).permutation(held_out)[:_MOST_HELD_OUT_STEPS],
    )
    manifest = Manifest(
        scope=scope,
        data=data,
        encoder=encoder,
        policy=policy,
        vote_power=power,
        confidence=confidence,
        least_familiarity=topics.least_familiarity,
        least_familiarity_by_kind=topics.least_by_kind,
        mean_score=fmean(score.value for node, score in scores.items() if node.ending == "finished"),
        table=table,
        decision=decision,
        card=summary,
    )
    return Trained(Profile(manifest, weights), step_heads, solution_heads)


def score_all(
    found: Rollouts, features: Features, step_heads: Floats, solution_heads: Floats
) -> dict[Node, Score]:
    return {
        node: Score(
            *opinion(
                solution_heads if node.ending == "finished" else step_heads, features[node].astype(np.float32)
            )
        )
        for node in found.steps
    }


def _heads(labels: list[dict[Node, float]], features: Features, count: int, encoder: EncoderName) -> Heads:
    rows = np.array([features[node] for own in labels for node in own])
    questions = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    if len(set(questions % FOLDS)) < 2:
        raise UarcsError(
            f"Too few questions have labels; give labelled steps for at least {LEAST_QUESTIONS}."
        )
    return train_heads(
        rows,
        np.array([label for own in labels for label in own.values()], np.float32),
        questions,
        count,
        _EMPHASIS[encoder],
    )
