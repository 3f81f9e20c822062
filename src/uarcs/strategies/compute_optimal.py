"""Compute-optimal scaling (Snell et al., 2024): estimate difficulty, then run what won there."""

from collections.abc import Callable
from statistics import fmean
from typing import Literal

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.profiles.difficulty import PROBE_SAMPLES, Bins, pass_rate_from_prompt
from uarcs.profiles.profile import Profile
from uarcs.search.context import Context
from uarcs.search.running import Strategy
from uarcs.strategies.options import Share


async def compute_optimal(
    context: Context,
    profile: Profile | None,
    named: Callable[[str], Strategy],
    *,
    estimator: Literal["prompt", "samples"] = "samples",
    bins: Bins = "fifths",
    oracle: Share | None = None,
) -> Node | None:
    """`oracle` is the question's true pass@1, which only an evaluation can know."""
    if profile is None or (table := profile.manifest.table) is None:
        raise UarcsError("compute-optimal needs a --profile fitted with answers on this kind of question.")
    budget = context.settings.mean_budget or context.settings.budget
    if oracle is not None:
        context.notes.append("difficulty came from an oracle, which no deployment has")
        pass_rate = oracle
    elif estimator == "prompt":
        pass_rate = pass_rate_from_prompt(profile.weights.difficulty, context.settings.question)
    else:
        pass_rate = fmean(await context.score(await context.sample(PROBE_SAMPLES)))
    winner = table.winner(estimator if oracle is None else "oracle", bins, pass_rate, budget)
    context.measures["estimated_pass_rate"] = pass_rate
    context.notes.append(f"{winner} won for this difficulty and budget")
    return await named(winner)(context)
