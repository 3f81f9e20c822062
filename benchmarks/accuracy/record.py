"""Record samples of the default model for later experiments. Stop it at any time; it resumes."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.shared.recorded import (
    COOLER,
    DEEP_QUESTIONS,
    DEEP_SAMPLES,
    NO_CAP,
    RECORDING,
    SIZES,
    problems_of,
    sample,
)
from uarcs import Solver
from uarcs.api.blocking import run_cancellable
from uarcs.core.defaults import DEFAULT_MODEL, NO_PROFILE
from uarcs.datasets.problems import Problem
from uarcs.fitting.allowance import spend
from uarcs.samples.rollouts import roll_out


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path, help="holds the benchmarks' upstream files")
    parser.add_argument("sets", nargs="+", choices=SIZES)
    parser.add_argument("--questions", type=int)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--recording", type=Path, default=RECORDING)
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    arguments = parser.parse_args(words)
    index, count = arguments.shard
    # Where no profile scores the samples now, their hidden states are kept for a fit.
    for_a_fit = "training" in arguments.sets or arguments.model != DEFAULT_MODEL
    options = {"profile": NO_PROFILE, "states": True} if for_a_fit else {}
    with Solver(arguments.model, recording=arguments.recording, force_answer=False, **options) as solver:

        async def record(name: str, number: int, problem: Problem) -> int:
            samples = arguments.samples or SIZES[name][1]
            if name == "training" and number < DEEP_QUESTIONS:
                tokens = (await roll_out(solver, problem, max(samples, DEEP_SAMPLES), NO_CAP)).tokens
            else:
                draws = [(samples, None), *[(samples, COOLER), (1, 0)] * (name == "validation")]
                strategy = partial(sample, draws)
                result = await solver.asolve(
                    problem.question, strategy=strategy, kind=problem.kind, budget=NO_CAP
                )
                tokens = result.usage.generated_tokens
            print(f"{name} {number}: {tokens} tokens", flush=True)
            return tokens

        jobs = [
            (NO_CAP, partial(record, name, number, problem))
            for name in arguments.sets
            for number, problem in enumerate(
                problems_of(arguments.data, name)[: arguments.questions or SIZES[name][0]]
            )
            if (number + number // 10) % count == index
        ]
        run_cancellable(spend(NO_CAP * len(jobs), jobs, at_once=20))
