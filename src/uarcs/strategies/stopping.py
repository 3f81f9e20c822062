"""The rules that say when to stop sampling. They are pure, so `solve`, `eval` and `fit` run the same ones."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import comb, sqrt
from typing import Any, NamedTuple

from uarcs.profiles.decision import Evidence, StoppingModel
from uarcs.search.context import Context
from uarcs.search.pool import Solution, Weigh, best_of

USUAL_SAMPLES, BETA_THRESHOLD = 16, 0.95
_SURE = 0.5
_SAFE_LEAD = 3
"""In votes. On simulated questions 2 loses a point or more against the Beta test, and 3 about a quarter."""


class Ruling(NamedTuple):
    wanted: int
    """How many samples to draw next. At 0 the search stops."""
    confident: bool
    """Whether the leading answer can be trusted, were the search to stop now."""


StoppingRule = Callable[[Evidence, int], Ruling]
"""Takes the samples in hand, and the room that is left for more."""


async def sample_until_stopped(context: Context, rule: StoppingRule, most: int) -> None:
    """Samples that were abandoned earlier are finished before any new one is drawn."""
    pool, abandoned = context.pool, [each.node for each in context.pool.abandoned]
    while (room := most - len(pool) + len(abandoned)) > 0:
        wanted, confident = rule(Evidence.of(context), room)
        if not wanted:
            context.confident = confident
            return
        await (context.finish(abandoned[:wanted]) if abandoned else context.sample(wanted))
        del abandoned[:wanted]


def beta_test(evidence: Evidence, room: int, threshold: float = BETA_THRESHOLD) -> Ruling:
    """Stop when the leader is likely to be ahead of the runner-up, or can no longer be caught."""
    leader, runner_up, *_ = [*map(len, evidence.groups[:2]), 0, 0]
    return _beta_ruling(leader, runner_up, room, threshold)


@lru_cache(maxsize=2**16)
def _beta_ruling(leader: int, runner_up: int, room: int, threshold: float) -> Ruling:
    # No fewer samples could end the vote, so drawing these together wastes none.
    for more, votes in enumerate(range(leader, leader + room)):
        ahead = chance_leader_is_ahead(votes, runner_up) >= threshold
        if votes > runner_up + room - more or (votes and ahead):
            return Ruling(more, ahead and not more)
    return Ruling(room, False)


@cache
def chance_leader_is_ahead(leader: int, runner_up: int) -> float:
    """P(p > 1/2) for p ~ Beta(leader + 1, runner_up + 1), which is a binomial tail."""
    trials = leader + runner_up + 1
    return 1 - sum(comb(trials, wins) for wins in range(runner_up + 1)) / (1 << trials)


def safe_lead(evidence: Evidence, room: int, weigh: Weigh) -> Ruling:
    """Wald's sequential test of the leader against the runner-up, which needs no fit."""
    votes, weights = list(map(len, evidence.groups)), list(map(weigh, evidence.groups))
    # A judge has scored nothing yet.
    shares = weights if any(weights) else votes
    leader, runner_up, *_ = [*sorted(shares, reverse=True), 0, 0]
    lead = round((leader - runner_up) * sum(votes) / (sum(shares) or 1), 6)
    # The samples that are left move a lead by about the root of their number.
    enough = (more for more in range(room) if lead + more >= min(_SAFE_LEAD, sqrt(room - more + 1)))
    return Ruling(next(enough, room), lead >= _SAFE_LEAD)


def while_worthwhile(
    evidence: Evidence, room: int, model: StoppingModel, price: Any, width: int = 1
) -> Ruling:
    """Go on while the expected gain covers the `price` of a token. An array of prices gets a count each."""
    believed = model.beliefs(evidence)
    worthwhile = model.worth(believed, evidence, room) >= price
    return Ruling(min(width, room) * worthwhile, max(believed[:-1], default=0.0) > _SURE)


def last_resort(evidence: Evidence, drawn: list[Solution]) -> Solution | None:
    """A search that stops with no answer finishes the best of the samples that it abandoned."""
    abandoned = [] if evidence.groups else [each for each in drawn if not each.node.ending]
    return best_of(abandoned) if abandoned else None
