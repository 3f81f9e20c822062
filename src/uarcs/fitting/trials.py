"""Run the strategies that plain samples cannot stand in for, to correct their confidence and spend."""

import asyncio
from dataclasses import dataclass
from functools import partial
from itertools import cycle, takewhile
from typing import Any

import numpy as np
from scipy.optimize import brentq

from uarcs.api.options import SOLUTIONS_IN_DEFAULT_BUDGET
from uarcs.api.solver import Solver
from uarcs.core.errors import UarcsError
from uarcs.evaluation.grading import is_correct
from uarcs.fitting.allowance import spend
from uarcs.fitting.collection import Collection
from uarcs.fitting.rollouts import Rollouts
from uarcs.fitting.training import LEAST_QUESTIONS, Trained
from uarcs.profiles.confidence import logit, sigmoid
from uarcs.profiles.difficulty import Table
from uarcs.profiles.policy import BRANCH_WIDTH, Forecast
from uarcs.profiles.profile import Manifest

_LEAST_QUESTIONS = 10
_AT_ONCE = 32
_SHARES_OF_STEPS_ACTED_ON = (0.2, 0.4, 0.6)
_PRIOR_SHIFT = 0.5
"""The standard deviation, in log odds, of the correction expected before any trial."""


@dataclass
class Trial:
    number: int
    found: Rollouts
    strategy: str
    price: float = 0.0
    tokens: int = 0
    confidence: float | None = None
    right: bool = False


async def run_trials(run: Collection, trained: Trained, questions: list[Rollouts], count: int) -> Manifest:
    """With what is left of the budget. A strategy whose trial is too short gets no confidence."""
    manifest = trained.profile.manifest
    forecast = Forecast(manifest.policy, trained.profile.weights.held_out_steps)
    least, most = manifest.policy.tokens_per_solution, forecast.tokens(0)
    prices = cycle(
        [forecast.price_for(least + share * (most - least)) for share in _SHARES_OF_STEPS_ACTED_ON]
    )
    greedy, stepwise, compared = list[Trial](), list[Trial](), list[Trial]()
    for number, (found, price) in enumerate(zip(questions, prices, strict=False)):
        if number < count:
            stepwise.append(Trial(number, found, f"uarcs:price={price}", price))
            greedy += [Trial(number, found, "greedy")] * found.keyed
        compared += [Trial(number, found, strategy) for strategy in run.compare if found.keyed]

    async def attempt(trial: Trial, cap: int) -> int:
        problem = trial.found.problem
        solver = Solver(run.backend, profile=trained.without_question(trial.number), seed=manifest.scope.seed)
        result = await solver.asolve(problem.question, strategy=trial.strategy, kind=problem.kind, budget=cap)
        trial.tokens = result.usage.generated_tokens
        if trial.found.keyed and result.answer is not None:
            grade = (
                partial(run.grader, problem, result.text)
                if run.grader
                else partial(is_correct, problem, result.answer)
            )
            trial.confidence, trial.right = result.confidence, bool(await asyncio.to_thread(grade))
        run.report("Calibrating", trial.tokens)
        return trial.tokens

    solutions = [(trial, 1) for trial in greedy] + [(trial, BRANCH_WIDTH + 1) for trial in stepwise]
    solutions += [(trial, SOLUTIONS_IN_DEFAULT_BUDGET) for trial in compared]
    jobs = [
        (cap := size * run.caps[trial.found.problem], partial(attempt, trial, cap))
        for trial, size in sorted(solutions, key=lambda pair: pair[0].number)
    ]
    await spend(run.budget - run.tokens, jobs, _AT_ONCE * run.workers)
    confidence = dict(manifest.confidence)
    for strategy, own in {"greedy": greedy, "uarcs": stepwise}.items():
        seen = [(logit(trial.confidence), trial.right) for trial in own if trial.confidence is not None]
        if (weights := confidence.pop(strategy, None)) and len(seen) >= _LEAST_QUESTIONS:
            confidence[strategy] = [*weights[:-1], weights[-1] + _shift(seen)]
    policy = manifest.policy.model_copy(
        update={"relief": _relief([each for each in stepwise if each.tokens], forecast)}
    )
    table = manifest.table and _with_compared(manifest.table, compared)
    return manifest.model_copy(update={"confidence": confidence, "policy": policy, "table": table})


def _with_compared(table: Table, trials: list[Trial]) -> Table:
    """Strategies are compared on the same questions, so the table ends where the budget did."""
    accuracy, tokens = dict(table.accuracy), dict(table.tokens)
    for strategy in dict.fromkeys(trial.strategy for trial in trials):
        done = list(
            takewhile(lambda trial: trial.tokens, (trial for trial in trials if trial.strategy == strategy))
        )
        if len(done) < LEAST_QUESTIONS:
            raise UarcsError(
                f"The budget covered {len(done)} questions for {strategy}, too few; raise --budget."
            )
        accuracy[strategy], tokens[strategy] = [each.right for each in done], [each.tokens for each in done]
    count = min(map(len, accuracy.values()))
    parts: dict[str, dict[Any, list[float]]] = {
        "pass_rates": table.pass_rates,
        "accuracy": accuracy,
        "tokens": tokens,
    }
    return Table.model_validate(
        {name: {key: each[:count] for key, each in part.items()} for name, part in parts.items()}
    )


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
        saved += length * forecast.tokens(trial.price) - trial.tokens
        relievable += length * forecast.relievable_tokens(trial.price)
    return (
        float(np.clip(saved / relievable, -1, 1)) if relievable and len(trials) >= _LEAST_QUESTIONS else 0.0
    )
