"""Compare the strategies on the recorded questions, and redraw the figures. It loads no model."""

import argparse
from pathlib import Path

from benchmarks.shared.comparisons import PRICES, WHOLE, Study, fixed, gain_at_equal_tokens, in_points, run
from benchmarks.shared.recorded import DEEP_DEVELOPMENT, SIZES
from uarcs.cli.eval_display import show_evaluation
from uarcs.reports import analysis, plots, tables
from uarcs.reports.analysis import sizes_up_to
from uarcs.reports.results import Evaluation


def whole_samples(depth: int) -> list[str]:
    adaptive = [f"adaptive-vote:n={size}" for size in sizes_up_to(depth) if size >= 4]
    return [*fixed(depth), *adaptive, *(f"auto:n={depth},price={each}" for each in PRICES), f"auto:n={depth}"]


def other_benchmark(name: str) -> Study:
    count, depth = SIZES[name]
    if name in ("humaneval", "mbpp"):
        best = [f"best-of-n:n={size}" for size in sizes_up_to(depth)[1:]]
        return Study(name, count, depth, ["vote:n=1", *best, "uarcs"], verifier="tests")
    return Study(name, count, depth, [*whole_samples(depth), "uarcs"])


STUDIES = {
    "development": Study("development", *SIZES["development"], ["greedy", *whole_samples(4)]),
    "sealed": Study(
        "sealed", *SIZES["sealed"], ["greedy", *whole_samples(16), "uarcs"], figure=Path("docs/accuracy.svg")
    ),
    "controller": Study(
        "development",
        100,
        4,
        [
            *fixed(4),
            *(f"uarcs:every={steps}" for steps in (1, 2, 4)),
            *(f"uarcs:below={value}" for value in (0.25, 0.4, 0.6)),
            "uarcs:signal=proposal",
            "uarcs",
        ],
        mean_budgets=(260, 340, 440),
        figure=Path("docs/controller.svg"),
    ),
    "trees": Study(
        "development",
        20,
        8,
        [
            *fixed(8),
            *(f"{search}:n={size},m=2" for search in ("dvts", "beam") for size in (2, 4, 8)),
            *(f"revise:length={length}" for length in (2, 3, 4)),
        ],
    ),
    "compute-optimal": Study(
        "development", *DEEP_DEVELOPMENT, [*fixed(8), "compute-optimal"], (400, 800, 1600)
    ),
} | {name: other_benchmark(name) for name in ("math500", "arc-challenge", "humaneval", "mbpp")}


def against_adaptive_vote(evaluation: Evaluation, depth: int) -> None:
    rows = {row.strategy: row for row in evaluation.rows}
    if (auto := rows.get(f"auto:n={depth}")) and (beta := rows.get(f"adaptive-vote:n={depth}")):
        gain = in_points(*analysis.gain_over(auto["right"], beta["right"]))
        saving = beta["generated_tokens"].mean() / auto["generated_tokens"].mean()
        print(f"`auto` against `adaptive-vote`: {gain}, with {saving:.2f} times fewer tokens")


def at_equal_tokens(evaluation: Evaluation) -> None:
    """Each search against whole samples of the same mean cost."""
    families = analysis.families(evaluation.rows)
    if not families.keys() >= set(WHOLE):
        return
    print("Search | Tokens | Accuracy", *(f"Against {name}" for name in WHOLE), sep=" | ")
    for family, rows in families.items():
        if family not in (*WHOLE, "greedy", "adaptive-vote"):
            curves = (
                families[name] if name == "vote" else [families["vote"][0], *families[name]] for name in WHOLE
            )
            gains = [in_points(*gain_at_equal_tokens(rows, curve)) for curve in curves]
            spent = [row["generated_tokens"].mean() for row in rows]
            accuracy = ", ".join(f"{row['right'].mean():.0%}" for row in rows)
            print(family, ", ".join(f"{each:.0f}" for each in spent), accuracy, *gains, sep=" | ")


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument("--out", type=Path, default=Path("eval"), help="gets a report for each study")
    parser.add_argument("--generate", action="store_true", help="record whatever is missing")
    arguments = parser.parse_args(words)
    for name in arguments.studies:
        study = STUDIES[name]
        evaluation = run(study, arguments.data, out=arguments.out / name, replay_only=not arguments.generate)
        print(f"\n== {name}")
        show_evaluation(evaluation)
        for headings, rows in (tables.matches(evaluation), tables.confidence(evaluation)):
            print(*(" | ".join(row) for row in (headings, *rows)), sep="\n")
        against_adaptive_vote(evaluation, study.depth)
        at_equal_tokens(evaluation)
        if study.figure:
            svg = plots.accuracy_against(evaluation, "Generated tokens", lambda row: row["generated_tokens"])
            study.figure.write_text(svg, "utf-8")
