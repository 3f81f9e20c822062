"""`auto` with no profile against the Beta test, on the recording and on pools that others published."""

import argparse
from pathlib import Path

import uarcs
from benchmarks.shared.comparisons import Study, in_points, run
from benchmarks.shared.recorded import SIZES
from uarcs.reports.analysis import gain_over
from uarcs.reports.results import Evaluation

POOLS = ("boinf", "rasc_gpt35", "qwen25_math_rm")


def show(name: str, evaluation: Evaluation) -> None:
    beta, auto = evaluation.rows
    gain = in_points(*gain_over(auto["right"], beta["right"]))
    print(
        f"| {name} | {len(beta['right'])} | {beta['right'].mean():.1%} "
        f"| {gain} "
        f"| {beta['generated_tokens'].sum() / auto['generated_tokens'].sum():.2f} |",
        flush=True,
    )


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    data, strategies = parser.parse_args(words).data, ["adaptive-vote", "auto"]
    print("| Samples | n | `adaptive-vote` | `auto` against it | Times fewer tokens |\n|---|---|---|---|---|")
    show("ours", run(Study("sealed", *SIZES["sealed"], strategies), data, profile="none", replay_only=True))
    for file in (file for pool in POOLS for file in sorted((data / "pools" / pool).iterdir())):
        show(
            file.name.split(".json")[0].removeprefix("analysis_"), uarcs.evaluate(file, strategies=strategies)
        )
