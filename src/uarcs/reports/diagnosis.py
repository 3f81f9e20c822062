"""Reasons why more sampling will not help, or why that cannot be told yet."""

from statistics import fmean
from typing import NamedTuple

from uarcs.reports.analysis import gain_over
from uarcs.reports.results import Evaluation, Question
from uarcs.reports.scoring import auroc_within
from uarcs.reports.statistics import bootstrap_interval

_EASY, _HARD = 0.9, 0.15
_LEAST_QUESTIONS, _LEAST_MIXED, _LEAST_SAMPLES = 30, 10, 3
_WIDEST_INTERVAL = 0.1
_STUCK_SHARE_OF_SAMPLES, _STUCK_SHARE_OF_QUESTIONS = 0.7, 0.1


class Finding(NamedTuple):
    reason: str
    message: str


def diagnose(evaluation: Evaluation) -> list[Finding]:
    sampled = [each for each in evaluation.questions if each.right]
    deep = [each for each in sampled if len(each.right) >= _LEAST_SAMPLES]
    found = {
        "too few questions": _too_few(evaluation),
        "too easy": _too_easy(evaluation, sampled),
        "too hard": _too_hard(evaluation, deep),
        "repeats a wrong answer": _stuck(deep),
        "verifier at chance": _at_chance(sampled),
    }
    return [Finding(reason, message) for reason, message in found.items() if message]


def _too_few(evaluation: Evaluation) -> str | None:
    count, rows = len(evaluation.questions), evaluation.rows
    if count < _LEAST_QUESTIONS:
        return f"There are too few questions to tell: {count}. Use at least 100."
    cheapest = min(rows, key=lambda row: row["generated_tokens"].mean())
    best = max(rows, key=lambda row: row["right"].mean())
    gain, (low, high) = gain_over(best["right"], cheapest["right"])
    if low > 0 or high - low <= _WIDEST_INTERVAL:
        return None
    needed = round(count * ((high - low) / _WIDEST_INTERVAL) ** 2, -1)
    return (
        f"There are too few questions to tell whether {best.label} beats {cheapest.label}: {gain:+.0%} "
        f"({low:+.0%} to {high:+.0%}). About {needed:.0f} would settle it to within 5 points."
    )


def _too_easy(evaluation: Evaluation, sampled: list[Question]) -> str | None:
    once = [
        row["right"].mean()
        for row in evaluation.rows
        if row["solutions"].max() <= 1 and row.family == "greedy"
    ]
    rate = max([*once, fmean([fmean(each.right) for each in sampled] or [0])])
    if rate < _EASY:
        return None
    return f"The questions are too easy for sampling to help much: one pass is already right on {rate:.0%}."


def _too_hard(evaluation: Evaluation, deep: list[Question]) -> str | None:
    if not deep:
        return None
    solved = max(fmean(any(each.right) for each in deep), *(row["right"].mean() for row in evaluation.rows))
    if solved > _HARD:
        return None
    return (
        f"The questions are too hard for sampling to help: {1 - solved:.0%} had no right sample. "
        "Try a larger model, and check the answer key."
    )


def _stuck(deep: list[Question]) -> str | None:
    failed = [each for each in deep if sum(each.right) <= each.commonest_wrong or not any(each.right)]
    stuck = sum(each.commonest_wrong >= _STUCK_SHARE_OF_SAMPLES * len(each.right) for each in failed)
    if not stuck or stuck < max(len(failed) / 2, _STUCK_SHARE_OF_QUESTIONS * len(deep)):
        return None
    return (
        f"The model repeats one wrong answer on {stuck} of the {len(failed)} questions that a vote loses, so "
        "more samples will not help there. Change the prompt or the model."
    )


def _at_chance(sampled: list[Question]) -> str | None:
    scored = [[(s, r) for s, r in zip(q.scores, q.right, strict=True) if s is not None] for q in sampled]
    within = auroc_within(*([[pair[side] for pair in own] for own in scored] for side in (0, 1)))
    if len(within) < _LEAST_MIXED or (interval := bootstrap_interval(within)).low > 0.5:
        return None
    return (
        f"The verifier is no better than chance at ranking one question's solutions, as far as these show: "
        f"AUROC {fmean(within):.2f} ({interval.low:.2f} to {interval.high:.2f}, n={len(within)}). "
        "Use a plain vote, or `uarcs fit`."
    )
