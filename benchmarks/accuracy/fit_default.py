"""Fit the default model's profile on the recorded training mix. With no options, the one that ships."""

import argparse
from pathlib import Path

from benchmarks.shared.default_fit import fit_on
from benchmarks.shared.recorded import SIZES
from uarcs.cli import fit_display
from uarcs.profiles.shipped import FOLDER

TRIALS = 50


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--questions", type=int, default=SIZES["training"][0])
    parser.add_argument("--trials", type=int, default=TRIALS)
    arguments = parser.parse_args(words)
    with fit_display.progress_view() as watch:
        profile = fit_on(arguments.data, arguments.questions, trials=arguments.trials, watch=watch)
    profile.save(arguments.out)
    fit_display.show_card(profile.manifest)
