"""Compare prompts and temperatures on training questions. Replays what the recording holds."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.shared.recorded import RECORDING
from uarcs import Solver
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import read_problems
from uarcs.datasets.splits import gsm8k_split
from uarcs.reports.statistics import paired_interval

INSTRUCTIONS = {
    "bare": "",
    "steps": 'Solve it step by step, then end with "The answer is".',
    "boxed": "Please reason step by step, and put your final answer within \\boxed{}.",
}


def compare(solver: Solver, title: str, problems: list, arms: dict[str, dict]) -> None:
    print(f"\n{title}, n={len(problems)}\n| Arm | Accuracy | Against the first arm | Tokens |")
    first = None
    for name, options in arms.items():
        results = solver.solve_many([problem.question for problem in problems], **options)
        right = [
            is_correct(problem, result.answer) for problem, result in zip(problems, results, strict=True)
        ]
        first = first or right
        low, high = paired_interval(right, first)
        tokens = np.mean([result.usage.generated_tokens for result in results])
        print(f"| {name} | {np.mean(right):.1%} | {low:+.1%} to {high:+.1%} | {tokens:.0f} |", flush=True)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path, help="holds gsm8k/ and arc/")
    data = parser.parse_args(words).data
    gsm8k = gsm8k_split(data / "gsm8k", "fit")
    arc = read_problems(data / "arc/ARC-Challenge-Train.jsonl.gz")
    prompts = {name: {"instruction": instruction} for name, instruction in INSTRUCTIONS.items()}
    best_two = {name: prompts[name] for name in ("bare", "steps")}
    temperatures = {str(each): {"temperature": each, "strategy": "vote:n=4"} for each in (0.7, 0.4, 1.0)}
    with Solver(
        recording=RECORDING, profile="none", strategy="vote:n=1", temperature=0.7, concurrency=56
    ) as solver:
        compare(solver, "GSM8K, one sample", gsm8k[:100], prompts)
        compare(solver, "GSM8K, one sample", gsm8k[:220], best_two)
        compare(solver, "ARC-Challenge, one sample", arc[:60], best_two)
        compare(solver, "GSM8K, the bare question, a vote of four", gsm8k[:30], temperatures)
