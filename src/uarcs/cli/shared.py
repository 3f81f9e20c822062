"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from uarcs.core.errors import UarcsError

_STRATEGY_HELP = (
    "auto, uarcs, greedy, vote, adaptive-vote, best-of-n, weighted-vote, beam, lookahead, dvts, particles, "
    "revise, think, compute-optimal or cascade. Options go inline, as in vote:n=8."
)
_VERIFIER_HELP = (
    "ensemble, tests[:FILE], command:COMMAND, python:FILE.py:FUNCTION, judge:RUBRIC_FILE or reward:NAME."
)

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A JSONL, JSON, CSV or Parquet file, or "
        "gsm8k, math500, humaneval, mbpp, arc-challenge or bbh-logic.",
    ),
]
Column = Annotated[str | None, Option(metavar="NAME", help="Default: detected.")]
Grader = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="Marks solutions: python:FILE.py:FUNCTION, command:COMMAND or judge:RUBRIC_FILE."
    ),
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Generate on this Ray cluster.")]
Workers = Annotated[
    int | None, Option(metavar="N", help="Copies of the model there. Default: one a GPU, or one a machine.")
]
Model = Annotated[str, Option(metavar="NAME", help="Hub name or folder.")]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="Use a server; the key comes from OPENAI_API_KEY.")
]
Strategy = Annotated[str, Option(metavar="SPEC", help=_STRATEGY_HELP)]
MeanBudget = Annotated[
    int | None, Option(metavar="TOKENS", help="Target average over questions. Needs a profile.")
]
Deadline = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Then the best answer so far is returned. Loading is not counted."),
]
MaxCost = Annotated[float | None, Option(metavar="MONEY", help="Hard cap for one question. Needs --price.")]
Price = Annotated[
    list[str] | None,
    Option(metavar="[MODEL=]IN/OUT", help="For a million prompt and generated tokens. Repeatable."),
]
Profile = Annotated[
    Path | None,
    Option(metavar="DIR", help="What `uarcs fit` wrote, or none. The default model has one built in."),
]
Verifier = Annotated[str | None, Option(metavar="SPEC", help=_VERIFIER_HELP)]
LargerModel = Annotated[str | None, Option(metavar="NAME", help="What cascade falls back on.")]
Seed = Annotated[int | None, Option(metavar="N", help="Another seed draws other samples. Default: 0.")]
Temperature = Annotated[float | None, Option(metavar="T", help="For sampling. Default: 0.7.")]
TopP = Annotated[
    float | None,
    Option(metavar="P", help="Sample among the likeliest tokens that hold this share. Default: 1."),
]
Thinking = Annotated[
    Any,
    Option(metavar="auto|on|off", parser=str, help="A thinking model's switch. auto leaves it to the model."),
]
MaxTokens = Annotated[int | None, Option(metavar="TOKENS", help="Where one solution is cut off.")]
AnswerKind = Annotated[
    Any,
    Option(
        metavar="NAME", parser=str, help="Of answer: math, choice, code, json or text. Default: detected."
    ),
]
Instruction = Annotated[str | None, Option(metavar="TEXT", help="Put after the question.")]
Recording = Annotated[Path | None, Option(metavar="DIR", help="Replay samples from here, and add new ones.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def prices(given: list[str] | None) -> dict[str, tuple[float, float]]:
    by_model = {}
    for item in given or ():
        model, _, pair = item.rpartition("=")
        prompt, _, generated = pair.partition("/")
        try:
            by_model[model] = float(prompt), float(generated)
        except ValueError:
            raise UarcsError(
                f"Cannot read --price {item}; write it as 0.15/0.60 or MODEL=0.15/0.60."
            ) from None
    return by_model
