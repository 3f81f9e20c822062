"""The report's figures, as SVG."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from uarcs.reports import analysis
from uarcs.reports.results import Column, Evaluation, Row
from uarcs.reports.statistics import mean_interval

_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "uarcs",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d")
_MARKERS = "osD^vP"
_RELIABILITY_BINS = 8


def accuracy_against(
    evaluation: Evaluation, name: str, measure: Callable[[Row], Column | None]
) -> str | None:
    """Accuracy against one measure of compute. None where that measure is unknown."""
    spent = {row.label: measure(row) for row in evaluation.rows}
    known = {
        label: float(each.mean()) for label, each in spent.items() if each is not None and each.mean() > 0
    }
    if not known:
        return None
    with _plot(f"{name} for a question", "Accuracy", out := io.StringIO()) as axes:
        for family, rows, style in _styled(evaluation):
            if rows := sorted((row for row in rows if row.label in known), key=lambda row: known[row.label]):
                x, y = [known[row.label] for row in rows], [row["right"].mean() for row in rows]
                axes.plot(x, y, label=family, **style)
                low, high = np.transpose([mean_interval(row["right"]) for row in rows])
                axes.vlines(x, low, high, style["color"], alpha=0.3)
        if name.lower().endswith(evaluation.setup.unit):
            _upper_bound(axes, evaluation)
    return out.getvalue()


def frontier(evaluation: Evaluation) -> str | None:
    if not (points := analysis.frontier(evaluation)):
        return None
    with _plot(f"Generated {evaluation.setup.unit} for a question", "Accuracy", out := io.StringIO()) as axes:
        _curves(axes, evaluation, "generated_tokens", "right")
        axes.plot(*np.transpose(points), color="black", label="best by known difficulty")
    return out.getvalue()


def wrong_picks(evaluation: Evaluation) -> str | None:
    if not any(row["solutions"].max() > 1 for row in evaluation.rows):
        return None
    with _plot("Solutions in hand", "Wrong pick with a right one in hand", out := io.StringIO()) as axes:
        _curves(axes, evaluation, "solutions", "missed")
    return out.getvalue()


def reliability(evaluation: Evaluation) -> str | None:
    """Accuracy against stated confidence, for each family's dearest row."""
    dearest = [(rows[-1], style) for _, rows, style in _styled(evaluation) if rows[-1]["calibrated"].any()]
    if not dearest:
        return None
    with _plot("Confidence", "Share right", out := io.StringIO(), log=False) as axes:
        axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
        for row, style in dearest:
            said, right = (row[name][row["calibrated"] > 0] for name in ("confidence", "once_right"))
            bins = np.array_split(np.argsort(said), np.clip(len(said) // 20, 1, _RELIABILITY_BINS))
            axes.plot(
                *([each[part].mean() for part in bins] for each in (said, right)), label=row.label, **style
            )
    return out.getvalue()


@contextmanager
def _plot(x: str, y: str, out: io.StringIO, log: bool = True) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((7.4, 3.9), layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=x, ylabel=y)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        yield axes
        if log:
            axes.set_xscale("log")
            low, high = axes.get_xlim()
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axes.xaxis.set_major_formatter(EngFormatter(sep="") if high > 1e4 else "{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        figure.legend(loc="outside right upper")
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})


def _styled(evaluation: Evaluation) -> Iterator[tuple[str, list[Row], dict[str, Any]]]:
    styles = zip(analysis.families(evaluation.rows).items(), cycle(_COLOURS), cycle(_MARKERS), strict=False)
    for (family, rows), colour, marker in styles:
        yield family, rows, {"color": colour, "marker": marker, "markersize": 5}


def _curves(axes: Axes, evaluation: Evaluation, x: str, y: str) -> None:
    for family, rows, style in _styled(evaluation):
        points = sorted((max(row[x].mean(), 0.1), row[y].mean()) for row in rows)
        axes.plot(*np.transpose(points), label=family, **style)


def _upper_bound(axes: Axes, evaluation: Evaluation) -> None:
    if len(bound := analysis.pass_at(evaluation.questions)) > 1:
        length = np.mean([each.tokens for each in evaluation.questions if each.right])
        sizes, rates = np.transpose(bound)
        axes.plot(sizes * length, rates, "--", color="grey", label="pass@N (upper bound)")
