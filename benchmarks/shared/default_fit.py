"""The fit that gives the built-in profile, which studies repeat with less to learn from."""

from dataclasses import replace
from pathlib import Path

import uarcs
from benchmarks.shared.recorded import DEEP_QUESTIONS, DEEP_SAMPLES, RECORDING, SIZES, problems_of


def fit_on(data: Path, questions: int = SIZES["training"][0], keyed: bool = True, **options) -> uarcs.Profile:
    training = problems_of(data, "training")[:questions]
    deep = {problem.question for problem in training[:DEEP_QUESTIONS]}
    return uarcs.fit(
        training if keyed else [replace(problem, answer=None) for problem in training],
        samples=lambda problem: DEEP_SAMPLES if problem.question in deep else SIZES["training"][1],
        budget=1_500_000,
        recording=RECORDING,
        **options,
    )
