import json
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from uarcs.cli import shared
from uarcs.core.defaults import DEFAULT_MODEL, MOST_QUESTION_CHARS
from uarcs.core.errors import UarcsError


@shared.takes("solve")
def solve(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question; - reads standard input.")],
    chat: Annotated[bool, Option("--chat", help="QUESTION is a JSON list of chat messages.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save the search here, for `uarcs trace`.")
    ] = None,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Answer one question. Ctrl-C returns the best answer so far."""
    from uarcs import Interrupted, Solver
    from uarcs.cli import display

    asked = _read_question(question, chat)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    with Solver(**options) as solver, display.live_view(options.get("model", DEFAULT_MODEL)) as watch:
        try:
            result = solver.solve(asked, watch=watch)
        except Interrupted as interruption:
            (result,) = interruption.results
    if as_json:
        print(json.dumps(result.to_dict()), flush=True)
    else:
        display.show_result(result)
    if out:
        names = (out / ("trace.json" if number == 1 else f"trace-{number}.json") for number in count(1))
        file = next(name for name in names if not name.exists())
        result.trace.save(file)
        print(f"Saved the search as {file}", file=sys.stderr)


def _read_question(argument: str, chat: bool) -> Any:
    text = argument
    if argument == "-":
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as piped:
            try:
                text = piped.read(MOST_QUESTION_CHARS + 1)
            except UnicodeDecodeError:
                raise UarcsError("Standard input is not UTF-8; save the question as UTF-8.") from None
    try:
        return json.loads(text) if chat else text
    except ValueError as error:
        raise UarcsError(
            f'--chat takes JSON such as [{{"role": "user", "content": "..."}}]: {error}.'
        ) from None
