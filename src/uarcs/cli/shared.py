"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Model = Annotated[str, Option(metavar="NAME", help="Hub name or folder.")]
Seed = Annotated[int | None, Option(metavar="N", help="Another seed draws other samples. Default: 0.")]
Temperature = Annotated[float | None, Option(metavar="T", help="For sampling. Default: 0.7.")]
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
