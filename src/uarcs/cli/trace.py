from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def trace(
    file: Annotated[Path, Argument(metavar="FILE", help="A search saved by `uarcs solve --out DIR`.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Write it here as a web page instead.")] = None,
) -> None:
    """Show one search as a tree, with each step's uncertainty and the action taken."""
    from uarcs import Trace
    from uarcs.cli import tree
    from uarcs.storage.files import replace_files

    file = file / "trace.json" if file.is_dir() else file
    search = Trace.load(file)
    if out is None:
        return tree.show(search)
    out.mkdir(parents=True, exist_ok=True)
    page = out / f"{file.stem}.html"
    replace_files({page: tree.as_page(search).encode()})
    print(f"Wrote {page}")
