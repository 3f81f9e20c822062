"""Mark one question's searches, and measure what each cost."""

import asyncio

from uarcs.core.node import Node
from uarcs.datasets.graders import Grader
from uarcs.datasets.grading import is_correct, quick_verdict
from uarcs.datasets.problems import Problem
from uarcs.datasets.setbacks import QUESTION_FAILURES, Setbacks
from uarcs.evaluation.revisions import count_flips
from uarcs.search import summary
from uarcs.search.context import Context
from uarcs.search.pool import Solution
from uarcs.search.result import Result

Outcome = dict[str, float]
"""One search's figures, under the column names of `results.Row`. One that is absent is 0."""


class GradeCache:
    """One question's verdicts. Each distinct answer, or for a grader each text, is graded once."""

    def __init__(self, problem: Problem, grader: Grader | None, setbacks: Setbacks) -> None:
        self.verdicts: dict[Node, bool | None] = {}
        """A verdict is None where a judge gave no verdict, or could not be asked."""
        self._problem, self._grader, self._setbacks = problem, grader, setbacks
        self._by_content: dict[str | None, bool | None] = {None: False}

    async def mark(self, context: Context) -> None:
        for solution in context.pool.solutions:
            if solution.node not in self.verdicts:
                content = solution.answer
                if self._grader and solution.node.ending in ("finished", "forced"):
                    content = context.tree.text_of(solution.node)
                if content not in self._by_content:
                    self._by_content[content] = await self._grade(str(content))
                self.verdicts[solution.node] = self._by_content[content]

    async def _grade(self, content: str) -> bool | None:
        if self._grader is None:
            verdict = quick_verdict(self._problem, content)
            return await asyncio.to_thread(is_correct, self._problem, content) if verdict is None else verdict
        try:
            return await asyncio.to_thread(self._grader, self._problem, content)
        except QUESTION_FAILURES as error:
            self._setbacks.fail(self._problem, "a solution could not be graded", error)
            return None


def category_of(outcome: Outcome) -> str:
    return next(name for name in ("right", "wrong", "truncated", "failed") if name in outcome)


def outcome_of(context: Context, best: Solution, verdicts: dict[Node, bool | None]) -> Outcome:
    usage, work, solutions = summary.usage(context, 0.0), summary.work(context), context.pool.solutions
    verdict = verdicts.get(best.node, False)
    if verdict:
        category = "right"
    elif verdict is None or (best.answer is None and any(each.node.ending == "failed" for each in solutions)):
        category = "failed"
    else:
        category = "wrong" if best.node.ending == "finished" else "truncated"
    outcome: Outcome = {
        category: 1,
        "missed": not verdict and any(verdicts.get(each.node) for each in solutions),
        "solutions": len(solutions),
        "generated_tokens": usage.generated_tokens,
        "prompt_tokens": usage.prompt_tokens,
        "verifier_tokens": usage.verifier_tokens,
        "flops": usage.flops,
        "serial_tokens": work.serial_tokens,
        "widens": context.widens,
    }
    for model, (read, generated) in list(work.tokens_by_model.items())[1:]:
        outcome |= {f"prompt_tokens of {model}": read, f"generated_tokens of {model}": generated}
    if "beam_diversity" in context.measures:
        outcome |= {"beam_diversity": context.measures["beam_diversity"], "beams": 1}
    if context.tree.revises:
        revised = ((context.tree.revises.get(each.node.root), each.node) for each in solutions)
        changes = [(bool(verdicts.get(old)), bool(verdicts.get(new))) for old, new in revised if old]
        outcome |= count_flips(changes)._asdict()
    return outcome


def of_one_run(result: Result, outcome: Outcome) -> Outcome:
    """The figures that are kept from one order, since a mean over orders would blur them."""
    once = {f"once_{name}": outcome.get(name, 0) for name in ("right", "serial_tokens", "generated_tokens")}
    return once | ({} if result.confidence is None else {"confidence": result.confidence, "calibrated": 1})
