"""Compare the strategies on the recorded questions, and redraw the README's figure. It loads no model."""

import argparse
from pathlib import Path

from record import RECORDING, SIZES, problems_of

import uarcs
from uarcs.cli.eval_display import show_evaluation
from uarcs.evaluation.report import plots, tables

FIGURE = Path("docs/accuracy.svg")
PRICES = (0.0004, 0.00025, 0.00015)
SETS = ("development", "math500", "arc-challenge", "humaneval", "mbpp")


def options_for(name: str) -> dict:
    depth = SIZES[name][1]
    sizes = [size for size in (2, 3, 4, 8, 16) if size <= depth]
    if name in ("humaneval", "mbpp"):
        return {"strategies": ["vote:n=1", *(f"best-of-n:n={size}" for size in sizes)], "verifier": "tests"}
    fixed = [f"{family}:n={size}" for family in ("vote", "weighted-vote", "best-of-n") for size in sizes]
    priced = [f"auto:n={depth},price={price}" for price in PRICES]
    greedy = ["greedy"] * (name == "development")
    return {
        "strategies": [*greedy, "vote:n=1", *fixed, f"adaptive-vote:n={depth}", *priced, f"auto:n={depth}"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--out", type=Path, default=Path("eval"), help="gets a report for each set")
    parser.add_argument("--generate", action="store_true", help="record whatever is missing")
    arguments = parser.parse_args()
    for name in arguments.sets:
        count, depth = SIZES[name]
        evaluation = uarcs.evaluate(
            problems_of(arguments.data, name)[:count],
            depth=depth,
            out=arguments.out / name,
            recording=RECORDING,
            replay_only=not arguments.generate,
            force_answer=False,
            **options_for(name),
        )
        print(f"\n== {name}")
        show_evaluation(evaluation)
        headings, rows = tables.matches(evaluation)
        print(*(" | ".join(row) for row in (headings, *rows)), sep="\n")
        if name == "development":
            svg = plots.accuracy_against(evaluation, "Generated tokens", lambda row: row["generated_tokens"])
            FIGURE.write_text(svg, "utf-8")


if __name__ == "__main__":
    main()
