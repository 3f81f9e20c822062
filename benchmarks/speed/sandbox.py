"""Whether every HumanEval reference solution passes in the sandbox, and how fast they run."""

import argparse
import gzip
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from uarcs.sandbox import Limits, Report, require_sandbox, run_tests, visible_tests
from uarcs.sandbox.pytest_file import PytestFile
from uarcs.sandbox.pytest_runner import PytestRunner

UNDER_PYTEST = 10


def cpu_seconds() -> float:
    """Of this process and of the sandboxes that it has waited for."""
    return sum(os.times()[:4])


def measure(title: str, cases: dict[str, Callable[[], Report]]) -> list[str]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    failed = [name for name, run in cases.items() if not run().passed]
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(
        f"{title}: {len(cases) - len(failed)} of {len(cases)} pass; {len(cases) / wall:.1f} a second, "
        f"{1000 * cpu / len(cases):.1f} ms of CPU each; failed: {', '.join(failed) or 'none'}"
    )
    return failed


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    with gzip.open(parser.parse_args(words).data / "humaneval" / "HumanEval.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    require_sandbox()
    hidden, visible, files = {}, {}, {}
    for row in rows:
        program = row["prompt"] + row["canonical_solution"]
        name, test = row["task_id"], f"{row['test']}\ncheck({row['entry_point']})"
        hidden[name] = partial(run_tests, program, [test])
        if examples := visible_tests(row["prompt"]):
            visible[name] = partial(run_tests, program, examples)
        if len(files) < UNDER_PYTEST:
            files[name] = partial(PytestRunner(PytestFile.of(test, name), Limits()).run, program)
    failed = measure("Full tests", hidden)
    measure("Docstring examples", visible)
    failed += measure("Full tests as pytest files", files)
    raise SystemExit(bool(failed))
