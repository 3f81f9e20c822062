"""The report's tables, as text. One with nothing to say has no rows."""

from typing import NamedTuple

import numpy as np

from uarcs.reports import analysis
from uarcs.reports.results import Evaluation, Row
from uarcs.reports.scoring import calibration
from uarcs.reports.statistics import mean_interval

_PERCENTILES = (50, 90, 99)


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def accuracy(evaluation: Evaluation) -> Table:
    base, unit = analysis.baseline(evaluation.rows), evaluation.setup.unit
    rows = []
    for row in evaluation.rows:
        right, tokens, cost = row["right"], row["generated_tokens"], evaluation.cost(row)
        low, high = mean_interval(right)
        gain, interval = analysis.gain_over(right, base["right"])
        rows.append(
            [
                row.label + " *" * bool(row["limited"].any()),
                f"{right.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})",
                ""
                if row is base
                else f"{100 * gain:+.1f} ({100 * interval.low:+.1f} to {100 * interval.high:+.1f})",
                *(f"{row[name].mean():.1%}" for name in ("wrong", "truncated", "failed")),
                amount(tokens.mean()),
                amount(tokens.sum() / right.sum()) if right.any() else "",
                f"{row['flops'].mean():.3g}" if evaluation.setup.parameters else "",
                "" if cost is None else f"{cost.mean():.3g}",
            ]
        )
    headings = ["Strategy", "Accuracy", f"Against {base.label}", "Wrong", "Truncated", "Failed"]
    return _without_empty_columns([*headings, unit.title(), "For each solved", "FLOPs", "Cost"], rows)


def matches(evaluation: Evaluation) -> Table:
    base, rows = analysis.baseline(evaluation.rows), []
    for family, own in analysis.families(evaluation.rows).items():
        match = analysis.compute_to_match(own, base)
        flops = (
            saving_text(analysis.compute_to_match(own, base, "flops")) if evaluation.setup.parameters else ""
        )
        needed = (
            "not reached"
            if np.isinf(match.compute)
            else "at most " * match.at_cheapest + amount(match.compute)
        )
        rows.append([family, needed, saving_text(match), flops])
    headings = [
        "Strategy",
        f"{evaluation.setup.unit.title()} to match {base.label}",
        "Times fewer",
        "In FLOPs",
    ]
    return _without_empty_columns(headings, rows)


def latency(evaluation: Evaluation) -> Table:
    rows = [
        [
            row.label,
            *(
                f"{each:.3g} s"
                for each in np.percentile([each.seconds for each in row.timings], _PERCENTILES)
            ),
            str(len(row.timings)),
            "alone" if row.timings[0].alone else "beside other questions",
        ]
        for row in evaluation.rows
        if row.timings
    ]
    return Table(["Strategy", *(f"p{each}" for each in _PERCENTILES), "n", "Run"], rows)


def by_difficulty(evaluation: Evaluation) -> Table:
    bins = analysis.difficulty_bins(evaluation.questions)
    levels = [level for level in np.unique(bins) if level >= 0]
    return Table(
        [
            "Samples right",
            *(f"{analysis.DIFFICULTIES[level]} (n={(bins == level).sum()})" for level in levels),
        ],
        [
            [row.label, *(f"{row['right'][bins == level].mean():.0%}" for level in levels)]
            for row in evaluation.rows
            if levels
        ],
    )


def confidence(evaluation: Evaluation) -> Table:
    rows = []
    for row in evaluation.rows:
        if (given := row["calibrated"] > 0).any():
            error, perfect, brier, count = calibration(row["confidence"][given], row["once_right"][given])
            rows.append([row.label, f"{error:.3f}", f"{perfect:.3f}", f"{brier:.3f}", str(count)])
    return Table(["Strategy", "Calibration error", "If perfect", "Brier score", "n"], rows)


def revisions(evaluation: Evaluation) -> Table:
    def out_of(row: Row, changed: str, revised: str) -> str:
        return f"{row[changed].sum():.0f} of {row[revised].sum():.0f}"

    rows = [
        [row.label, out_of(row, "spoiled", "right_revised"), out_of(row, "mended", "wrong_revised")]
        for row in evaluation.rows
        if row.columns.keys() & {"right_revised", "wrong_revised"}
    ]
    return Table(["Strategy", "Right answers spoiled", "Wrong answers mended"], rows)


def diversity(evaluation: Evaluation) -> Table:
    searched = [row for row in evaluation.rows if row["beams"].any()]
    rows = [[row.label, f"{row['beam_diversity'].sum() / row['beams'].sum():.2f}"] for row in searched]
    return Table(["Strategy", "Diversity"], rows)


def amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}"


def saving_text(match: analysis.Match) -> str:
    return (
        f"{match.saving:.1f} ({match.interval.low:.1f} to {match.interval.high:.1f})" if match.saving else ""
    )


def _without_empty_columns(headings: list[str], rows: list[list[str]]) -> Table:
    kept = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    return Table([headings[place] for place in kept], [[row[place] for place in kept] for row in rows])
