"""Go to a larger model only when calibrated confidence is low and more samples will not raise it."""

from statistics import fmean

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.profiles.profile import Profile
from uarcs.search.context import Context
from uarcs.search.pool import by_score
from uarcs.strategies.options import Count, Probability

_ROUND = 2


async def cascade(
    context: Context, profile: Profile | None, *, threshold: Probability = 0.7, n: Count = 8
) -> Node | None:
    if profile is None or "cascade" not in profile.manifest.confidence or context.settings.larger is None:
        raise UarcsError(
            "cascade needs a --larger-model, and a --profile fitted with answers on this kind of question."
        )
    context.require_price(context.settings.larger)
    context.pool.weigh = by_score(profile.manifest.vote_power)
    while (left := n - len(context.pool)) > 0:
        # One solution's worth of the budget is kept for the larger model.
        affordable = context.remaining // context.source.cap - 1
        if context.pool.solutions and affordable < 1:
            break
        await context.sample(max(1, min(_ROUND, left, affordable)))
        leaders = context.pool.ranking()
        confidence = context.estimator.confidence(context, leaders[0][0]).probability if leaders else 0.0
        if confidence is None:
            break
        if confidence >= threshold:
            context.confident = True
            return None
        # The mean score estimates pass@1, and so the chance that the samples to come hold a right one.
        pass_rate = fmean(solution.score or 0.0 for solution in context.pool.solutions)
        if 1 - (1 - pass_rate) ** (n - len(context.pool)) < threshold:
            break
    root = await context.restart(context.source.prompt.messages, context.settings.larger)
    context.notes.append(f"the question went on to {context.settings.larger.info.name}")
    context.measures["escalated"] = 1
    return (await context.finish(context.fork(root, temperature=0)))[0]
