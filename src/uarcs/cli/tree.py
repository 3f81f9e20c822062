"""Draw a trace, in a terminal or as a page."""

from jinja2 import Environment, PackageLoader
from rich.console import Console
from rich.table import Table
from rich.text import Text

from uarcs.cli.display import one_line
from uarcs.reports.outline import outline, summary
from uarcs.search.trace import Trace


def show(trace: Trace) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Entropy", justify="right")
    scored = any(step.score is not None for step in trace.steps)
    if scored:
        table.add_column("Score", justify="right")
    table.add_column("Action")
    table.add_column("Step")
    for row in outline(trace):
        guide = "│ " * (row.depth - 1) + ("├─" if row.opens_branch else "│ ") + "○ " if row.depth else "● "
        text = Text(one_line(row.step.text), "bold" if row.step.chosen else "dim")
        step = Table.grid()
        step.add_column(no_wrap=True)
        step.add_column(overflow="fold")
        step.add_row(guide, text + Text(f" [{one_line(row.outcome)}]" if row.outcome else "", "cyan"))
        entropy = Text(f"{row.step.uncertainty:.2f}", "red" if row.doubtful else "")
        table.add_row(entropy, *[row.score] * scored, Text(one_line(row.step.action or "")), step)
    console = Console()
    console.print(Text(one_line(trace.question), "bold"), Text(one_line(summary(trace))), "", table, sep="\n")


def as_page(trace: Trace) -> str:
    template = Environment(loader=PackageLoader("uarcs", "."), autoescape=True).get_template("cli/trace.html")
    return template.render(trace=trace, summary=summary(trace), rows=outline(trace))
