"""Fit a profile on the training mix, and measure it on questions that it has not seen.

Whatever the recording lacks is generated, which for the default sizes takes hours on a CPU.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from record import RECORDING, problems_of
from rich.console import Console

import uarcs
from uarcs.api.blocking import run_cancellable
from uarcs.cli import fit_display
from uarcs.core.pool import by_score
from uarcs.evaluation.datasets import read_problems
from uarcs.evaluation.grading import is_correct
from uarcs.evaluation.statistics import wilson_interval
from uarcs.evaluation.step_labels import read_step_labels
from uarcs.fitting import card
from uarcs.fitting.collection import Collection
from uarcs.fitting.labels import step_labels
from uarcs.fitting.training import score_all
from uarcs.fitting.votes import Rule


def on_new_questions(profile: uarcs.Profile, problems: list) -> dict:
    manifest, weights = profile.manifest, profile.weights
    with uarcs.Solver(recording=RECORDING) as recorder:
        run = Collection(recorder.load(), {}, manifest.encoder, 8, None, (), 10**9, lambda progress: None)
        run.plan(problems, estimate_time=False)
        questions = run_cancellable(run.collect(problems, []))
    scores, labels = {}, {}
    for found in questions:
        scores |= score_all(found, run.features, weights.step_heads, weights.solution_heads)
        labels |= step_labels(found)
    figures = card.of_signals(questions, labels, scores, manifest.policy, fitted_on=False)
    if manifest.confidence:
        rule = Rule(by_score(manifest.vote_power), stops_early=True)
        figures["votes"] = card.votes(questions, scores, manifest.vote_power)
        figures["calibration"] = card.confidence(questions, scores, rule, manifest.confidence["auto"])
    return figures


def first_wrong_steps(solver: uarcs.Solver, data: Path, count: int) -> None:
    """ProcessBench's measure: the first step valued under a half is called the first wrong one."""
    sealed = {" ".join(problem.question.split()) for problem in problems_of(data, "sealed")}
    solutions = read_step_labels(data / "processbench/gsm8k.json.gz")
    solutions = [each for each in solutions if " ".join(each.question.split()) not in sealed]
    hits = {"with a wrong step": [], "with none": []}
    for solution in solutions[:: max(1, len(solutions) // count)][:count]:

        async def read(context, solution=solution):
            values = await context.score(await context.adopt(solution.steps))
            said = next((number for number, value in enumerate(values) if value < 0.5), None)
            truth = None if all(solution.labels) else len(solution.labels) - 1
            hits["with none" if truth is None else "with a wrong step"].append(said == truth)

        solver.solve(solution.question, strategy=read, kind="math")
    for name, own in hits.items():
        if own:
            low, high = wilson_interval(sum(own), len(own))
            print(f"ProcessBench, solutions {name}: {fmean(own):.0%} ({low:.0%} to {high:.0%}, n={len(own)})")


def unfamiliar_questions(solver: uarcs.Solver, data: Path, count: int) -> None:
    problems = read_problems(data / "bbh/logical_deduction_three_objects.json")[:count]
    results = solver.solve_many([problem.question for problem in problems], strategy="vote:n=2")
    pairs = zip(problems, results, strict=True)
    gaps = [
        each.confidence - is_correct(problem, each.answer)
        for problem, each in pairs
        if each.confidence is not None
    ]
    print(
        f"BIG-Bench Hard: confidence on {len(gaps)} of {count}",
        f"exceeds accuracy by {fmean(gaps):+.2f}" if gaps else "",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="where to write the profile")
    parser.add_argument("--questions", type=int, default=600)
    parser.add_argument("--budget", type=int, default=1_500_000)
    parser.add_argument("--encoder", choices=["states", "text"], default="states")
    parser.add_argument("--no-key", action="store_true")
    parser.add_argument("--development", type=int, default=300)
    parser.add_argument("--processbench", type=int, default=400)
    parser.add_argument("--bbh", type=int, default=50)
    arguments = parser.parse_args()
    training = problems_of(arguments.data, "training")[: arguments.questions]
    training = [replace(problem, answer=None) for problem in training] if arguments.no_key else training
    with fit_display.progress_view() as watch:
        options = {
            "budget": arguments.budget,
            "encoder": arguments.encoder,
            "recording": RECORDING,
            "watch": watch,
        }
        profile = uarcs.fit(training, out=arguments.out, **options)
    fit_display.show_card(profile.manifest)
    if arguments.development:
        print(f"\nOn {arguments.development} development questions")
        development = problems_of(arguments.data, "development")[: arguments.development]
        fit_display.show_figures(on_new_questions(profile, development), Console(highlight=False))
    # Not recorded: a recording would keep the text of the given steps.
    solver = uarcs.Solver(profile=profile)
    if arguments.processbench:
        first_wrong_steps(solver, arguments.data, arguments.processbench)
    if arguments.bbh:
        unfamiliar_questions(solver, arguments.data, arguments.bbh)


if __name__ == "__main__":
    main()
