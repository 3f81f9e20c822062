import json
import os
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from uarcs.core.defaults import DEFAULT_MODEL, MOST_QUESTION_CHARS
from uarcs.core.errors import UarcsError


def solve(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question; - reads standard input.")],
    model: Annotated[str, Option(metavar="NAME", help="Hub name or folder.")] = DEFAULT_MODEL,
    strategy: Annotated[
        str,
        Option(
            metavar="SPEC", help="auto, uarcs, greedy, vote or adaptive-vote; options inline, as in vote:n=8."
        ),
    ] = "auto",
    budget: Annotated[
        int | None,
        Option(metavar="TOKENS", help="Hard cap on all generated tokens. Default: 16 x --max-tokens."),
    ] = None,
    deadline: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Then the best answer so far is returned. Loading is not counted."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed draws other samples.")] = 0,
    temperature: Annotated[float | None, Option(metavar="T", help="For sampling.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="TOKENS", help="Where one solution is cut off.")] = None,
    kind: Annotated[
        str | None,
        Option(metavar="NAME", help="Of answer: math, choice, code, json or text. Default: detected."),
    ] = None,
    instruction: Annotated[
        str | None, Option(metavar="TEXT", help="Put after the question, in place of the default.")
    ] = None,
    chat: Annotated[bool, Option("--chat", help="QUESTION is a JSON list of chat messages.")] = False,
    recording: Annotated[
        Path | None, Option(metavar="DIR", help="Replay samples from here, and add new ones.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save the search here, for `uarcs trace`.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")] = False,
) -> None:
    """Answer one question. Ctrl-C returns the best answer so far."""
    from uarcs import Interrupted, Solver
    from uarcs.cli import display

    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    asked = _read_question(question, chat)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any] = {
        "strategy": strategy,
        "budget": budget,
        "deadline": deadline,
        "seed": seed,
        "temperature": temperature,
        "max_tokens": max_tokens,
        "kind": kind,
        "instruction": instruction,
    }
    with Solver(model, recording=recording, **options) as solver, display.live_view(model) as watch:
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
