"""Fit the default model's profile on the recorded training mix. With no options, the one that ships."""

import argparse
from dataclasses import replace
from pathlib import Path

from record import DEEP_QUESTIONS, DEEP_SAMPLES, RECORDING, SIZES, problems_of

import uarcs
from uarcs.cli import fit_display
from uarcs.profiles.shipped import FOLDER

TRIALS = 50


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--questions", type=int, default=SIZES["training"][0])
    parser.add_argument("--trials", type=int, default=TRIALS)
    arguments = parser.parse_args()
    with fit_display.progress_view() as watch:
        profile = fit_on(arguments.data, arguments.questions, trials=arguments.trials, watch=watch)
    profile.save(arguments.out)
    fit_display.show_card(profile.manifest)


if __name__ == "__main__":
    main()
