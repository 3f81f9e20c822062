"""Where the recordings are, and which questions they hold."""

import random
from pathlib import Path

from uarcs import Context, Problem
from uarcs.datasets.problems import read_problems
from uarcs.datasets.splits import gsm8k_split

RECORDINGS = Path(__file__).parents[1] / "recordings"
RECORDING = RECORDINGS / "smollm2-1.7b"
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
