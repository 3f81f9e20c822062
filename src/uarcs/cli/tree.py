"""Draw a trace. The chosen solution runs down the margin, and each rival is indented where it forks off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jinja2 import Environment, PackageLoader
from rich.console import Console
from rich.table import Table
from rich.text import Text

from uarcs.cli.display import one_line
from uarcs.core.trace import Trace, TraceStep

_DOUBTFUL_NATS = 0.8


class Row(NamedTuple):
    step: TraceStep
    depth: int
    opens_branch: bool

    @property
    def doubtful(self) -> bool:
        return self.step.uncertainty >= _DOUBTFUL_NATS

    @property
    def score(self) -> str:
        return "" if self.step.score is None else f"{self.step.score:.2f}"

    @property
    def outcome(self) -> str:
        step = self.step
        answer = step.answer and f"answer {one_line(step.answer)[:40]}"
        return ", ".join(
            filter(None, ("pruned" * step.pruned, None if step.ending == "finished" else step.ending, answer))
        )


def rows(trace: Trace) -> Iterator[Row]:
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    sizes = [1] * len(trace.steps)
    for index, step in reversed(list(enumerate(trace.steps))):
        children[step.parent].append(index)
        if step.parent is not None:
            sizes[step.parent] += sizes[index]

    def below(parent: int | None, depth: int) -> list[tuple[int, int, bool]]:
        if not children[parent]:
            return []
        main = max(children[parent], key=lambda index: (trace.steps[index].chosen, sizes[index]))
        return [
            (main, depth, False),
            *((rival, depth + 1, True) for rival in children[parent] if rival != main),
        ]

    stack = below(None, 0)
    while stack:
        index, depth, opens_branch = stack.pop()
        yield Row(trace.steps[index], depth, opens_branch)
        stack += below(index, depth)


def summary(trace: Trace) -> str:
    answer = "no answer" if trace.answer is None else f"answer {one_line(trace.answer)[:60]}"
    return f"{trace.strategy} on {trace.model}: {answer}, {trace.generated_tokens:,} tokens ({trace.ending})"


def show(trace: Trace) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Entropy", justify="right")
    scored = any(step.score is not None for step in trace.steps)
    if scored:
        table.add_column("Score", justify="right")
    table.add_column("Action")
    table.add_column("Step")
    for row in rows(trace):
        guide = "│ " * (row.depth - 1) + ("├─" if row.opens_branch else "│ ") + "○ " if row.depth else "● "
        text = Text(one_line(row.step.text), "bold" if row.step.chosen else "dim")
        step = Table.grid()
        step.add_column(no_wrap=True)
        step.add_column(overflow="fold")
        step.add_row(guide, text + Text(f" [{row.outcome}]" if row.outcome else "", "cyan"))
        entropy = Text(f"{row.step.uncertainty:.2f}", "red" if row.doubtful else "")
        table.add_row(entropy, *[row.score] * scored, Text(one_line(row.step.action or "")), step)
    console = Console()
    console.print(Text(one_line(trace.question), "bold"), Text(one_line(summary(trace))), "", table, sep="\n")


def as_page(trace: Trace) -> str:
    template = Environment(loader=PackageLoader("uarcs.cli", "."), autoescape=True).get_template("trace.html")
    return template.render(trace=trace, summary=summary(trace), rows=rows(trace))
