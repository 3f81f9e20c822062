"""The wall clock for whole answers, live: `auto` against a vote of 16 on OpenVINO GenAI.

Each gets all the questions at once, and its loading is not counted. PEERS is as for the `speed` study.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import uarcs
from benchmarks.peers.engines import best_settings, run_worker
from benchmarks.peers.speed_worker import CAP
from uarcs.answers import AnswerFormat
from uarcs.core.node import Node
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import Problem
from uarcs.datasets.splits import gsm8k_split
from uarcs.search.pool import SolutionSet

SAMPLES = 16
CACHE_GB = 12
"""Holds every sequence, so that the peer recomputes none."""


def ours(questions: list[str]) -> tuple[float, int, list]:
    with uarcs.Solver(kind="math") as solver:
        solver.load()
        start = time.perf_counter()
        results = solver.solve_many(questions)
        seconds = time.perf_counter() - start
    return seconds, sum(each.usage.generated_tokens for each in results), [each.answer for each in results]


def theirs(questions: list[str], peers: Path) -> tuple[float, int, list]:
    python, paths = peers / "bin/python", {"model": str(peers / "1.7B-ov"), "source": ""}
    settings = best_settings(
        python, "openvino", ([f"What is {n} * 23?" for n in range(8)], SAMPLES, 4), paths
    )
    print(f"OpenVINO's settings: {settings}", flush=True)
    with tempfile.NamedTemporaryFile("r") as transcript:
        options = {"settings": settings, "cache_gb": CACHE_GB, "transcript": transcript.name}
        (seconds,) = run_worker(python, "openvino", [(questions, SAMPLES, None)], **paths, **options)[
            "seconds"
        ]
        replies = json.load(transcript)
    return (
        seconds,
        sum(tokens for own in replies for _, tokens in own),
        list(map(winner, questions, replies, strict=True)),
    )


def winner(question: str, replies: list[tuple[str, int]]) -> str | None:
    pool = SolutionSet(AnswerFormat.for_question(question, "math"))
    for text, tokens in replies:
        pool.add(Node(position=tokens, ending="finished" if tokens < CAP else "truncated"), text)
    return next((group[0].answer for group in pool.tally()), None)


def report(name: str, problems: list[Problem], seconds: float, tokens: int, answers: list) -> None:
    right = sum(map(is_correct, problems, answers, strict=True))
    print(f"| {name} | {seconds:,.0f} | {tokens:,} | {tokens / seconds:.0f} | {right} |", flush=True)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--questions", type=int, default=30)
    arguments = parser.parse_args(words)
    problems = gsm8k_split(arguments.gsm8k, "development")[: arguments.questions]
    questions = [problem.question for problem in problems]
    print(f"| | Seconds | Tokens | Tokens a second | Right, of {len(problems)} |\n|---|---|---|---|---|")
    if arguments.peers:
        report(f"OpenVINO, a vote of {SAMPLES}", problems, *theirs(questions, arguments.peers))
    report("`auto`", problems, *ours(questions))
