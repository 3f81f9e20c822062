"""Record SmolLM3-3B with thinking off and on, with interim answers. Stop it at any time; it resumes.

Nothing is graded, so recording the sealed questions does not unseal them.
"""

import argparse
import gzip
import json
import random
from functools import partial
from pathlib import Path

from benchmarks.shared.recorded import NO_CAP, RECORDINGS, problems_of
from uarcs import Context, Problem, Solver
from uarcs.api.blocking import run_cancellable
from uarcs.core.defaults import NO_PROFILE
from uarcs.datasets.problems import read_problems
from uarcs.datasets.splits import gsm8k_split
from uarcs.fitting.allowance import spend

MODEL, RECORDING = "HuggingFaceTB/SmolLM3-3B", RECORDINGS / "smollm3-3b"
SAMPLING = {"temperature": 0.6, "top_p": 0.95}
"""What the model's makers recommend."""
QUESTIONS, QUICK_SAMPLES, QUICK_TOKENS, CHAIN_TOKENS, PROBE_EVERY = 300, 3, 1024, 4096, 128


def questions_of(data: Path, name: str) -> list[Problem]:
    """Any start is a fair mix: for training, two of GSM8K, two of MATH and one of ARC in every five."""
    if name == "sealed":
        with gzip.open(data / "pools/smollm3_thinking.jsonl.gz", "rt") as pool:
            seen = {json.loads(line)["question"].strip() for line in pool}
        unseen = [each for each in problems_of(data, "math500") if each.question.strip() not in seen]
        # From the end, since the first of each set have been scored with another model.
        sets = [gsm8k_split(data / "gsm8k", "sealed")[::-1], unseen[::-1]]
    else:
        gsm8k = gsm8k_split(data / "gsm8k", "fit")
        math = [problem for problem in read_problems(data / "math/math_train.jsonl.gz") if problem.answer]
        random.Random(0).shuffle(math)
        arc = read_problems(data / "arc/ARC-Challenge-Train.jsonl.gz")
        sets = [gsm8k[::2], math[::2], arc, gsm8k[1::2], math[1::2]]
    return [problem for row in zip(*sets, strict=False) for problem in row]


async def probed_chain(context: Context) -> None:
    """Each probe follows the first step to end past a multiple of `PROBE_EVERY`, while the cache has it."""
    (tip,), probed = context.fork(context.root), 0
    while not tip.ending and "</think>" not in tip.step.text:
        if tip.position // PROBE_EVERY > probed:
            probed = tip.position // PROBE_EVERY
            await context.probe(tip)
        (tip,) = await context.step([tip])
    (tip,) = await context.finish([tip])
    if tip.ending == "truncated":
        await context.force_answer(tip)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path, help="holds the benchmarks' upstream files")
    parser.add_argument("set", choices=["training", "sealed"])
    parser.add_argument("--questions", type=int, default=QUESTIONS)
    parser.add_argument("--at-once", type=int, default=20, help="questions")
    arguments = parser.parse_args(words)
    options = {"profile": NO_PROFILE, "recording": RECORDING, "budget": NO_CAP, "cache_bytes": 3 * 2**30}
    with Solver(MODEL, states=arguments.set == "training", **options, **SAMPLING) as solver:

        async def record(number: int, problem: Problem) -> int:
            ask = partial(solver.asolve, problem.question, kind=problem.kind)
            quick = await ask(strategy=f"vote:n={QUICK_SAMPLES}", thinking="off", max_tokens=QUICK_TOKENS)
            chain = await ask(strategy=probed_chain, thinking="on", max_tokens=CHAIN_TOKENS)
            spent = quick.usage.generated_tokens, chain.usage.generated_tokens
            print(f"{arguments.set} {number}: {spent[0]} quick tokens, {spent[1]} with thinking", flush=True)
            return sum(spent)

        problems = questions_of(arguments.data, arguments.set)[: arguments.questions]
        jobs = [(NO_CAP, partial(record, *each)) for each in enumerate(problems)]
        run_cancellable(spend(NO_CAP * len(jobs), jobs, arguments.at_once))
