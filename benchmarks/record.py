"""Record samples of the default model for later experiments. Stop it at any time; it resumes."""

import argparse
import random
from functools import partial
from pathlib import Path

from uarcs import Solver
from uarcs.api.blocking import run_cancellable
from uarcs.evaluation.datasets import Problem, read_problems
from uarcs.evaluation.splits import gsm8k_split
from uarcs.fitting.allowance import spend
from uarcs.fitting.rollouts import roll_out

RECORDING = Path("recordings/smollm2-1.7b")
NO_CAP = 10**6


def training_mix(data: Path) -> list[Problem]:
    """Every ten questions hold eight of GSM8K, one of MATH and one of ARC, so any start is a fair mix."""
    gsm8k = gsm8k_split(data / "gsm8k", "fit")
    math = [problem for problem in read_problems(data / "math/math_train.jsonl.gz") if problem.answer]
    random.Random(0).shuffle(math)
    arc = read_problems(data / "arc/ARC-Challenge-Train.jsonl.gz")
    return [
        problem for n in range(len(gsm8k) // 8) for problem in (*gsm8k[8 * n : 8 * n + 8], math[n], arc[n])
    ]


def problems_of(data: Path, split: str) -> list[Problem]:
    return training_mix(data) if split == "training" else gsm8k_split(data / "gsm8k", split)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds gsm8k/, math/ and arc/")
    parser.add_argument("split", choices=["training", "validation", "development", "sealed"])
    parser.add_argument("--questions", type=int, default=600)
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    arguments = parser.parse_args()
    index, count = arguments.shard
    problems = problems_of(arguments.data, arguments.split)[: arguments.questions]
    with Solver(recording=RECORDING, states=True) as solver:

        async def record(number: int) -> int:
            # Without its key, so that a sealed question is never graded here.
            unkeyed = Problem("", problems[number].question, None, problems[number].kind)
            found = await roll_out(
                solver, unkeyed, arguments.samples, NO_CAP, branch=arguments.split != "sealed"
            )
            print(f"question {number}: {found.tokens} tokens", flush=True)
            return found.tokens

        jobs = [(NO_CAP, partial(record, n)) for n in range(len(problems)) if n // 10 % count == index]
        run_cancellable(spend(NO_CAP * len(jobs), jobs, at_once=10))


if __name__ == "__main__":
    main()
