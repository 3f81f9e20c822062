from dataclasses import replace
from functools import partial

import pytest
from reasoner import Reasoner, mixed

from uarcs import Profile, Solver
from uarcs.fitting.votes import VoteRule
from uarcs.samples.rollouts import Rollouts
from uarcs.strategies.stopping import USUAL_SAMPLES, beta_test


async def search_as_a_fit_does(rule, found_evidence, context):
    leaves = await context.sample(USUAL_SAMPLES)
    await context.score([step for leaf in leaves for step in leaf.steps])
    found = Rollouts(None, True, context.pool.solutions, context.pool.tally())
    found_evidence.append(rule.search(found, found.draws(context.scores, rule.below)))


@pytest.mark.parametrize("below", [None, 0.0, 0.5, 1.0])
def test_a_fit_stops_abandons_and_bills_as_a_live_search_does(profile, below):
    fitted = Profile.load(profile)
    # On a question that looks unfamiliar `auto` turns to a plain vote, which a fit has no need to follow.
    familiar = fitted.manifest.model_copy(update={"least_familiarity": -1, "least_familiarity_by_kind": {}})
    if below is None:
        strategy, rule = "adaptive-vote", VoteRule(len, beta_test)
    else:
        strategy = f"auto:width=1,below={below}"
        rule = replace(VoteRule.of_auto(familiar.decision), below=below)
    solver = Solver(Reasoner(), profile=Profile(familiar, fitted.weights), budget=10_000)
    for problem in mixed(3000, 6):
        live, replayed = solver.solve(problem.question, strategy=strategy), []
        solver.solve(problem.question, strategy=partial(search_as_a_fit_does, rule, replayed))
        assert replayed[0].tokens == live.usage.generated_tokens
        assert {group[0].answer: len(group) for group in replayed[0].groups} == live.votes
