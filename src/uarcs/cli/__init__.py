"""The `uarcs` command: a thin front over the public API. Commands import what they need when they run."""

import os
import sys

import typer

from uarcs.cli.advise import advise
from uarcs.cli.evaluate import evaluate
from uarcs.cli.fit import fit
from uarcs.cli.serve import serve
from uarcs.cli.solve import solve
from uarcs.cli.trace import trace
from uarcs.core.errors import UarcsError

app = typer.Typer(
    help="Get the most accuracy out of a language model for a given compute budget.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(solve)
app.command()(fit)
app.command("eval")(evaluate)
app.command()(advise)
app.command()(trace)
app.command()(serve)


def main() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        app(prog_name="uarcs")
    except (UarcsError, OSError) as error:
        print(f"uarcs: {error}", file=sys.stderr)
        sys.exit(2)
