"""`uarcs.advise`: from finished evaluations, the cheapest set-up that is accurate and quick enough."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uarcs.api.solver import Prices, prices_by_model
from uarcs.core.errors import UarcsError
from uarcs.reports.analysis import gain_over, pace
from uarcs.reports.diagnosis import diagnose
from uarcs.reports.results import Column, Evaluation, Row
from uarcs.reports.statistics import Interval, mean_interval

_MOST_LIMITED, _MOST_FAILED = 0.05, 0.05
_NEAR_THE_BEST = 0.01
_LATENCY_PERCENTILE = 95


@dataclass(frozen=True)
class Choice:
    model: str
    strategy: str
    budget: int | None
    mean_budget: int | None
    label: str
    accuracy: float
    interval: Interval
    cost: float
    """The cost of one question, in the advice's unit."""
    seconds: float | None
    """The 95th percentile, estimated from the searches that ran live."""
    command: str


@dataclass(frozen=True)
class Advice:
    wanted: float
    n: int
    unit: str
    best: Choice | None
    choices: list[Choice]
    """Those that no other beats in cost and accuracy together, among the quick enough; cheapest first."""
    notes: list[str]
    findings: list[dict[str, str]]
    """Each has the `model`, a `reason` and a `message`."""


def advise(
    runs: Sequence[str | Path | Evaluation],
    *,
    accuracy: float | None = None,
    latency: float | None = None,
    slots: int | None = None,
    prices: Prices | None = None,
) -> Advice:
    """By default the aim is the best model's single pass or, with one model, a point short of its best."""
    if not runs or isinstance(runs, str | Path):
        raise UarcsError("Give a list of the folders that `uarcs eval` wrote.")
    if not (
        0 < (accuracy or 1) <= 1 and all(each is None or each > 0 for each in (accuracy, latency, slots))
    ):
        raise UarcsError(
            "Use an --accuracy above 0 and up to 1, such as 0.8, and a positive latency and slots."
        )
    loaded = [run if isinstance(run, Evaluation) else Evaluation.load(run) for run in runs]
    evaluations, notes = _priced(loaded, prices), list[str]()
    shared, unit = _shared_questions(evaluations, notes), _unit(evaluations)
    outcomes: dict[Choice, Column] = {}
    single = []
    for evaluation, kept in zip(evaluations, shared, strict=True):
        notes += evaluation.setup.notes + _on_latency(evaluation, latency)
        for row in evaluation.rows:
            choice = _choice(evaluation, row, kept, unit, slots, latency)
            if row["limited"].mean() > _MOST_LIMITED:
                notes.append(
                    f"{row.label} on {choice.model} is left out: it wanted more samples than --depth."
                )
                continue
            if (failed := row["failed"].mean()) > _MOST_FAILED:
                notes.append(f"{row.label} on {choice.model} failed on {failed:.0%}; run `uarcs eval` again.")
            outcomes[choice] = row["right"][kept]
            single += [choice] if row["solutions"].max() <= 1 and row.family in ("greedy", "vote") else []
    if not outcomes:
        raise UarcsError("Every row wanted more samples than it had; run `uarcs eval` with a larger --depth.")
    quick = [each for each in outcomes if latency is None or each.seconds is None or each.seconds <= latency]
    reference = max(single, key=lambda each: each.accuracy, default=None)
    if accuracy is None:
        several = reference and len({each.model for each in outcomes}) > 1
        top = max(each.accuracy for each in quick or outcomes)
        accuracy = reference.accuracy if reference and several else max(top - _NEAR_THE_BEST, 0)
    choices = _undominated(quick)
    best = next((each for each in choices if each.accuracy >= accuracy - 1e-9), None)
    if best and reference and best != reference:
        gain, (low, high) = gain_over(outcomes[best], outcomes[reference])
        notes.append(
            f"Against the best single pass, {reference.label} on {reference.model}: {gain:+.1%} "
            f"({low:+.1%} to {high:+.1%}) at {best.cost / max(reference.cost, 1e-30):.2g} times the cost."
        )
    if best and best.interval.low < accuracy:
        notes.append(
            f"Its accuracy could be as low as {best.interval.low:.0%}; more questions would narrow that."
        )
    findings = [
        {"model": each.setup.model, **found._asdict()} for each in evaluations for found in diagnose(each)
    ]
    return Advice(accuracy, len(shared[0]), unit, best, choices, list(dict.fromkeys(notes)), findings)


def _priced(evaluations: list[Evaluation], prices: Prices | None) -> list[Evaluation]:
    models = list(dict.fromkeys(each.setup.model for each in evaluations))
    given = prices_by_model(prices, "" if len(models) > 1 else models[0])
    others = {name.partition(" of ")[2] for each in evaluations for row in each.rows for name in row.columns}
    if unknown := given.keys() - {*models, *filter(None, others)}:
        raise UarcsError(f"No run is of the model {min(unknown)!r}; write --price as {models[0]}=0.15/0.60.")
    return [
        each.model_copy(update={"setup": each.setup.model_copy(update={"prices": each.setup.prices | given})})
        for each in evaluations
    ]


def _shared_questions(evaluations: list[Evaluation], notes: list[str]) -> list[list[int]]:
    if len(evaluations) == 1:
        return [list(range(len(evaluations[0].questions)))]
    places = [
        {question.digest: place for place, question in enumerate(each.questions)} for each in evaluations
    ]
    shared = [digest for digest in places[0] if all(digest in other for other in places)]
    if not shared:
        raise UarcsError("These runs share no questions; evaluate each model on the same file.")
    if any(len(each) > len(shared) for each in places):
        notes.append(f"The runs are compared on the {len(shared)} questions that they share.")
    return [[each[digest] for digest in shared] for each in places]


def _unit(evaluations: list[Evaluation]) -> str:
    if all(
        each.setup.unit == "tokens" and each.cost(row) is not None
        for each in evaluations
        for row in each.rows
    ):
        return "money"
    if all(each.setup.parameters for each in evaluations):
        return "FLOPs"
    if len({each.setup.model for each in evaluations}) > 1:
        unpriced = next((e for e in evaluations if e.setup.model not in e.setup.prices), evaluations[0])
        raise UarcsError(f"Comparing models takes their prices; add --price {unpriced.setup.model}=IN/OUT.")
    return evaluations[0].setup.unit


def _on_latency(evaluation: Evaluation, latency: float | None) -> list[str]:
    speed, model = pace(evaluation), evaluation.setup.model
    if latency is None or (speed and speed.alone):
        return []
    if speed is None:
        return [f"Nothing of {model} ran live, so its latency is unchecked; run `uarcs eval --timed 10`."]
    return [f"The latency of {model} was taken under load; `uarcs eval --timed 10` times searches alone."]


def _choice(
    evaluation: Evaluation, row: Row, kept: list[int], unit: str, slots: int | None, latency: float | None
) -> Choice:
    cost = {"money": evaluation.cost(row), "FLOPs": row["flops"]}.get(unit)
    cost = row["generated_tokens"] + row["prompt_tokens"] if cost is None else cost
    right, speed, setup = row["right"][kept], pace(evaluation), evaluation.setup
    options = {
        "model": "MODEL" if setup.imported else setup.model,
        **setup.serve_options,
        "strategy": row.as_measured,
        "budget": row.budget if setup.unit == "tokens" else None,
        "mean_budget": row.mean_budget,
        "deadline": latency,
    }
    words = [
        word
        for name, value in options.items()
        if value is not None
        for word in (f"--{name.replace('_', '-')}", f"{value:g}" if isinstance(value, float) else str(value))
    ]
    for model, (prompt, generated) in setup.prices.items() if "max_cost" in options else ():
        words += ["--price", f"{model}={prompt:g}/{generated:g}"]
    return Choice(
        setup.model,
        row.strategy,
        row.budget,
        row.mean_budget,
        row.label,
        float(right.mean()),
        mean_interval(right),
        float(cost[kept].mean()),
        speed and float(np.percentile(speed.seconds(row, slots)[kept], _LATENCY_PERCENTILE)),
        shlex.join(["uarcs", "serve", *words]),
    )


def _undominated(choices: list[Choice]) -> list[Choice]:
    kept: list[Choice] = []
    for choice in sorted(choices, key=lambda each: (each.cost, -each.accuracy)):
        if not kept or choice.accuracy > kept[-1].accuracy:
            kept.append(choice)
    return kept
