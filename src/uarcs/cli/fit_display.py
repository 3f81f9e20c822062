"""A fit's progress and its card, in a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table

from uarcs.cli.display import printable
from uarcs.cli.progress import progress_bar
from uarcs.fitting.collection import FitProgress
from uarcs.profiles.profile import Manifest


@contextmanager
def progress_view() -> Iterator[Callable[[FitProgress], None]]:
    with progress_bar("tokens") as show:

        def watch(progress: FitProgress) -> None:
            if progress.expected_seconds is not None:
                minutes = max(1, round(progress.expected_seconds / 60))
                print(
                    f"About {progress.expected_tokens:,} tokens to generate: roughly {minutes} min here.",
                    file=sys.stderr,
                )
            show(progress.stage, progress.tokens, progress.expected_tokens)

        yield watch


def show_card(manifest: Manifest) -> None:
    console, card, data = Console(highlight=False, markup=False), manifest.card, manifest.data
    console.print(
        f"{manifest.scope.model}, {manifest.encoder} encoder: {data.questions} questions x "
        f"{data.samples_per_question} samples, {data.generated_tokens:,} tokens. Every score is from heads "
        "that did not see the question. Intervals are 95%."
    )
    if data.keyed_questions < data.questions:
        console.print(
            f"Without a key ({data.questions - data.keyed_questions} questions), right means the majority."
        )
    show_figures(card, console)
    if policy := manifest.policy:
        console.print(f"\nDefault signal: {policy.default_signal}. Alpha: {policy.mixture.alpha}.")
    if manifest.decision and (bar := manifest.decision.doomed_below):
        console.print(f"auto abandons a sample at a step valued under {bar}.")
    console.print(
        f"Confidence is calibrated for: {', '.join(manifest.confidence) or 'nothing; that takes answers'}."
    )
    for note in manifest.notes:
        print(printable(note))


def show_figures(card: dict[str, Any], console: Console) -> None:
    def table(*headings: str, rows: list[tuple[str, ...]]) -> None:
        shown = Table(*headings, box=None, pad_edge=False)
        for row in rows:
            shown.add_row(*row)
        if rows:
            console.print("", shown)

    table(
        "Ranking solutions",
        "AUROC",
        "Within a question",
        rows=[
            (name, _figure(each["overall"]), _estimate(each["within"], ".2f"))
            for name, each in card["solutions"].items()
        ],
    )
    table(
        "Ranking steps",
        "AUROC",
        "Calibration error (if perfect)",
        "Brier",
        rows=[(name, _figure(each["auroc"]), *_calibration(each)) for name, each in card["steps"].items()],
    )
    table(
        "Action",
        "Gain in accuracy",
        rows=[(name, _estimate(each, "+.1%")) for name, each in card["actions"].items()],
    )
    if calibrated := card.get("calibration"):
        table(
            "Final answer",
            "Calibration error (if perfect)",
            "Brier",
            rows=[(name.replace("_", " "), *_calibration(each)) for name, each in calibrated.items()],
        )
        if saved := calibrated["confidence"].get("brier_saved"):
            console.print(f"Confidence lowers the vote share's Brier score by {_estimate(saved, '.3f')}.")
    if "votes" not in card:
        return
    votes = card["votes"]
    names = {"one_sample": "one sample", "plain": "plain vote", "weighted": "weighted vote"}
    table(
        "Choosing by",
        "Accuracy",
        rows=[(label, _estimate(votes[name], ".1%")) for name, label in names.items()],
    )
    low, high = votes["gain"]["interval"]
    verdict = "beats" if low > 0 else "loses to" if high < 0 else "cannot yet be told from"
    console.print(f"\nThe weighted vote {verdict} a plain vote: {_estimate(votes['gain'], '+.1%')}.")


def _figure(value: float | None) -> str:
    return "-" if value is None or value != value else f"{value:.2f}"


def _estimate(estimate: dict[str, Any], style: str) -> str:
    if not estimate["n"]:
        return "-"
    low, high = estimate["interval"]
    return f"{estimate['mean']:{style}} ({low:{style}} to {high:{style}}, n={estimate['n']})"


def _calibration(figures: dict[str, Any]) -> tuple[str, str]:
    return f"{figures['error']:.3f} ({figures['perfect_error']:.3f})", f"{figures['brier']:.3f}"
