"""`uarcs.evaluate`: accuracy against compute, for several strategies over the same samples."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import fields
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from uarcs.api.assembly import prepared, usual_cap
from uarcs.api.blocking import run_cancellable
from uarcs.api.declaration import taken_by
from uarcs.api.models import Model
from uarcs.api.options import OPTIONS, Options
from uarcs.api.set_up import SET_UP
from uarcs.api.solver import Solver, prices_by_model
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.datasets.graders import Grader, JudgeGrader, parse_grader
from uarcs.datasets.grading import require_keys
from uarcs.datasets.problems import Problem
from uarcs.datasets.repeats import overlap_notes
from uarcs.evaluation import estimate as estimates
from uarcs.evaluation.arms import Arm
from uarcs.evaluation.collector import EvalProgress, OutcomeTable
from uarcs.evaluation.plan import Data, Plan
from uarcs.evaluation.pool_runner import evaluate_pool
from uarcs.evaluation.runner import Runner
from uarcs.reports.results import Evaluation, Setup, width_notes
from uarcs.storage.journal import Memo
from uarcs.verifiers.unit_tests import UnitTests

QUESTIONS_AT_ONCE = 32
_SERVED = [name for name in taken_by("eval", taken_by("serve", SET_UP | OPTIONS)) if name != "seed"]
"""`uarcs advise` repeats these in the `serve` command that it prints. A seed would fix every reply."""


def evaluate(
    data: Data,
    model: Model = DEFAULT_MODEL,
    *,
    out: str | Path | None = None,
    grader: str | Grader | None = None,
    timed: int = 0,
    watch: Callable[[EvalProgress], None] | None = None,
    **options: Any,
) -> Evaluation:
    """Takes the fields of `Plan`, and what `Solver` takes. Writes results.json and report.html in `out`.

    Samples are recorded in `recording`, by default under `out`, so a second call spends only on what is new.
    Other results that `out` holds are kept, in a folder that the notes name.
    """
    plan, options = _plan(data, options)
    collector = OutcomeTable(watch or (lambda _: None), for_report=out is not None)
    pool = plan.pooled(options.get("kind"))
    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(TemporaryDirectory()))
        # A recording holds one model, and two servers may give different models one name.
        named = model if isinstance(model, str | Path) else model.info.name
        options.setdefault("recording", folder / "recordings" / digest(str(named), options.get("base_url")))
        solver = stack.enter_context(Solver(model, **_with_lenient_tests(options)))
        marks = None if grader is None else parse_grader(grader, solver)
        if pool:
            evaluation = evaluate_pool(plan, pool, marks, _with_lenient_tests(options), collector)
        else:
            timings = stack.enter_context(closing(Memo(folder / "recordings", "timings")))
            evaluation = _of_model(plan, solver, marks, options, timed, timings, collector)
    if grader is not None and grader == options.get("verifier"):
        evaluation.setup.notes.append("The grader is also the verifier, so its own mistakes count as right.")
    if isinstance(marks, JudgeGrader):
        evaluation.setup.notes.append(
            f"The judge that graded took {sum(marks.tokens):,} tokens, in no row's bill."
        )
    if out is not None:
        from uarcs.reports.page import write_report

        report = partial(write_report, evaluation, collector.listings)
        evaluation.setup.notes.extend(evaluation.save(folder, {"report.html": report}))
    return evaluation


def dry_run(data: Data, model: Model = DEFAULT_MODEL, **options: Any) -> estimates.Estimate:
    """What `evaluate` would cost with nothing recorded. It calls no server, and times a local model."""
    plan, options = _plan(data, options)
    if pool := plan.pooled(options.get("kind")):
        return estimates.Estimate(len(pool), 0, 0, 0, 0.0, 0.0)
    problems, served = plan.problems(options.get("kind")), bool(options.get("base_url"))
    asked = [prepared(each.question, cast(Options, options | {"kind": each.kind})) for each in problems]
    questions = [
        (each.answers.question, options.get("max_tokens") or usual_cap(each, served)) for each in asked
    ]
    options |= {"recording": None, "replay_only": False}
    with Solver(model, **options) as solver:
        arms = _arms(plan, solver, problems, options)
        speed: float = estimates.SERVED_TOKENS_A_SECOND * min(
            options.get("connections", 64), len(problems) * max(plan.model_depth, 1)
        )
        if not served:
            speed = estimates.measured_speed(solver, [each.question for each in problems], samples=8)
    if not speed:
        raise UarcsError("The first questions are too long for the model's context; shorten them.")
    prices = prices_by_model(options.get("prices"), str(model))
    price = prices.get(str(model)) or (next(iter(prices.values())) if len(prices) == 1 else None)
    return estimates.estimate(questions, arms, plan.model_depth, served, price, speed)


def _plan(data: Data, options: dict[str, Any]) -> tuple[Plan, dict[str, Any]]:
    given = {name: value for name, value in options.items() if value is not None}
    if refused := given.keys() & {"strategy", "budget", "mean_budget"}:
        raise UarcsError(f"An evaluation takes lists: strategies, budgets, mean_budgets; not {min(refused)}.")
    if "deadline" in given:
        raise UarcsError("A replay takes no time, so it has no deadline; use `timed`, then `uarcs advise`.")
    planned = {each.name: given.pop(each.name) for each in fields(Plan) if each.init and each.name in given}
    return Plan(data, **planned), given


def _with_lenient_tests(options: dict[str, Any]) -> dict[str, Any]:
    """Half of HumanEval shows no example. There a program only has to load."""
    return (
        options | {"verifier": UnitTests(otherwise=["pass"])}
        if options.get("verifier") == "tests"
        else options
    )


def _arms(plan: Plan, solver: Solver, problems: list[Problem], options: dict[str, Any]) -> list[Arm]:
    fitted = solver.profile and {each.kind for each in problems} <= set(solver.profile.manifest.scope.kinds)
    scored = bool(fitted or ("verifier" in options and not solver.profile))
    return plan.arms(plan.model_depth, scored)


def _of_model(
    plan: Plan,
    solver: Solver,
    grader: Grader | None,
    options: dict[str, Any],
    timed: int,
    timings: Memo,
    collector: OutcomeTable,
) -> Evaluation:
    problems = plan.problems(options.get("kind"))
    if grader is None:
        require_keys(problems)
    info, at_once = solver.load().info, options.get("concurrency", QUESTIONS_AT_ONCE * solver.workers)
    arms, profile = _arms(plan, solver, problems, options), solver.profile
    served = {
        name: options[name] for name in _SERVED if isinstance(options.get(name), str | Path | int | float)
    }
    served = {name: str(value) if isinstance(value, Path) else value for name, value in served.items()}
    settings = digest(
        info.revision, profile and profile.identity, served, options.get("seed"), options.get("ray")
    )
    setbacks = collector.setbacks
    runner = Runner(
        solver, arms, grader, plan.model_depth, plan.orders, timings, settings, at_once == 1, setbacks
    )
    run_cancellable(runner.check(problems))
    run_cancellable(collector.collect(problems, runner.trial, at_once))
    setbacks.require_a_success()
    run_cancellable(runner.time(problems[: max(timed, 0)]))
    overlap = overlap_notes(problems, profile.manifest.data) if profile else []
    setup = Setup(
        data=plan.name,
        model=info.name,
        parameters=info.parameters,
        serve_options=served,
        prices=dict(prices_by_model(options.get("prices"), info.name)),
        depth=plan.model_depth,
        notes=setbacks.notes(problems) + overlap + plan.notes,
    )
    rows = [
        collector.row(
            number, arm, plan.orders if arm in runner.replayed else 1, runner.timings_of(arm, problems)
        )
        for number, arm in enumerate(arms)
    ]
    setup.notes.extend(width_notes(rows))
    return Evaluation(setup=setup, questions=collector.questions, rows=rows)
