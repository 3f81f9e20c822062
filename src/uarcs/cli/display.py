"""The live view and the final answer, in a terminal."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from uarcs.search.result import Progress, Result

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BRANCHES_SHOWN = 12
_VOTES_SHOWN = 5
_ANSWER_WIDTH = 24
_ENDINGS = {
    "confident": "more samples were unlikely to change the answer",
    "passed": "the verifier accepted a solution",
    "finished": "the strategy ran to its end",
    "truncated": "no solution ended within --max-tokens or the model's context",
    "budget": "the --budget or --max-cost ran out",
    "deadline": "the --deadline passed",
    "interrupted": "by Ctrl-C",
    "failed": "the note says why",
}


def printable(text: str) -> str:
    """Text from a user or a model must not drive the terminal."""
    return _CONTROL_CHARACTERS.sub("", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


@contextmanager
def live_view(model: str) -> Iterator[Callable[[Progress], None] | None]:
    """Yields what to call with progress, or None where standard error is not a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    console.print(Text(f"Loading {model}", "dim"))
    live = Live(console=console, transient=True, auto_refresh=False)

    def watch(progress: Progress) -> None:
        # Started late, so that it does not fight the progress bars of a download.
        live.start()
        live.update(_progress_view(progress, console.width), refresh=True)

    try:
        yield watch
    finally:
        live.stop()


def show_result(result: Result) -> None:
    console, usage = Console(soft_wrap=True, highlight=False), result.usage
    console.print(Text(printable(result.text).strip()), end="\n\n")
    if result.answer is None:
        answer = Text("none", "bold red")
    elif "\n" in result.answer or result.answer == result.text.strip():
        answer = Text("above", "bold green")
    else:
        answer = Text(printable(result.answer), "bold green")
    compute = f"{usage.flops / 1e12:.3g} TFLOP, " if usage.flops else ""
    rows: list[tuple[str, Text | str]] = [
        ("Answer", answer + (" (forced from an unfinished solution)" if result.forced else "")),
        ("Chance", "" if result.confidence is None else f"{result.confidence:.0%} that it is right"),
        ("Votes", _votes(result.votes) if len(result.candidates) > 1 else ""),
        ("Stopped", f"{result.ending}: {_ENDINGS[result.ending]}"),
        (
            "Cost",
            f"{usage.generated_tokens:,} generated + {usage.prompt_tokens:,} prompt tokens, "
            f"{compute}{usage.seconds:.1f} s" + " (estimated)" * usage.estimated,
        ),
        ("Price", "" if usage.cost is None else f"{usage.cost:.6f}"),
        *(("Note", printable(note)) for note in result.notes),
    ]
    for label, value in rows:
        if value:
            console.print(Text.assemble((f"{label:9}", "dim"), value))


def _votes(votes: dict[str, int]) -> str:
    shown = [
        f"{one_line(answer)[:_ANSWER_WIDTH]} ({count})"
        for answer, count in list(votes.items())[:_VOTES_SHOWN]
    ]
    return ", ".join(shown) + (f" and {len(votes) - len(shown)} more" if len(votes) > len(shown) else "")


def _progress_view(progress: Progress, width: int) -> RenderableType:
    left = progress.budget - progress.generated_tokens
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_row("Budget", ProgressBar(progress.budget, left, width=min(40, width // 2)))
    table.add_row("", f"{left:,} of {progress.budget:,} tokens left, {progress.seconds:.0f} s")
    table.add_row("Votes", Text(_votes(progress.votes) or "none yet"))
    for label, text in progress.branches[:_BRANCHES_SHOWN]:
        table.add_row(f"Branch {label[-7:]}", Text(one_line(text)[-max(width - 18, 10) :]))
    hidden = len(progress.branches) - _BRANCHES_SHOWN
    return Group(table, Text(f"and {hidden} more branches", "dim")) if hidden > 0 else table
