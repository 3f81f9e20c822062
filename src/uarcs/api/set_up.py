"""The keywords of `Solver` that the commands share. They say what to load, so no call can override them."""

from pathlib import Path

from uarcs.api.declaration import Option
from uarcs.core.defaults import DEFAULT_MODEL

_ANSWERING = ("solve", "eval", "serve")

SET_UP = {
    "model": Option("Hub name or folder.", "NAME", DEFAULT_MODEL),
    "base_url": Option("Use a server; the key comes from OPENAI_API_KEY.", "URL"),
    "prices": Option(
        "For a million prompt and generated tokens. Repeatable.",
        "[MODEL=]IN/OUT",
        commands=(*_ANSWERING, "advise"),
        flag="--price",
        plain_type=list[str],
    ),
    "profile": Option(
        "What `uarcs fit` wrote, or none. The default model has one built in.",
        "DIR",
        commands=_ANSWERING,
        plain_type=Path,
    ),
    "verifier": Option(
        "ensemble, tests[:FILE], command:COMMAND, python:FILE.py:FUNCTION, judge:RUBRIC_FILE or reward:NAME.",
        "SPEC",
        commands=_ANSWERING,
    ),
    "larger_model": Option("What cascade falls back on.", "NAME", commands=_ANSWERING),
    "recording": Option(
        "Replay samples from here, and add new ones.",
        "DIR",
        commands=("solve", "fit", "eval"),
        plain_type=Path,
    ),
    "ray": Option("Generate on this Ray cluster.", "ADDRESS", commands=("fit", "eval")),
    "workers": Option(
        "Copies of the model there. Default: one a GPU, or one a machine.",
        "N",
        commands=("fit", "eval"),
        plain_type=int,
    ),
}
