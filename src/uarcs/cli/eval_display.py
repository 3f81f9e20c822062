"""An evaluation, its estimate and the advice drawn from it, in a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from uarcs.cli.display import printable
from uarcs.evaluation.estimate import SERVED_TOKENS_A_SECOND, TYPICAL_SHARE_OF_CAP, Estimate
from uarcs.reports import tables
from uarcs.reports.advice import Advice
from uarcs.reports.diagnosis import diagnose
from uarcs.reports.results import Evaluation

_LEFT_TO_THE_REPORT = ("For each solved", "FLOPs", "Wrong")
_WIDTH_OF_A_FILE = 200


def show_evaluation(evaluation: Evaluation) -> None:
    headings, rows = tables.accuracy(evaluation)
    kept = [place for place, heading in enumerate(headings) if heading not in _LEFT_TO_THE_REPORT]
    _say([f"{len(evaluation.questions):,} questions. Intervals are 95%."])
    _table([headings[place] for place in kept], [[row[place] for place in kept] for row in rows])
    if any(row["limited"].any() for row in evaluation.rows):
        _say(["* At times it wanted more samples than there were."])
    _say([*(found.message for found in diagnose(evaluation)), *evaluation.setup.notes])


def estimate_text(estimate: Estimate, served: bool) -> str:
    if not estimate.most_generated_tokens:
        return f"{estimate.questions:,} questions are replayed from the pool: no tokens and no money."
    minutes = max(round(estimate.seconds / 60), 1)
    speed = (
        f"{SERVED_TOKENS_A_SECOND} tokens a second for each call" if served else "the speed of a short trial"
    )
    duration = f"{minutes / 60:.1f} h" if minutes > 90 else f"{minutes} min"
    return "\n".join(
        [
            f"{estimate.questions:,} questions, if nothing is recorded yet and a solution takes "
            f"{TYPICAL_SHARE_OF_CAP:.0%} of its length cap:",
            f"Tokens: about {estimate.generated_tokens:,} generated "
            f"(at most {estimate.most_generated_tokens:,}) and {estimate.prompt_tokens:,} read",
            *["Without --max-tokens, a model that thinks gets a higher cap and can take far more."] * served,
            f"Cost: {'unknown without --price' if estimate.cost is None else f'about {estimate.cost:.3g}'}",
            f"Time: about {duration}, at {speed}",
        ]
    )


def show_advice(advice: Advice) -> None:
    _say([f"{advice.n:,} questions. Intervals are 95%."])
    _table(
        ["Model", "Strategy", "Accuracy", f"Cost in {advice.unit}", "p95 seconds"],
        [
            [
                each.model,
                each.label,
                f"{each.accuracy:.1%} ({each.interval.low:.0%} to {each.interval.high:.0%})",
                f"{each.cost:.3g}",
                "-" if each.seconds is None else f"{each.seconds:.3g}",
            ]
            for each in advice.choices
        ],
    )
    if best := advice.best:
        _say(
            [
                f"The cheapest way to {advice.wanted:.1%} is {best.label} on {best.model}:",
                "",
                f"  {best.command}",
                "",
            ]
        )
    elif advice.choices:
        _say([f"Nothing reaches {advice.wanted:.1%}; the best is {advice.choices[-1].accuracy:.1%}."])
    else:
        _say(["Nothing is quick enough; allow more time or more slots, or try a smaller model."])
    _say([*advice.notes, *(f"{found['model']}: {found['message']}" for found in advice.findings)])


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table, console = Table(box=None, pad_edge=False), Console(highlight=False, markup=False)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console.width = console.width if console.is_terminal else _WIDTH_OF_A_FILE
    console.print("", table, "")


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))
