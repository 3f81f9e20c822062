"""Time `uarcs eval`, report included, on made-up pools of 64 samples a question."""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SAMPLES, TARGET_SECONDS = 64, 10
STRATEGIES = ["vote:n=64", "adaptive-vote:n=64", "auto", "weighted-vote:n=64", "best-of-n:n=64"]


def write_pool(file: Path, questions: int) -> None:
    rng = random.Random(0)
    with file.open("w") as lines:
        for number in range(questions):
            rate = rng.betavariate(0.7, 0.9)
            answers = [number + (rng.random() > rate) * int(rng.paretovariate(0.7)) for _ in range(SAMPLES)]
            samples = [
                {
                    "answer": each,
                    "tokens": rng.randint(50, 400),
                    "score": rng.betavariate(2 + (each == number), 2),
                }
                for each in answers
            ]
            print(
                json.dumps({"question": f"What is {number} + 0?", "answer": number, "samples": samples}),
                file=lines,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    arguments = parser.parse_args()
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


if __name__ == "__main__":
    main()
