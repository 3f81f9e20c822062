"""Record samples of the default model for later experiments. Stop it at any time; it resumes."""

import argparse
import random
from functools import partial
from pathlib import Path

from uarcs import Solver
from uarcs.api.blocking import run_cancellable
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.evaluation.datasets import Problem, read_problems
from uarcs.evaluation.splits import gsm8k_split
from uarcs.fitting.allowance import spend
from uarcs.fitting.rollouts import roll_out

RECORDING = Path("recordings/smollm2-1.7b")
NO_CAP = 10**6
DEEP_QUESTIONS, DEEP_SAMPLES = 120, 8
"""The first training questions get more samples than the rest, and a branch."""

FILES = {
    "math500": "math/math500_test.jsonl.gz",
    "arc-challenge": "arc/ARC-Challenge-Test.jsonl.gz",
    "humaneval": "humaneval/HumanEval.jsonl.gz",
    "mbpp": "mbpp/mbpp.jsonl.gz",
    "bbh": "bbh/logical_deduction_three_objects.json",
}
SIZES = {
    "training": (600, 3),
    "validation": (0, 0),
    "development": (300, 4),
    "sealed": (0, 0),
    "math500": (30, 4),
    "arc-challenge": (60, 4),
    "humaneval": (30, 4),
    "mbpp": (30, 4),
    "bbh": (50, 2),
}
"""The questions, and the samples of each, that the recording holds."""
DEEP_DEVELOPMENT = (100, 16)
"""The first development questions have more."""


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
    with Solver(arguments.model, recording=arguments.recording, profile="none", states=True) as solver:

        async def record(name: str, number: int, problem: Problem) -> int:
            deep = name == "training" and number < DEEP_QUESTIONS
            samples = max(arguments.samples or SIZES[name][1], DEEP_SAMPLES * deep)
            # Without its key, so that a sealed question is never graded here.
            unkeyed = Problem("", problem.question, None, problem.kind)
            found = await roll_out(solver, unkeyed, samples, NO_CAP, branch=deep)
            print(f"{name} {number}: {found.tokens} tokens", flush=True)
            return found.tokens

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
