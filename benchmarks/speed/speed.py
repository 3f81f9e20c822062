"""Print the tables of generation speed, beside the peers, and of the time that every other feature takes.

Each engine runs in a process of its own. PEERS holds a virtual environment, and for each model SIZE an
OpenVINO export `SIZE-ov` and a llama.cpp file `SIZE.gguf`. A peer with no such file is left out.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

from benchmarks.peers.engines import best_settings, run_worker
from benchmarks.speed import corners
from uarcs.backends.checkpoint import find_checkpoint
from uarcs.datasets.splits import gsm8k_split

SIZES, PARTS = ("1.7B", "360M", "135M"), ("engines", "searches", "corners")
TOKENS = 64
BATCHES = {"1 sequence": (1, 1), "4 of one prompt": (1, 4), "32 of four prompts": (4, 8)}
SEARCHES = ("vote:n=8", "beam:n=8", "uarcs:n=8")


def spread(rates: list[float]) -> str:
    return f"{median(rates):.3g}" + f" ({min(rates):.3g} to {max(rates):.3g})" * (len(rates) > 1)


def folder_of(size: str) -> str:
    return str(find_checkpoint(f"HuggingFaceTB/SmolLM2-{size}-Instruct"))


def engines(size: str, questions: list[str], peers: Path | None, repeats: int) -> None:
    # Each run has new prompts, so that no engine finds them cached.
    unused = iter(questions)
    runs = [
        ([next(unused) for _ in range(prompts)], samples, TOKENS)
        for prompts, samples in BATCHES.values()
        for _ in range(repeats)
    ]

    def report(name: str, measured: dict) -> None:
        cells = (spread(measured["rates"][at : at + repeats]) for at in range(0, len(runs), repeats))
        print(f"| {size} | {name}", *cells, f"{measured['peak_bytes'] / 1e9:.1f} GB |", sep=" | ", flush=True)

    report("`uarcs`", run_worker(sys.executable, "uarcs", runs, model=folder_of(size)))
    if size == SIZES[0]:
        report(
            "its matrix products alone", run_worker(sys.executable, "products", runs, model=folder_of(size))
        )
    for engine, file in {"openvino": f"{size}-ov", "llama_cpp": f"{size}.gguf"}.items():
        if not (peers and (peers / file).exists()):
            continue
        python, paths = peers / "bin/python", {"model": str(peers / file), "source": folder_of(size)}
        best = best_settings(python, engine, (["What is 17 * 23?"], 16, 6), paths)
        report(f"{engine} {best}", run_worker(python, engine, runs, **paths, settings=best))


def searches(questions: list[str], repeats: int) -> None:
    """With the built-in profile."""
    unused = iter(questions)
    runs = [([next(unused) for _ in range(4)], 8, TOKENS, each) for each in SEARCHES for _ in range(repeats)]
    rates = run_worker(sys.executable, "uarcs", runs, model=folder_of(SIZES[0]))["rates"]
    print("\n| Strategy | Tokens a second |\n|---|---|")
    for number, name in enumerate(SEARCHES):
        print(f"| {name} | {spread(rates[number * repeats : (number + 1) * repeats])} |")


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--peers", type=Path)
    arguments = parser.parse_args(words)
    questions = [problem.question for problem in gsm8k_split(arguments.gsm8k, "validation")]
    if "engines" in arguments.parts:
        print("| Model | Engine", *BATCHES, "Peak memory |\n" + "|---" * 6 + "|", sep=" | ")
        for size in arguments.sizes:
            engines(size, questions, arguments.peers, arguments.repeats)
    if "searches" in arguments.parts:
        searches(questions, arguments.repeats)
    if "corners" in arguments.parts:
        corners.print_table(questions)
