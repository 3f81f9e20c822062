"""Every feature's time at a usual size and at ten times that, for speed.py. Each is one run."""

import asyncio
import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from replay import write_pool

import uarcs
from uarcs.answers import AnswerFormat
from uarcs.core.node import Fork, Node
from uarcs.core.span import Span
from uarcs.sandbox import run_tests
from uarcs.search.pool import SolutionSet
from uarcs.verifiers.features import features
from uarcs.verifiers.text_encoder import TextEncoder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reasoner import Reasoner, mixed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""The smallest, in which everything but the model's arithmetic shows."""
COMMAND = [sys.executable, "-m", "uarcs"]


def seconds_of(work, *arguments, **options) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def command(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, check=True)


@contextmanager
def served():
    """Yields what puts one question to `uarcs serve`."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def ask(question: str, strategy: str, tokens: int) -> None:
        body = {
            "model": "uarcs",
            "strategy": strategy,
            "messages": [{"role": "user", "content": question}],
            "max_tokens": tokens,
        }
        url, headers = f"http://127.0.0.1:{port}/v1/chat/completions", {"content-type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()

    with subprocess.Popen(
        [*COMMAND, "serve", "--model", MODEL, "--port", str(port)], stderr=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError):
                    socket.create_connection(("127.0.0.1", port)).close()
                    break
                time.sleep(0.2)
            yield ask
        finally:
            server.terminate()


def compare_answers(count: int) -> None:
    pool = SolutionSet(AnswerFormat("math"))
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

    compare_answers(3), encode_steps(questions, 10), run_programs(1), uarcs.fit(mixed(0, 30), Reasoner())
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
    with served() as ask:
        ask("Warm up.", "greedy", 1)
        show(
            "the same: server, which allows 64",
            (6, 64),
            timed(lambda n: ask(questions[n], f"vote:n={n}", 32)),
        )
    show(
        "a beam of 8, tokens deep",
        (100, 1000),
        timed(lambda n: scored.solve(questions[0], strategy="beam:n=8", max_tokens=n)),
    )
    show("steps for the text encoder", (100, 1000), timed(partial(encode_steps, questions)))
    show("distinct symbolic answers", (26, 256), timed(compare_answers))
    show("programs in the sandbox", (10, 100), timed(run_programs))
    show(
        "`fit` on a simulated model, questions",
        (60, 600),
        timed(lambda n: uarcs.fit(mixed(0, n), Reasoner(), budget=10**8, max_tokens=60)),
    )
    show("`eval` and its report, questions of 64 pooled samples", (1000, 10_000), replay)
