"""Run a study from the repository's root. With no name, list the studies."""

import argparse
import ast
import sys
from importlib import import_module
from pathlib import Path

GROUPS = ("accuracy", "speed")


def summaries(group: str) -> dict[str, str]:
    """A study is a module with a `main`. It is read rather than imported, since some load torch."""
    files = sorted(Path(__file__).with_name(group).glob("*.py"))
    modules = {file.stem: ast.parse(file.read_bytes()) for file in files}
    return {
        name: ast.get_docstring(module).splitlines()[0]
        for name, module in modules.items()
        if any(isinstance(each, ast.FunctionDef) and each.name == "main" for each in module.body)
    }


def main() -> None:
    groups = {group: summaries(group) for group in GROUPS}
    group_of = {name: group for group, studies in groups.items() for name in studies}
    listing = "\n\n".join(
        "\n".join([f"{group}:", *(f"  {name:<17}{summary}" for name, summary in studies.items())])
        for group, studies in groups.items()
    )
    parser = argparse.ArgumentParser(
        usage="%(prog)s STUDY ...",
        description=__doc__,
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("study", nargs="?", choices=group_of, metavar="STUDY", help="each has a --help")
    if name := parser.parse_args(sys.argv[1:2]).study:
        study = import_module(f"benchmarks.{group_of[name]}.{name}")
        study.main(argparse.ArgumentParser(f"{parser.prog} {name}", description=study.__doc__), sys.argv[2:])
    else:
        parser.print_help()


if __name__ == "__main__":
    main()
