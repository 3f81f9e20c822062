"""Record samples of the default model for later experiments. Stop it at any time; it resumes."""

import argparse
import random
from functools import partial
from pathlib import Path

from uarcs import Solver
from uarcs.api.blocking import run_cancellable
from uarcs.core.defaults import DEFAULT_MODEL, NO_PROFILE
from uarcs.datasets.problems import Problem, read_problems
from uarcs.datasets.splits import gsm8k_split
from uarcs.fitting.allowance import spend
from uarcs.samples.rollouts import roll_out
from uarcs.search.context import Context

RECORDING = Path("recordings/smollm2-1.7b")
NO_CAP = 10**6
DEEP_QUESTIONS, DEEP_SAMPLES = 120, 8
"""The first training questions get more samples than the rest, and a branch."""

FILES = {
    "math500": "math/math500_test.jsonl.gz",
    "arc-challenge": "arc/ARC-Challenge-Test.jsonl.gz",
    "humaneval": "humaneval/HumanEval.jsonl.gz",
    "mbpp": "mbpp/mbpp.jsonl.gz",
}
SIZES = {
    "training": (600, 3),
    "validation": (100, 4),
    "development": (300, 4),
    "sealed": (500, 16),
    "math500": (30, 4),
    "arc-challenge": (60, 4),
    "humaneval": (30, 4),
    "mbpp": (30, 4),
}
"""The questions, and the samples of each, that the recording holds."""
DEEP_DEVELOPMENT = (100, 16)
"""The first development questions have more."""
COOLER = 0.4
"""Validation questions are sampled at this temperature too, and greedily."""


def training_mix(data: Path) -> list[Problem]:
    """Every ten questions hold eight of GSM8K, one of MATH and one of ARC, so any start is a fair mix."""
    gsm8k = gsm8k_split(data / "gsm8k", "fit")
    math = [problem for problem in read_problems(data / "math/math_train.jsonl.gz") if problem.answer]
    random.Random(0).shuffle(math)
    arc = read_problems(data / "arc/ARC-Challenge-Train.jsonl.gz")
    return [
        problem for n in range(len(gsm8k) // 8) for problem in (*gsm8k[8 * n : 8 * n + 8], math[n], arc[n])
    ]


def problems_of(data: Path, name: str) -> list[Problem]:
    if name not in FILES:
        return training_mix(data) if name == "training" else gsm8k_split(data / "gsm8k", name)
    problems = read_problems(data / FILES[name])
    problems = problems[10:510] if name == "mbpp" else problems
    # Some files run from easy to hard.
    random.Random(0).shuffle(problems)
    return problems


async def sample(draws: list[tuple[int, float | None]], context: Context) -> None:
    """Every step is scored too, so that a replay needs no hidden states. Nothing is graded."""
    leaves = await context.finish(fork for draw in draws for fork in context.fork(context.root, *draw))
    if context.verifier:
        await context.score([step for leaf in leaves for step in leaf.steps])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the benchmarks' upstream files")
    parser.add_argument("sets", nargs="+", choices=SIZES)
    parser.add_argument("--questions", type=int)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--recording", type=Path, default=RECORDING)
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    arguments = parser.parse_args()
    index, count = arguments.shard
    # Where no profile scores the samples now, their hidden states are kept for a fit.
    for_a_fit = "training" in arguments.sets or arguments.model != DEFAULT_MODEL
    options = {"profile": NO_PROFILE, "states": True} if for_a_fit else {}
    with Solver(arguments.model, recording=arguments.recording, force_answer=False, **options) as solver:

        async def record(name: str, number: int, problem: Problem) -> int:
            samples = arguments.samples or SIZES[name][1]
            if name == "training" and number < DEEP_QUESTIONS:
                tokens = (await roll_out(solver, problem, max(samples, DEEP_SAMPLES), NO_CAP)).tokens
            else:
                draws = [(samples, None), *[(samples, COOLER), (1, 0)] * (name == "validation")]
                strategy = partial(sample, draws)
                result = await solver.asolve(
                    problem.question, strategy=strategy, kind=problem.kind, budget=NO_CAP
                )
                tokens = result.usage.generated_tokens
            print(f"{name} {number}: {tokens} tokens", flush=True)
            return tokens

        jobs = [
            (NO_CAP, partial(record, name, number, problem))
            for name in arguments.sets
            for number, problem in enumerate(
                problems_of(arguments.data, name)[: arguments.questions or SIZES[name][0]]
            )
            if (number + number // 10) % count == index
        ]
        run_cancellable(spend(NO_CAP * len(jobs), jobs, at_once=20))


if __name__ == "__main__":
    main()
