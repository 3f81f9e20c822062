"""Whether every HumanEval reference solution passes in the sandbox, and how fast they run.

Usage: python benchmarks/sandbox.py DATA_FOLDER
"""

import argparse
import gzip
import json
import os
import time
from pathlib import Path

from uarcs.sandbox import require_sandbox, run_tests, visible_tests


def cpu_seconds() -> float:
    """Of this process and of the sandboxes that it has waited for."""
    return sum(os.times()[:4])


def measure(title: str, cases: dict[str, tuple[str, list[str]]]) -> list[str]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    failed = [name for name, (program, tests) in cases.items() if not run_tests(program, tests).passed]
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(
        f"{title}: {len(cases) - len(failed)} of {len(cases)} pass; {len(cases) / wall:.1f} a second, "
        f"{1000 * cpu / len(cases):.1f} ms of CPU each; failed: {', '.join(failed) or 'none'}"
    )
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with gzip.open(parser.parse_args().data / "humaneval" / "HumanEval.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    hidden, visible = {}, {}
    for row in rows:
        program = row["prompt"] + row["canonical_solution"]
        hidden[row["task_id"]] = program, [f"{row['test']}\ncheck({row['entry_point']})"]
        if examples := visible_tests(row["prompt"]):
            visible[row["task_id"]] = program, examples
    require_sandbox()
    failed = measure("Full tests", hidden)
    measure("Docstring examples", visible)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
