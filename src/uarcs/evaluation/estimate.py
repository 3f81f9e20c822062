"""What an evaluation will cost, before it is run."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from uarcs.api.blocking import run_cancellable
from uarcs.api.options import SOLUTIONS_IN_DEFAULT_BUDGET, Options
from uarcs.api.solver import Solver
from uarcs.core.tasks import run_all
from uarcs.datasets.setbacks import QUESTION_FAILURES
from uarcs.evaluation.arms import Arm
from uarcs.search.context import FORCED_ANSWER_TOKENS
from uarcs.search.ledger import Price
from uarcs.search.result import Usage

TYPICAL_SHARE_OF_CAP = 0.4
SERVED_TOKENS_A_SECOND = 50
"""This is a guess at the speed of one call, since measuring it would cost money."""

_CHARS_PER_TOKEN, _TEMPLATE_TOKENS = 3.5, 30
_PROBE_QUESTIONS, _PROBE_TOKENS = 4, 8
_SHARING = {"vote", "adaptive-vote", "weighted-vote", "best-of-n", "auto", "cascade", "compute-optimal"}
"""These draw the same samples."""
_SOLUTIONS_FOR_EACH = {"uarcs": 2, "lookahead": 2, "think": SOLUTIONS_IN_DEFAULT_BUDGET}


@dataclass(frozen=True)
class Estimate:
    questions: int
    prompt_tokens: int
    generated_tokens: int
    most_generated_tokens: int
    """No run exceeds this, but for what judges and `timed` generate, and where a default cap grows."""
    cost: float | None
    seconds: float


def estimate(
    questions: Sequence[tuple[str, int]],
    arms: Sequence[Arm],
    depth: int,
    served: bool,
    price: Price | None,
    speed: float,
) -> Estimate:
    """`questions` come with their length caps. `speed` is in tokens a second over all calls."""
    read = generated = most = 0.0
    for question, cap in questions:
        typical = cap * TYPICAL_SHARE_OF_CAP
        shared, own, most_shared = [float(depth)], [0.0], [depth * cap]
        for arm in arms:
            budget = arm.budget or SOLUTIONS_IN_DEFAULT_BUDGET * max(cap, arm.mean_budget or 0)
            count = min(arm.mean_budget / typical if arm.mean_budget else _solutions(arm), budget / typical)
            sharing = arm.spec.name in _SHARING and not arm.mean_budget
            (shared if sharing else own).append(count)
            if sharing and arm.spec.option("n") and not arm.budget and arm.spec.name != "cascade":
                most_shared.append(_solutions(arm) * cap)
                most += FORCED_ANSWER_TOKENS
            else:
                most += min(budget, cap + FORCED_ANSWER_TOKENS) if arm.spec.name == "greedy" else budget
        solutions = max(shared) + sum(own)
        generated += solutions * typical
        most += max(most_shared)
        read += (len(question) / _CHARS_PER_TOKEN + _TEMPLATE_TOKENS) * (max(solutions, 1) if served else 1)
    return Estimate(
        len(questions),
        round(read),
        round(generated),
        round(most),
        price and price.of(round(read), round(generated)),
        (generated + read * (not served)) / speed,
    )


def measured_speed(solver: Solver, questions: Sequence[str], samples: int) -> float:
    """Tokens read or generated a second, over the first few of a few questions' samples. 0 if all fail."""
    probe: Options = {"strategy": f"vote:n={samples}", "budget": samples * _PROBE_TOKENS}
    probe |= {"max_tokens": _PROBE_TOKENS, "kind": "text"}
    bills: list[Usage] = []

    async def try_out(question: str) -> None:
        with suppress(*QUESTION_FAILURES):
            bills.append((await solver.asolve(question, **probe)).usage)

    solver.load()
    started = time.monotonic()
    run_cancellable(run_all(map(try_out, questions[:_PROBE_QUESTIONS])))
    return sum(bill.prompt_tokens + bill.generated_tokens for bill in bills) / (time.monotonic() - started)


def _solutions(arm: Arm) -> int:
    spec = arm.spec
    if spec.name == "revise":
        return int(spec.option("chains") * spec.option("length"))
    usual = 1 if spec.name in ("greedy", "uarcs", "think") else SOLUTIONS_IN_DEFAULT_BUDGET // 2
    return int(spec.option("n") or usual) * _SOLUTIONS_FOR_EACH.get(spec.name, 1)
