"""Run the strategies that plain samples cannot stand in for, to correct their confidence and spend."""

import asyncio
from dataclasses import dataclass
from functools import partial
from itertools import cycle, takewhile
from typing import Any, cast

import numpy as np
from scipy.optimize import brentq

from uarcs.api.options import SOLUTIONS_IN_DEFAULT_BUDGET
from uarcs.api.solver import Solver
from uarcs.core.errors import CallFailed, UarcsError
from uarcs.datasets.graders import Grader
from uarcs.datasets.grading import is_correct
from uarcs.datasets.setbacks import QUESTION_FAILURES
from uarcs.fitting.allowance import spend
from uarcs.fitting.collection import RolloutSampler
from uarcs.fitting.training import LEAST_QUESTIONS, Trained
from uarcs.profiles.confidence import logit, sigmoid
from uarcs.profiles.difficulty import Table
from uarcs.profiles.policy import BRANCH_WIDTH, FittedPolicy, Forecast
from uarcs.profiles.profile import Manifest
from uarcs.samples.rollouts import Rollouts
from uarcs.search.result import Result

_LEAST_QUESTIONS = 10
_AT_ONCE = 32
_SHARES_OF_STEPS_ACTED_ON = (0.2, 0.4, 0.6)
_PRIOR_SHIFT = 0.5
"""The standard deviation, in log odds, of the correction expected before any trial."""


@dataclass
class CalibrationRun:
    number: int
    found: Rollouts
    strategy: str
    price: float = 0.0
    tokens: int = 0
    confidence: float | None = None
    right: bool = False
    failed: bool = False


async def run_trials(
    run: RolloutSampler, trained: Trained, questions: list[Rollouts], count: int
) -> Manifest:
    """With what is left of the budget. A strategy whose trial is too short gets no confidence."""
    manifest = trained.profile.manifest
    policy = cast(FittedPolicy, manifest.policy)
    forecast = Forecast(policy, trained.profile.weights.held_out_steps)
    least, most = policy.tokens_per_solution, forecast.tokens(0)
    prices = cycle(
        [forecast.price_for(least + share * (most - least)) for share in _SHARES_OF_STEPS_ACTED_ON]
    )
    greedy, stepwise, compared = list[CalibrationRun](), list[CalibrationRun](), list[CalibrationRun]()
    for number, (found, price) in enumerate(zip(questions, prices, strict=False)):
        if number < count:
            stepwise.append(CalibrationRun(number, found, f"uarcs:price={price}", price))
            greedy += [CalibrationRun(number, found, "greedy")] * found.keyed
        compared += [CalibrationRun(number, found, strategy) for strategy in run.compare if found.keyed]

    async def attempt(trial: CalibrationRun, cap: int) -> int:
        problem = trial.found.problem
        solver = Solver(run.backend, profile=trained.without_question(trial.number), seed=manifest.scope.seed)
        # What a search that raises has spent is unknown.
        spent = cap
        try:
            result = await solver.asolve(
                problem.question, strategy=trial.strategy, kind=problem.kind, budget=cap
            )
            spent = result.usage.generated_tokens
            await _mark(trial, result, run.grader)
        except QUESTION_FAILURES as error:
            trial.failed = True
            run.setbacks.fail(problem, "a trial failed and is left out", error)
        run.report("Calibrating", spent)
        return spent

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
    policy = policy.model_copy(
        update={"relief": _relief([each for each in stepwise if each.tokens], forecast)}
    )
    table = manifest.table and _with_compared(manifest.table, compared)
    return manifest.model_copy(update={"confidence": confidence, "policy": policy, "table": table})


async def _mark(trial: CalibrationRun, result: Result, grader: Grader | None) -> None:
    if any(each.ending == "failed" for each in result.candidates):
        raise CallFailed("One of its calls failed.")
    if trial.found.keyed and result.answer is not None:
        grade, content = (grader, result.text) if grader else (is_correct, result.answer)
        trial.right = bool(await asyncio.to_thread(grade, trial.found.problem, content))
        trial.confidence = result.confidence
    trial.tokens = result.usage.generated_tokens


def _with_compared(table: Table, trials: list[CalibrationRun]) -> Table:
    """Strategies are compared on the same questions: those within the budget, on which none failed."""
    accuracy, tokens, failed = dict(table.accuracy), dict(table.tokens), set[int]()
    for strategy in dict.fromkeys(trial.strategy for trial in trials):
        own = (trial for trial in trials if trial.strategy == strategy)
        done = list(takewhile(lambda trial: trial.tokens or trial.failed, own))
        failed |= {place for place, trial in enumerate(done) if trial.failed}
        if (usable := len(set(range(len(done))) - failed)) < LEAST_QUESTIONS:
            raise UarcsError(
                f"The budget covered {len(done)} questions for {strategy}, and {len(done) - usable} failed; "
                "that leaves too few, so raise --budget."
            )
        accuracy[strategy], tokens[strategy] = [each.right for each in done], [each.tokens for each in done]
    kept = [place for place in range(min(map(len, accuracy.values()))) if place not in failed]
    parts: dict[str, dict[Any, list[float]]] = {
        "pass_rates": table.pass_rates,
        "accuracy": accuracy,
        "tokens": tokens,
    }
    return Table.model_validate(
        {name: {key: [each[at] for at in kept] for key, each in part.items()} for name, part in parts.items()}
    )


def _shift(outcomes: list[tuple[float, bool]]) -> float:
    said, right = np.array(outcomes, float).T
    return float(
        brentq(lambda shift: (right - sigmoid(said + shift)).sum() - shift / _PRIOR_SHIFT**2, -50, 50)
    )


def _relief(trials: list[CalibrationRun], forecast: Forecast) -> float:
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
