"""`uarcs.fit`: questions in, a profile out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from uarcs.answers import Kind
from uarcs.api.blocking import run_cancellable
from uarcs.api.declaration import taken_by
from uarcs.api.options import OPTIONS, checked
from uarcs.api.set_up import SET_UP
from uarcs.api.solver import Solver
from uarcs.core.backend import Backend
from uarcs.core.defaults import DEFAULT_MODEL, NO_PROFILE, QUICK_FIT_TOKENS
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.core.libraries import require
from uarcs.datasets.benchmarks import load_problems
from uarcs.datasets.graders import Grader, parse_grader
from uarcs.datasets.problems import Problem
from uarcs.datasets.repeats import without_repeats
from uarcs.datasets.step_labels import LabelledSolution, read_step_labels
from uarcs.fitting.collection import FitProgress, RolloutSampler
from uarcs.fitting.training import LEAST_QUESTIONS, check_enough, train
from uarcs.fitting.trials import run_trials
from uarcs.profiles.profile import EncoderName, Profile
from uarcs.storage.files import replace_run
from uarcs.strategies import parse_strategy


def fit(
    data: str | Path | Sequence[Problem],
    model: str | Path | Backend = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    budget: int = QUICK_FIT_TOKENS,
    samples: int | Callable[[Problem], int] = 8,
    encoder: EncoderName | None = None,
    heads: int = 4,
    trials: int = 150,
    grader: str | Grader | None = None,
    compare: Sequence[str] = (),
    step_labels: str | Path | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    watch: Callable[[FitProgress], None] | None = None,
    **given_options: Any,
) -> Profile:
    """Fit a profile within `budget` generated tokens, and save it in `out` if that is given.

    It takes the options that `uarcs fit` shares with the other commands, such as `base_url` and `seed`.
    Rollouts are recorded in `recording`, by default `out/recording`, so a second call resumes the first.
    Another profile that `out` holds is kept, in a folder that the manifest's notes name.
    """
    set_up = {name: given_options.pop(name, None) for name in taken_by("fit", SET_UP) if name != "model"}
    options, base_url = checked(given_options, taken_by("fit", OPTIONS)), set_up["base_url"]
    if any(parse_strategy(spec).name in ("compute-optimal", "cascade") for spec in compare):
        raise UarcsError("compute-optimal and cascade cannot be in the table; compare other strategies.")
    if encoder == "text" or (base_url and not encoder):
        require("A fit on a server" if base_url else "The text encoder", "onnxruntime")
    labelled = read_step_labels(step_labels) if step_labels else []
    given = (
        load_problems(data, "train", question_column, answer_column) if isinstance(data, str | Path) else data
    )
    problems, repeats = _problems(given, labelled, options.get("kind"))
    depths = {problem: samples(problem) if callable(samples) else samples for problem in problems}
    deep_enough = all(2 <= depth <= 64 for depth in depths.values())
    if not (budget > 0 and deep_enough and 3 <= heads <= 5 and encoder in (None, *get_args(EncoderName))):
        raise UarcsError(
            "Use a budget above 0, 2 to 64 samples, 3 to 5 heads, and the encoder states or text."
        )
    # Whatever the budget covers, it covers the questions that are branched.
    problems.sort(key=lambda problem: -depths[problem])
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        set_up["recording"] = set_up["recording"] or Path(out, "recording")
    starts_recording = set_up["recording"] and not any(Path(set_up["recording"]).glob("part-*"))
    with Solver(model, profile=NO_PROFILE, **set_up) as recorder:
        marks = None if grader is None else parse_grader(grader, recorder)
        run = RolloutSampler(
            recorder.load(), options, encoder, depths, marks, compare, budget, watch or (lambda _: None)
        )
        run.workers = recorder.workers
        run.plan(problems, estimate_time=bool(watch and starts_recording))
        questions = run_cancellable(run.collect(problems, labelled))
        tried = [*(found.problem for found in questions), *sorted(run.left_out, key=problems.index)]
        if run.left_out and len(questions) < LEAST_QUESTIONS:
            raise UarcsError(
                f"A fit needs {LEAST_QUESTIONS} questions, and only {len(questions)} are left; add more, or "
                f"run it again. {run.setbacks.notes(tried)[0]}"
            )
        check_enough(questions)
        run.report("Training")
        name = Path(data).name if isinstance(data, str | Path) else ""
        trained = train(
            questions, run.features, run.scope(questions), run.data(name, questions), run.encoder_name, heads
        )
        manifest = run_cancellable(run_trials(run, trained, questions, trials))
    summary = {"data": run.data(name, questions), "notes": run.setbacks.notes(tried) + repeats}
    profile = Profile(manifest.model_copy(update=summary), trained.profile.weights)
    if out:
        profile.manifest.notes.extend(replace_run(Path(out), profile.files()))
    return profile


def _problems(
    given: Sequence[Problem], labelled: list[LabelledSolution], kind: Kind | None
) -> tuple[list[Problem], list[str]]:
    """Each question once, so that none is on both sides of a split, and a note on any repeats.

    Those with labelled steps go first. The rest are shuffled, since the budget may not cover a sorted file.
    """
    by_question = {each.question: Problem("labelled", each.question, None, None) for each in labelled}
    keyed_first = sorted(given, key=lambda problem: problem.answer is None)
    places, repeats = without_repeats(keyed_first)
    for problem in sorted((keyed_first[at] for at in places), key=lambda each: digest(each.question)):
        by_question[problem.question] = problem
    if len(by_question) < LEAST_QUESTIONS:
        raise UarcsError(
            f"A fit needs {LEAST_QUESTIONS} different questions and got {len(by_question)}; add more."
        )
    return [replace(problem, kind=kind or problem.kind) for problem in by_question.values()], repeats
