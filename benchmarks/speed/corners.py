"""Every feature's time at a usual size and at ten times that, for the `speed` study. Each is one run."""

import asyncio
import json
import subprocess
import sys
import time
import urllib.request
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uarcs
from benchmarks.shared.made_up_pool import write_pool
from benchmarks.shared.servers import started
from uarcs.answers import AnswerFormat
from uarcs.core.node import Fork, Node
from uarcs.core.span import Span
from uarcs.sandbox import run_tests
from uarcs.search.pool import SolutionSet
from uarcs.verifiers.features import features
from uarcs.verifiers.text_encoder import TextEncoder

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""The smallest, in which everything but the model's arithmetic shows."""
COMMAND = [sys.executable, "-m", "uarcs"]


def seconds_of(work, *arguments, **options) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, check=True)


def ask(server: str, question: str, strategy: str, tokens: int) -> None:
    body = {
        "model": "uarcs",
        "strategy": strategy,
        "messages": [{"role": "user", "content": question}],
        "max_tokens": tokens,
    }
    url, headers = f"{server}/v1/chat/completions", {"content-type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()


def compare_answers(count: int) -> None:
    pool = SolutionSet(AnswerFormat.for_question("", "math"))
    for number in range(count):
        node = Node(path=(Fork(0, number, 1.0),), ending="finished")
        pool.add(node, rf"\boxed{{\frac{{\sqrt{{{number + 2}}} + x}}{{{count}}}}}")
    asyncio.run(pool.group_answers())
    assert len(pool.tally()) == count


def encode_steps(questions: list[str], count: int) -> None:
    for first in range(0, count, 10):
        node = Node()
        texts = (f"{questions[(first + step) % len(questions)][:100]} {count}" for step in range(10))
        steps = [node := node.child(Span((0,), (text,), (0.0,), (0.0,))) for text in texts]
        asyncio.run(features(TextEncoder(questions[0]), steps))


def run_programs(count: int) -> None:
    assert all(run_tests(f"def f(): return {n}", [f"assert f() == {n}"]).passed for n in range(count))


def replay(count: int) -> float:
    with TemporaryDirectory() as folder:
        write_pool(pool := Path(folder, "pool.jsonl"), count)
        return seconds_of(command, "eval", pool, "--strategy", "auto", "--out", folder)


def print_table(questions: list[str]) -> None:
    solver = uarcs.Solver(MODEL, kind="math", force_answer=False, budget=10**6, states=True)
    solver.load().end_tokens.clear()
    scored = uarcs.Solver(solver.load(), verifier=lambda _, text: len(text) % 97 / 97, budget=10**6)
    words = " ".join(questions).split()

    def prompt(tokens: int) -> str:
        return " ".join(words[tokens : tokens + tokens * 4 // 5])

    def show(name: str, sizes: tuple[int, ...], measure) -> None:
        cells = [f"{size:,}: {measure(size):.2g} s" for size in sizes]
        print(f"| {name}", *cells, *[""] * (2 - len(cells)), sep=" | ", end=" |\n", flush=True)

    def timed(work):
        return partial(seconds_of, work)

    compare_answers(3), encode_steps(questions, 10), run_programs(1)
    print("\n| Work | Usual | Ten times that |\n|---|---|---|")
    show("`uarcs --help`", (1,), timed(lambda _: command("--help")))
    show(
        "`uarcs solve` with the 1.7B, tokens",
        (1,),
        timed(lambda n: command("solve", "2 + 2?", "--budget", n)),
    )
    show(
        "a prompt, about so many tokens",
        (600, 6000),
        timed(lambda n: solver.solve(prompt(n), strategy="greedy", max_tokens=1)),
    )
    sizes, options = (26, 256), ("--model", MODEL, "--max-tokens", 32, "--budget", 10**5)
    show(
        "samples of 32 tokens: Python",
        sizes,
        timed(lambda n: solver.solve(questions[n], strategy=f"vote:n={n}", max_tokens=32)),
    )
    show(
        "the same: command",
        sizes,
        timed(lambda n: command("solve", questions[n], "--strategy", f"vote:n={n}", *options)),
    )
    with started(*COMMAND, "serve", "--model", MODEL, "--port") as (server, _):
        ask(server, "Warm up.", "greedy", 1)
        show(
            "the same: server, which allows 64",
            (6, 64),
            timed(lambda n: ask(server, questions[n], f"vote:n={n}", 32)),
        )
    show(
        "a beam of 8, tokens deep",
        (100, 1000),
        timed(lambda n: scored.solve(questions[0], strategy="beam:n=8", max_tokens=n)),
    )
    show("steps for the text encoder", (100, 1000), timed(partial(encode_steps, questions)))
    show("distinct symbolic answers", (26, 256), timed(compare_answers))
    show("programs in the sandbox", (10, 100), timed(run_programs))
    show("`eval` and its report, questions of 64 pooled samples", (1000, 10_000), replay)
