"""Compare prompts and temperatures on training questions. Replays what the recording holds."""

import argparse
from pathlib import Path

import numpy as np

from uarcs import Solver
from uarcs.evaluation.datasets import read_problems
from uarcs.evaluation.grading import is_correct
from uarcs.evaluation.splits import gsm8k_split
from uarcs.evaluation.statistics import paired_interval

INSTRUCTIONS = {
    "bare": "",
    "steps": 'Solve it step by step, then end with "The answer is".',
    "boxed": "Please reason step by step, and put your final answer within \\boxed{}.",
}


def compare(solver: Solver, title: str, problems: list, arms: dict[str, dict]) -> None:
    print(f"\n{title}, n={len(problems)}\n| Arm | Accuracy | Against the first arm | One sample | Tokens |")
    first = None
    for name, options in arms.items():
        results = solver.solve_many([problem.question for problem in problems], **options)
        pairs = list(zip(problems, results, strict=True))
        right = [is_correct(problem, result.answer) for problem, result in pairs]
        single = np.mean(
            [np.mean([is_correct(p, c.answer) for c in result.candidates]) for p, result in pairs]
        )
        first = first or right
        low, high = paired_interval(right, first)
        tokens = np.mean([result.usage.generated_tokens for result in results])
        print(
            f"| {name} | {np.mean(right):.1%} | {low:+.1%} to {high:+.1%} | {single:.1%} | {tokens:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds gsm8k/ and arc/")
    parser.add_argument("--recording", type=Path, default=Path("recordings/smollm2-1.7b"))
    parser.add_argument(
        "--only",
        nargs="+",
        choices=["math", "choice", "temperature"],
        default=["math", "choice", "temperature"],
    )
    parser.add_argument("--prompts", nargs="+", choices=INSTRUCTIONS, default=list(INSTRUCTIONS))
    arguments = parser.parse_args()
    gsm8k = gsm8k_split(arguments.data / "gsm8k", "fit")
    prompts = {name: {"instruction": INSTRUCTIONS[name], "temperature": 0.7} for name in arguments.prompts}
    with Solver(recording=arguments.recording, strategy="vote:n=1", concurrency=56) as solver:
        if "math" in arguments.only:
            compare(solver, "GSM8K, one sample at 0.7", gsm8k[:220], prompts)
        if "choice" in arguments.only:
            arc = read_problems(arguments.data / "arc/ARC-Challenge-Train.jsonl.gz")[:60]
            compare(
                solver,
                "ARC-Challenge, one sample at 0.7",
                arc,
                {k: v for k, v in prompts.items() if k != "boxed"},
            )
        if "temperature" in arguments.only:
            arms = {str(t): {"temperature": t, "strategy": "vote:n=4"} for t in (0.7, 0.4, 1.0)}
            compare(solver, "GSM8K, a vote of four with the default prompt", gsm8k[:30], arms)


if __name__ == "__main__":
    main()
