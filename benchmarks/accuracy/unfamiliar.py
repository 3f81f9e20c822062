"""How `auto` does with the built-in profile on questions unlike its own: five tasks of BIG-Bench Hard."""

import argparse
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.shared.comparisons import gain_at_equal_tokens, in_points
from benchmarks.shared.recorded import NO_CAP, RECORDING, SIZES, problems_of, sample
from uarcs import Context, Problem, Solver, evaluate
from uarcs.api.blocking import run_cancellable
from uarcs.datasets.problems import read_problems
from uarcs.fitting.allowance import spend
from uarcs.fitting.topics import RARER_SHARE_CALLED_UNFAMILIAR
from uarcs.reports.analysis import gain_over

TASKS = {
    "logical_deduction_three_objects.json": 100,
    "word_sorting.json.gz": 50,
    "dyck_languages.json.gz": 50,
    "date_understanding.json.gz": 100,
    "sports_understanding.json.gz": 100,
}
"""With the questions taken of each. The last two had no part in choosing the bar."""
SAMPLES, ARC_QUESTIONS, ARC_SAMPLES = 4, 150, 1


def task(data: Path, name: str) -> list[Problem]:
    problems = read_problems(data / "bbh" / name)
    keys = sorted({str(each.answer) for each in problems})
    random.Random(0).shuffle(problems)
    return [each if each.kind == "choice" else as_choice(each, keys) for each in problems[: TASKS[name]]]


def as_choice(problem: Problem, keys: list[str]) -> Problem:
    """The profile leaves free text alone, so such a task tests it only as multiple choice."""
    rng, key = random.Random(problem.question), str(problem.answer)
    reordered = {" ".join(rng.sample(key.split(), len(key.split()))) for _ in range(9)}
    wrong = sorted(reordered - {key}) or [each for each in keys if each != key]
    options = [key, *rng.sample(wrong, min(len(wrong), 2))]
    rng.shuffle(options)
    listed = "".join(f"\n({letter}) {option}" for letter, option in zip("ABC", options, strict=False))
    return replace(
        problem,
        question=f"{problem.question}\nOptions:{listed}",
        answer="ABC"[options.index(key)],
        kind="choice",
    )


def unfitted_arc(data: Path) -> list[Problem]:
    fitted = SIZES["training"][0] // 10
    return read_problems(data / "arc/ARC-Challenge-Train.jsonl.gz")[fitted : fitted + ARC_QUESTIONS]


def record(data: Path) -> None:
    wanted = [(problem, ARC_SAMPLES) for problem in unfitted_arc(data)]
    wanted += [(problem, SAMPLES) for name in TASKS for problem in task(data, name)]
    with Solver(recording=RECORDING, force_answer=False, budget=NO_CAP) as solver:

        async def draw(problem: Problem, count: int) -> int:
            strategy = partial(sample, [(count, None)])
            result = await solver.asolve(problem.question, strategy=strategy, kind=problem.kind)
            print(f"{problem.id}: {result.usage.generated_tokens} tokens", flush=True)
            return result.usage.generated_tokens

        run_cancellable(spend(NO_CAP * len(wanted), [(NO_CAP, partial(draw, *each)) for each in wanted], 32))


def familiarities(solver: Solver, problems: list[Problem]) -> list[float]:
    """Of each question's first sample, if that finished."""
    seen = []

    async def first(context: Context) -> None:
        await context.sample(1)
        seen.extend(score.familiarity for score in context.scores.values())

    solver.solve_many([each.question for each in problems], kind="choice", strategy=first)
    return seen


def report(data: Path) -> None:
    options = {"recording": RECORDING, "replay_only": True, "force_answer": False}
    with Solver(**options) as solver:
        bar = np.quantile(familiarities(solver, unfitted_arc(data)), RARER_SHARE_CALLED_UNFAMILIAR)
        own = solver.profile.manifest.least_familiarity_by_kind["choice"]
        print(f"Bar for multiple choice: {bar:.3f} from {ARC_QUESTIONS} unfitted questions; {own} in use")
        sets = {name.partition(".")[0]: task(data, name) for name in TASKS}
        sets["ARC-Challenge"] = problems_of(data, "arc-challenge")[: SIZES["arc-challenge"][0]]
        flagged = {name: np.mean(np.less(familiarities(solver, each), own)) for name, each in sets.items()}
    print("| Task | n | Unfamiliar | One sample | auto | Its tokens | Against one sample | Against a vote")
    strategies = [f"auto:n={SAMPLES}", *(f"vote:n={count + 1}" for count in range(SAMPLES))]
    for name, problems in sets.items():
        auto, *votes = evaluate(problems, strategies=strategies, depth=SAMPLES, **options).rows
        cells = (
            *(name, len(problems), f"{flagged[name]:.0%}"),
            *(f"{votes[0]['right'].mean():.1%}", f"{auto['right'].mean():.1%}"),
            f"{auto['generated_tokens'].mean():.0f}",
            in_points(*gain_over(auto["right"], votes[0]["right"])),
            in_points(*gain_at_equal_tokens([auto], votes)),
        )
        print("|", " | ".join(map(str, cells)), "|")


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--generate", action="store_true", help="record whatever is missing")
    arguments = parser.parse_args(words)
    if arguments.generate:
        record(arguments.data)
    report(arguments.data)
