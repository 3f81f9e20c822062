"""Adaptive-Consistency (Aggarwal et al., 2023): vote until the leader is safe from the runner-up."""

from functools import partial

from uarcs.search.context import Context
from uarcs.strategies.options import Count, Probability
from uarcs.strategies.stopping import BETA_THRESHOLD, USUAL_SAMPLES, beta_test, sample_until_stopped


async def adaptive_vote(
    context: Context, *, n: Count = USUAL_SAMPLES, threshold: Probability = BETA_THRESHOLD
) -> None:
    await sample_until_stopped(context, partial(beta_test, threshold=threshold), n)
