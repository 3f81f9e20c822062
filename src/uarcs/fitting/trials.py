"""Run the strategies that plain samples cannot stand in for, to correct their confidence and spend."""

import asyncio
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np
from scipy.optimize import brentq

from uarcs.api.solver import Solver
from uarcs.evaluation.grading import is_correct
from uarcs.fitting.allowance import spend
from uarcs.fitting.collection import Collection
from uarcs.fitting.rollouts import Rollouts
from uarcs.fitting.training import Trained
from uarcs.profiles.confidence import logit, sigmoid
from uarcs.profiles.policy import BRANCH_WIDTH, Forecast
from uarcs.profiles.profile import Manifest

_MOST_QUESTIONS, _LEAST_QUESTIONS = 150, 10
_AT_ONCE = 32
_SHARES_OF_STEPS_ACTED_ON = (0.2, 0.4, 0.6)
_PRIOR_SHIFT = 0.5
"""The standard deviation, in log odds, of the correction expected before any trial."""


@dataclass
class Trial:
    number: int
    found: Rollouts
    price: float | None
    """Of `uarcs`; None is a trial of `greedy`."""
    tokens: int = 0
    confidence: float | None = None
    right: bool = False


async def run_trials(run: Collection, trained: Trained, questions: list[Rollouts]) -> Manifest:
    """With what is left of the budget. A strategy whose trial is too short gets no confidence."""
    manifest = trained.profile.manifest
    forecast = Forecast(manifest.policy, trained.profile.weights.held_out_steps)
    least, most = manifest.policy.tokens_per_solution, forecast.tokens(0)
    prices = cycle(
        [forecast.price_for(least + share * (most - least)) for share in _SHARES_OF_STEPS_ACTED_ON]
    )
    trials = [
        Trial(number, found, price)
        for number, found in enumerate(questions[:_MOST_QUESTIONS])
        for price in ([None] if found.keyed else []) + [next(prices)]
    ]

    async def attempt(trial: Trial, cap: int) -> int:
        problem = trial.found.problem
        solver = Solver(run.backend, profile=trained.without_question(trial.number), seed=manifest.scope.seed)
        strategy = "greedy" if trial.price is None else f"uarcs:price={trial.price}"
        result = await solver.asolve(problem.question, strategy=strategy, kind=problem.kind, budget=cap)
        trial.tokens = result.usage.generated_tokens
        if trial.found.keyed and result.confidence is not None:
            grade = (
                partial(run.grader, problem, result.text)
                if run.grader
                else partial(is_correct, problem, result.answer)
            )
            trial.confidence, trial.right = result.confidence, bool(await asyncio.to_thread(grade))
        run.report("Calibrating", trial.tokens)
        return trial.tokens

    jobs = [
        (cap := (BRANCH_WIDTH + 1) * run.caps[each.found.problem], partial(attempt, each, cap))
        for each in trials
    ]
    await spend(run.budget - run.tokens, jobs, _AT_ONCE)
    stepwise = [trial for trial in trials if trial.price is not None and trial.tokens]
    confidence = dict(manifest.confidence)
    for strategy, own in {
        "greedy": [trial for trial in trials if trial.price is None],
        "uarcs": stepwise,
    }.items():
        seen = [(logit(trial.confidence), trial.right) for trial in own if trial.confidence is not None]
        if (weights := confidence.pop(strategy, None)) and len(seen) >= _LEAST_QUESTIONS:
            confidence[strategy] = [*weights[:-1], weights[-1] + _shift(seen)]
    policy = manifest.policy.model_copy(update={"relief": _relief(stepwise, forecast)})
    return manifest.model_copy(update={"confidence": confidence, "policy": policy})


def _shift(outcomes: list[tuple[float, bool]]) -> float:
    said, right = np.array(outcomes, float).T
    return float(
        brentq(lambda shift: (right - sigmoid(said + shift)).sum() - shift / _PRIOR_SHIFT**2, -50, 50)
    )


def _relief(trials: list[Trial], forecast: Forecast) -> float:
    saved = relievable = 0.0
    for trial in trials:
        # Scaling by the question's own samples takes out most of the noise.
        length = (
            np.mean([each.node.position for each in trial.found.samples])
            / forecast.policy.tokens_per_solution
        )
        saved += length * forecast.tokens(trial.price or 0) - trial.tokens
        relievable += length * forecast.relievable_tokens(trial.price or 0)
    return (
        float(np.clip(saved / relievable, -1, 1)) if relievable and len(trials) >= _LEAST_QUESTIONS else 0.0
    )
