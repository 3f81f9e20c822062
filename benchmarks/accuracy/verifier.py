"""Measure the built-in profile on questions that it has not seen."""

import argparse
import asyncio
import time
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from rich.console import Console

import uarcs
from benchmarks.shared.default_fit import fit_on
from benchmarks.shared.recorded import NO_CAP, RECORDING, SIZES, problems_of
from uarcs.api.blocking import run_cancellable
from uarcs.cli import fit_display
from uarcs.core.span import Span
from uarcs.datasets.step_labels import read_step_labels
from uarcs.fitting import card
from uarcs.fitting.collection import RolloutSampler
from uarcs.fitting.labels import step_labels
from uarcs.fitting.training import score_all
from uarcs.fitting.votes import VoteRule
from uarcs.profiles.shipped import FOLDER
from uarcs.reports.scoring import auroc
from uarcs.reports.statistics import bootstrap_interval, wilson_interval
from uarcs.samples.rollouts import roll_out
from uarcs.search.verifier import Score
from uarcs.verifiers.ensemble import Ensemble
from uarcs.verifiers.features import features
from uarcs.verifiers.text_encoder import TextEncoder, load

VARIANTS = {
    "50 questions": {"questions": 50},
    "150 questions": {"questions": 150},
    "no answer key": {"keyed": False},
    "text encoder": {"encoder": "text"},
}
CUT_OFF = Score(0.0)
"""As a search values the last step of a sample that reached the length cap."""
PROCESSBENCH_SOLUTIONS = 100
MEAN_BUDGET, MEAN_BUDGET_QUESTIONS = 300, 60


@cache
def rollouts(data: Path, name: str, encoder: str) -> tuple[list, dict]:
    count, samples = SIZES[name]
    problems = problems_of(data, name)[:count]
    with uarcs.Solver(recording=RECORDING, profile="none") as recorder:
        depths = dict.fromkeys(problems, samples)
        run = RolloutSampler(
            recorder.load(), {}, encoder, depths, None, (), 10**9, lambda _: None, branch=False
        )
        run.plan(problems, estimate_time=False)
        return run_cancellable(run.collect(problems, [])), run.features


def scored_afresh(profile: uarcs.Profile, data: Path, name: str) -> tuple[list, dict]:
    """From hidden states or the text, for any profile and any kind of question."""
    questions, rows = rollouts(data, name, profile.manifest.encoder)
    heads = profile.weights.step_heads, profile.weights.solution_heads
    return questions, {
        node: score for found in questions for node, score in score_all(found, rows, *heads).items()
    }


def scored_when_recorded(profile: uarcs.Profile, data: Path, name: str) -> tuple[list, dict]:
    (count, samples), questions, scores = SIZES[name], [], {}
    with uarcs.Solver(recording=RECORDING, profile=profile, replay_only=True, force_answer=False) as solver:
        for problem in problems_of(data, name)[:count]:
            questions.append(
                found := run_cancellable(roll_out(solver, problem, samples, NO_CAP, branch=False))
            )

            async def rescore(context, found=found):
                steps = [step for leaf in await context.sample(samples) for step in leaf.steps]
                await context.score(steps)
                known = {(step.path, step.position): score for step, score in context.scores.items()}
                scores.update({step: known.get((step.path, step.position), CUT_OFF) for step in found.steps})

            solver.solve(problem.question, strategy=rescore, kind=problem.kind, budget=NO_CAP)
    return questions, scores


def show_card(title: str, profile: uarcs.Profile, data: Path, name: str, scored=scored_afresh) -> None:
    manifest, (questions, scores) = profile.manifest, scored(profile, data, name)
    labels = {step: label for found in questions for step, label in step_labels(found).items()}
    figures = card.of_signals(questions, labels, scores, manifest.policy, fitted_on=False)
    figures["votes"] = card.votes(questions, scores, manifest.vote_power)
    if manifest.decision:
        rule = VoteRule.of_auto(manifest.decision)
        figures["calibration"] = card.confidence(questions, scores, rule, manifest.confidence["auto"])
    print(f"\n== {title}, on {name}: {SIZES[name][0]} questions x {SIZES[name][1]} samples")
    fit_display.show_figures(figures, Console(highlight=False, width=110))


def development(profile: uarcs.Profile, data: Path) -> None:
    show_card("The built-in profile", profile, data, "development", scored_when_recorded)


def variants(_: uarcs.Profile, data: Path) -> None:
    for title, options in VARIANTS.items():
        show_card(title, fit_on(data, trials=0, **options), data, "development")


def others(profile: uarcs.Profile, data: Path) -> None:
    for name in ("math500", "arc-challenge"):
        show_card("The built-in profile", profile, data, name, scored_when_recorded)


def code(profile: uarcs.Profile, data: Path) -> None:
    for name in ("humaneval", "mbpp"):
        show_card("The built-in profile", profile, data, name)


def mean_budget(_: uarcs.Profile, data: Path) -> None:
    problems = problems_of(data, "development")
    for strategy, count, budgets in [
        (f"auto:n={SIZES['development'][1]}", len(problems), [300, 450, 600]),
        ("uarcs", MEAN_BUDGET_QUESTIONS, [MEAN_BUDGET]),
    ]:
        options = {"strategies": [strategy], "mean_budgets": budgets, "recording": RECORDING}
        for row in uarcs.evaluate(problems[:count], **options).rows:
            spent = row["generated_tokens"]
            print(f"{row.label}: spent {spent.mean():.0f} {np.round(bootstrap_interval(spent))}, n={count}")


def processbench(profile: uarcs.Profile, data: Path) -> None:
    """Its measure: the first step valued under a half is called the first wrong one. Nothing is recorded,
    since a recording would keep the steps' text."""
    sealed = {" ".join(problem.question.split()) for problem in problems_of(data, "sealed")}
    solutions = read_step_labels(data / "processbench/gsm8k.json.gz")
    solutions = [each for each in solutions if " ".join(each.question.split()) not in sealed]
    places = np.linspace(0, len(solutions) - 1, min(PROCESSBENCH_SOLUTIONS, len(solutions))).astype(int)
    solver, hits, lowest = uarcs.Solver(profile=profile), {"with a wrong step": [], "with none": []}, []
    for solution in (solutions[place] for place in places):

        async def read(context, solution=solution):
            values = await context.score(await context.adopt(solution.steps))
            said = next((number for number, value in enumerate(values) if value < 0.5), None)
            truth = None if all(solution.labels) else len(solution.labels) - 1
            hits["with none" if truth is None else "with a wrong step"].append(said == truth)
            lowest.append((min(values), truth is None))

        solver.solve(solution.question, strategy=read, kind="math")
    for name, own in hits.items():
        interval = np.round(wilson_interval(sum(own), len(own)), 2)
        print(f"ProcessBench, {name}: {fmean(own):.0%} {interval}, n={len(own)}")
    print(f"The lowest step value ranks them with AUROC {auroc(*zip(*lowest, strict=True)):.2f}")


def cost(profile: uarcs.Profile, data: Path) -> None:
    """Score every step of a live vote again, with each encoder, and time that alone."""
    solver, searches = uarcs.Solver(profile=profile, max_tokens=128), []

    async def vote(context):
        searches.append((context, [step for leaf in await context.sample(8) for step in leaf.steps]))

    solver.load(), load()
    started = time.perf_counter()
    results = solver.solve_many([each.question for each in problems_of(data, "training")[:3]], strategy=vote)
    whole, started = time.perf_counter() - started, time.perf_counter()
    for context, steps in searches:
        for step in steps:
            Span(states=step.states[:1].repeat(len(step.step), 0)).pooled_states()
        asyncio.run(Ensemble(profile, context.settings.question).score(context, steps))
    print(f"Hidden states: {(time.perf_counter() - started) / whole:.2%} of a {whole:.0f} s run")
    encoders, started = (
        [TextEncoder(context.settings.question) for context, _ in searches],
        time.perf_counter(),
    )
    for encoder, (_, steps) in zip(encoders, searches, strict=True):
        asyncio.run(features(encoder, steps))
    flops = sum(each.flops for each in encoders) / sum(each.usage.flops for each in results)
    print(
        f"Text encoder: {(time.perf_counter() - started) / whole:.2%} of the time, {flops:.2%} of the FLOPs"
    )


PARTS = {
    each.__name__: each for each in (development, variants, others, code, mean_budget, processbench, cost)
}


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    arguments = parser.parse_args(words)
    for part in arguments.parts:
        PARTS[part](uarcs.Profile.load(FOLDER), arguments.data)
