"""How well each signal ranks, how well it is calibrated, and whether the verifier beats a plain vote."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from uarcs.core.node import Node
from uarcs.fitting.controller import Scores, action_gains, readings
from uarcs.fitting.heads import FOLDS, fit_logistic
from uarcs.fitting.votes import ORDERS, VoteRule, verdicts
from uarcs.profiles.confidence import probability
from uarcs.profiles.policy import FittedPolicy
from uarcs.reports.scoring import CalibrationMetrics, auroc, auroc_within, calibration
from uarcs.reports.statistics import bootstrap_interval
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import by_score

Card = dict[str, Any]


def estimate(per_question: Sequence[float]) -> Card:
    if not len(per_question):
        return {"n": 0}
    return {
        "mean": fmean(per_question),
        "interval": list(bootstrap_interval(per_question)),
        "n": len(per_question),
    }


def of_signals(
    questions: list[Rollouts],
    labels: dict[Node, float],
    scores: Scores,
    policy: FittedPolicy,
    fitted_on: bool,
) -> Card:
    """Where the policy was `fitted_on` these questions, its error curves are cross-validated."""
    return {
        "solutions": _ranking(questions, scores, policy),
        "steps": _step_signals(labels, scores, policy, fitted_on),
        "actions": _actions(questions, scores, policy),
    }


def _ranking(questions: list[Rollouts], scores: Scores, policy: FittedPolicy) -> Card:
    """Among the samples that gave an answer. A signal of steps is averaged over the solution."""

    def certainty(signal: Any) -> Callable[[Node], float]:
        def over_steps(leaf: Node) -> float:
            steps = readings(leaf.steps, scores)
            return -float(np.average(policy.mixture.uncertainty(steps, signal), weights=steps.tokens))

        return over_steps

    signals = {"ensemble": lambda leaf: scores[leaf].value} | {
        name: certainty(name) for name in ("proposal", "entropy", "variance")
    }
    leaves = [[solution.node for group in found.groups for solution in group] for found in questions]
    right = [[found.right[leaf] for leaf in own] for found, own in zip(questions, leaves, strict=True)]
    card = {}
    for name, signal in signals.items():
        said = [[signal(leaf) for leaf in own] for own in leaves]
        card[name] = {
            "overall": auroc(np.concatenate(said), np.concatenate(right)),
            "within": estimate(auroc_within(said, right)),
        }
    return card


def _step_signals(labels: dict[Node, float], scores: Scores, policy: FittedPolicy, fitted_on: bool) -> Card:
    steps, errors = readings(list(labels), scores), 1 - np.array(list(labels.values()))
    numbers: dict[Node, int] = {}
    folds = PredefinedSplit([numbers.setdefault(node.root, len(numbers)) % FOLDS for node in labels])
    curve = IsotonicRegression(out_of_bounds="clip")
    card: Card = {}
    for signal, fit in policy.signals.items():
        uncertainty = policy.mixture.uncertainty(steps, signal)
        risk = cross_val_predict(curve, uncertainty, errors, cv=folds) if fitted_on else fit.risk(uncertainty)
        card[signal] = {
            "auroc": auroc(uncertainty, errors),
            **calibration(risk, errors)._asdict(),
        }
    return card


def _actions(questions: list[Rollouts], scores: Scores, policy: FittedPolicy) -> Card:
    if not (branched := [found for found in questions if found.rivals]):
        return {}
    verify, branch = action_gains(branched, scores, policy.doubted_below)
    return {"verify": estimate(list(verify.mean(1))), "branch": estimate(list(branch.mean(1)))}


def votes(questions: list[Rollouts], scores: Scores, power: float) -> Card:
    def accuracy(rule: VoteRule) -> Any:
        return np.array([rule.is_right(found, found.draws(scores)) for found in questions], float)

    plain, weighted = accuracy(VoteRule(len)), accuracy(VoteRule(by_score(power)))
    return {
        "one_sample": estimate(
            [fmean(found.right[each.node] for each in found.samples) for found in questions]
        ),
        "plain": estimate(plain),
        "weighted": estimate(weighted),
        "gain": estimate(weighted - plain),
    }


def confidence(
    questions: list[Rollouts], scores: Scores, rule: VoteRule, weights: list[float] | None = None
) -> Card:
    """Averaged over orders, each with one search a question. Without `weights` they are cross-validated, as
    the vote share's always are."""
    seen = list(verdicts(questions, scores, rule, all_samples=True))
    numbers, orders, right = np.array([(each.question, each.order, each.right) for each in seen]).T

    def cross_validated(terms: Callable[[Any], list[float]]) -> Any:
        others = ([each for each in seen if each.question % FOLDS != fold] for fold in range(FOLDS))
        fits = [
            fit_logistic(list(map(terms, rest)), [each.right for each in rest], 1 / ORDERS) for rest in others
        ]
        return np.array([probability(list(fits[each.question % FOLDS]), terms(each)) for each in seen])

    def figures(said: Any) -> Card:
        by_order = [calibration(said[orders == order], right[orders == order]) for order in np.unique(orders)]
        error, perfect_error, brier, count = map(float, np.mean(by_order, axis=0))
        return CalibrationMetrics(error, perfect_error, brier, round(count))._asdict()

    said = (
        np.array([probability(weights, each.evidence) for each in seen])
        if weights
        else cross_validated(lambda each: each.evidence)
    )
    shares = cross_validated(lambda each: [each.share])
    saved = (shares - right) ** 2 - (said - right) ** 2
    by_question = [float(saved[numbers == number].mean()) for number in np.unique(numbers)]
    return {
        "confidence": figures(said) | {"brier_saved": estimate(by_question)},
        "vote_share": figures(shares),
    }
