"""A small model with search against the default model's greedy answer, and whose calibration it can use."""

import argparse
from pathlib import Path

import numpy as np

import uarcs
from benchmarks.shared.comparisons import Study, fixed, run
from benchmarks.shared.recorded import DEEP_DEVELOPMENT, NO_CAP, RECORDINGS, problems_of
from uarcs.api.blocking import run_cancellable
from uarcs.cli.eval_display import show_evaluation
from uarcs.fitting.labels import step_labels
from uarcs.profiles.shipped import FOLDER
from uarcs.reports import analysis, tables
from uarcs.reports.results import Evaluation
from uarcs.reports.scoring import calibration
from uarcs.samples.rollouts import roll_out

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
RECORDING = RECORDINGS / "smollm2-360m"
PROFILE = RECORDING / "profile"
TRAINING_QUESTIONS, TRAINING_SAMPLES, DEPTH = 150, 4, 8
STRATEGIES = [*fixed(DEPTH), *(f"{name}:n=6" for name in ("vote", "weighted-vote", "best-of-n")), "auto:n=8"]


def against_greedy(small: Evaluation, large: Evaluation) -> None:
    """Difficulty is by the large model's samples, which neither row uses."""
    (greedy,) = large.rows
    affordable = [row for row in small.rows if row["flops"].mean() <= 1.05 * greedy["flops"].mean()]
    dearest = [rows[-1] for rows in analysis.families(affordable).values()]
    both = large.model_copy(update={"rows": [greedy, *dearest]})
    for row in both.rows:
        gain, interval = analysis.gain_over(row["right"], greedy["right"])
        print(f"{row.label}: {row['flops'].mean():.3g} FLOPs, {gain:+.3f} {np.round(interval, 3)}")
    headings, rows = tables.by_difficulty(both)
    print(*(" | ".join(row) for row in (headings, *rows)), sep="\n")
    print("pass@N:", analysis.pass_at(small.questions))


def calibrations(problems: list, own: uarcs.Profile) -> None:
    """Heads cannot be shared, since the hidden states differ. The curves that turn a signal into odds can."""
    large = uarcs.Profile.load(FOLDER).manifest
    names = ("scope", "least_familiarity", "least_familiarity_by_kind")
    kept = {name: getattr(own.manifest, name) for name in names}
    borrowed = uarcs.Profile(large.model_copy(update=kept), own.weights)
    with uarcs.Solver(MODEL, recording=RECORDING, replay_only=True, profile="none") as solver:
        found = [run_cancellable(roll_out(solver, each, DEPTH, NO_CAP, branch=False)) for each in problems]
    labels = {step: label for each in found for step, label in step_labels(each).items()}
    for name, profile in {"its own": own, "the large model's": borrowed}.items():
        risk = profile.manifest.policy.signals["entropy"].risk([step.entropy for step in labels])
        print(f"Entropy to step error, by {name}:", calibration(risk, 1 - np.array(list(labels.values()))))
        evaluation = evaluate(problems, [f"weighted-vote:n={DEPTH}"], profile, replay_only=True)
        headings, (row,) = tables.confidence(evaluation)
        print(f"Confidence, by {name}:", dict(zip(headings, row, strict=True)))


def evaluate(problems: list, strategies: list[str], profile: uarcs.Profile, **options) -> Evaluation:
    options |= {"depth": DEPTH, "recording": RECORDING, "force_answer": False}
    return uarcs.evaluate(problems, MODEL, strategies=strategies, profile=profile, **options)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--generate", action="store_true", help="fit and record whatever is missing")
    arguments = parser.parse_args(words)
    if arguments.generate and not PROFILE.exists():
        training = problems_of(arguments.data, "training")[:TRAINING_QUESTIONS]
        options = {"samples": TRAINING_SAMPLES, "trials": 0, "budget": NO_CAP, "recording": RECORDING}
        uarcs.fit(training, MODEL, **options).save(PROFILE)
    study, profile = Study("development", *DEEP_DEVELOPMENT, ["greedy"]), uarcs.Profile.load(PROFILE)
    problems = problems_of(arguments.data, study.set)[: study.questions]
    small = evaluate(problems, STRATEGIES, profile, replay_only=not arguments.generate)
    show_evaluation(small)
    against_greedy(small, run(study, arguments.data, replay_only=True))
    calibrations(problems, profile)
