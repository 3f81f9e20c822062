"""Progress and time left, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_SPEED_WINDOW_SECONDS = 300


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[str, int, int], None]]:
    """Takes a stage, what is done and the total. Where there is no terminal, a line for each twentieth."""
    console = Console(stderr=True, highlight=False)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn(), "left")
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        speed_estimate_period=_SPEED_WINDOW_SECONDS,
        refresh_per_second=1,
    )
    task, logged = bar.add_task(""), set()

    def show(stage: str, done: int, total: int) -> None:
        bar.update(task, description=stage, completed=done, total=total)
        if console.is_terminal:
            bar.start()
        elif (mark := (stage, 20 * done // max(total, 1))) not in logged:
            logged.add(mark)
            left = bar.tasks[0].time_remaining
            minutes = f", {left / 60:.0f} min left" if left and left >= 60 else ""
            console.print(f"{stage}: {done:,} of {total:,} {unit}{minutes}")

    try:
        yield show
    finally:
        bar.live.stop()
