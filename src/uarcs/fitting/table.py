"""Fill the compute-optimal table with held-out results."""

import random
from statistics import fmean

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from uarcs.fitting.controller import Scores
from uarcs.fitting.heads import FOLDS
from uarcs.fitting.votes import ORDERS, VoteRule
from uarcs.profiles.difficulty import PROBE_SAMPLES, Table, prompt_features
from uarcs.profiles.profile import Floats
from uarcs.reports.analysis import sizes_up_to
from uarcs.samples.rollouts import Rollouts
from uarcs.search.pool import by_best_score, by_score

RULES = {"vote": VoteRule(len), "weighted-vote": VoteRule(by_score(1)), "best-of-n": VoteRule(by_best_score)}


def fit_table(questions: list[Rollouts], scores: Scores) -> tuple[Table, Floats]:
    """The table for strategies of whole samples, which the recorded ones replay, and the prompt estimator."""
    samples = [found.draws(scores) for found in questions]
    truth = [fmean(found.right[each.node] for each in found.samples) for found in questions]
    prompts = np.array([prompt_features(found.problem.question)[:-1] for found in questions])
    estimator = Ridge(alpha=3.0).fit(prompts, truth)
    depth = min(map(len, samples))
    sizes = sizes_up_to(depth)
    accuracy, tokens = {}, {}
    for name, rule in RULES.items():
        for size in sizes[name != "vote" :]:
            accuracy[f"{name}:n={size}"] = [
                round(
                    fmean(
                        rule.is_right(found, random.Random(order).sample(own, size))
                        for order in range(ORDERS)
                    ),
                    2,
                )
                for found, own in zip(questions, samples, strict=True)
            ]
            tokens[f"{name}:n={size}"] = [
                round(size * fmean(each.tokens for each in own), 0) for own in samples
            ]
    rates = {
        "prompt": cross_val_predict(estimator, prompts, truth, cv=FOLDS).clip(0, 1),
        "samples": [fmean(each.solution.score or 0.0 for each in own[:PROBE_SAMPLES]) for own in samples],
        "oracle": truth,
    }
    pass_rates = {name: np.round(each, 3).tolist() for name, each in rates.items()}
    table = Table.model_validate({"pass_rates": pass_rates, "accuracy": accuracy, "tokens": tokens})
    return table, np.append(estimator.coef_, estimator.intercept_).astype(np.float32)
