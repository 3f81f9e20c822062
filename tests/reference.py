"""Write docs/reference.md from the commands and the declared options: `python tests/reference.py`."""

from pathlib import Path

from typer.main import get_command

from uarcs.api.options import OPTIONS
from uarcs.api.set_up import SET_UP
from uarcs.cli import app

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most"}

INTRODUCTION = """\
# Reference

Every command and option. `python tests/reference.py` writes this page from the code."""
ON_OPTIONS = """\
## Options of a search

`solve`, `Solver` and each call of a `Solver` take all of these. `uarcs.fit` and `uarcs.evaluate`
take those of their commands. [Solving](solving.md#options) says more about some."""
ON_SET_UP = """\
## Set-up

These are fixed for a `Solver`, which has [a few more](solving.md#options) in Python."""
ON_ADDING = """\
## Adding an option

Add a field to `Options` in `src/uarcs/api/options.py`, then write this page again. The field's `Option`
says which commands take it, whether a profile fixes it, whether a request may set it and whether it is
sent to the model. A profile stores what it fixes, so such an option also needs a field in `Scope`.
Set-up is declared in `src/uarcs/api/set_up.py`."""


def page():
    commands = get_command(app).commands
    options = [
        [*described(name, option), bounds(option), "yes" * option.scoped, "yes" * option.client]
        for name, option in OPTIONS.items()
    ]
    headings = ["In Python", "Flag", "Commands", "Default", "Meaning"]
    parts = [
        INTRODUCTION,
        *(section(name, command) for name, command in commands.items()),
        ON_OPTIONS,
        table([*headings, "Range", "A profile fixes it", "A request may set it"], options),
        ON_SET_UP,
        table(headings, [described(name, option) for name, option in SET_UP.items()]),
        ON_ADDING,
    ]
    return "\n\n".join(parts) + "\n"


def section(name, command):
    """A flag that means what its declaration says is only named here. The last tables describe it."""
    declared, rows, shared = SET_UP | OPTIONS, [], []
    for each in command.params:
        if each.name in declared and (each.help or "").startswith(declared[each.name].help):
            shared.append(code(each.opts[0]))
            continue
        words = [] if each.required else [", ".join(each.opts)]
        default = "" if each.default is None or each.default is False else f" Default: {each.default}."
        rows.append(
            [code(" ".join(filter(None, [*words, each.metavar]))), f"{each.help or ''}{default}".strip()]
        )
    parts = [f"## `uarcs {name}`", command.help, table(["Argument", "Meaning"], rows)]
    if shared:
        parts.append(f"It also takes these, described [below](#options-of-a-search): {', '.join(shared)}.")
    return "\n\n".join(parts)


def described(name, option):
    flag = " ".join(filter(None, [option.flag or "--" + name.replace("_", "-"), option.metavar]))
    commands = ", ".join(option.commands) or "none"
    return [code(name), code(flag) if option.commands else "", commands, code(option.default), option.help]


def bounds(option):
    return ", ".join(f"{BOUNDS[kind]} {limit:,}" for kind, limit in option.bounds.items())


def code(value):
    return "" if value is None else f"`{value}`"


def table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
