"""Time `uarcs eval`, report included, on made-up pools of 64 samples a question."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.shared.made_up_pool import write_pool

TARGET_SECONDS = 10
STRATEGIES = ["vote:n=64", "adaptive-vote:n=64", "auto", "weighted-vote:n=64", "best-of-n:n=64"]


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("--questions", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    arguments = parser.parse_args(words)
    print(f"The target is {TARGET_SECONDS} s for each 1,000 questions.")
    with TemporaryDirectory() as folder:
        for questions in arguments.questions:
            write_pool(pool := Path(folder, "pool.jsonl"), questions)
            for strategy in arguments.strategies:
                command = [
                    sys.executable,
                    "-m",
                    "uarcs",
                    "eval",
                    pool,
                    "--strategy",
                    strategy,
                    "--out",
                    folder,
                ]
                started = time.monotonic()
                subprocess.run(command, check=True, capture_output=True)
                seconds, size = time.monotonic() - started, Path(folder, "report.html").stat().st_size
                print(
                    f"{questions:>7,} questions  {strategy:<20}{seconds:6.1f} s  report {size / 1e6:.1f} MB",
                    flush=True,
                )
