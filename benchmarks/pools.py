"""`auto` with no profile against the Beta test, on pools that other projects published."""

import argparse
from pathlib import Path

import uarcs
from uarcs.evaluation.analysis import gain_over

POOLS = ("boinf", "rasc_gpt35", "qwen25_math_rm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path)
    files = [file for pool in POOLS for file in sorted((parser.parse_args().pools / pool).iterdir())]
    print("| Pool | n | `adaptive-vote` | `auto` against it | Times fewer tokens |\n|---|---|---|---|---|")
    for file in files:
        beta, auto = uarcs.evaluate(file, strategies=["adaptive-vote", "auto"]).rows
        gain, (low, high) = gain_over(auto["right"], beta["right"])
        print(
            f"| {file.name.split('.json')[0].removeprefix('analysis_')} | {len(beta['right'])} "
            f"| {beta['right'].mean():.1%} | {100 * gain:+.1f} ({100 * low:+.1f} to {100 * high:+.1f}) "
            f"| {beta['generated_tokens'].sum() / auto['generated_tokens'].sum():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
