"""Accuracy and cost of strategies on the same questions. Replays what the recording holds."""

import argparse
import asyncio
from pathlib import Path
from statistics import fmean

from record import RECORDING, problems_of

from uarcs import Solver
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.evaluation.grading import is_correct
from uarcs.evaluation.statistics import wilson_interval


async def measure(solver: Solver, strategy: str, problems: list) -> str:
    results = await asyncio.gather(
        *(solver.asolve(each.question, kind=each.kind, strategy=strategy) for each in problems)
    )
    right = sum(is_correct(problem, result.answer) for problem, result in zip(problems, results, strict=True))
    low, high = wilson_interval(right, len(problems))
    tokens = fmean(result.usage.generated_tokens for result in results)
    return f"| `{strategy}` | {right / len(problems):.0%} ({low:.0%} to {high:.0%}) | {tokens:,.0f} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=["training", "validation", "development"])
    parser.add_argument("strategies", nargs="+")
    parser.add_argument("--questions", type=int, default=300)
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--larger-model", help=f"for cascade; the model itself is {DEFAULT_MODEL}")
    arguments = parser.parse_args()
    problems = problems_of(arguments.data, arguments.split)[: arguments.questions]
    print(f"| Strategy | Accuracy, n={len(problems)} | Generated tokens |\n|---|---|---|")
    with Solver(
        recording=RECORDING, profile=arguments.profile, larger_model=arguments.larger_model
    ) as solver:
        print(
            *await asyncio.gather(*(measure(solver, each, problems) for each in arguments.strategies)),
            sep="\n",
        )


if __name__ == "__main__":
    asyncio.run(main())
