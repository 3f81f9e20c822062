"""The bill, however a server counts."""

import pytest
from simulated import solution
from upstream import Upstream, completion

import uarcs

QUESTION = "How many are 3 and 4?"
TEXT = solution(7)


def solve(usage, **options):
    with Upstream(lambda body, number: completion(TEXT) | {"usage": usage}) as upstream:
        return uarcs.solve(QUESTION, base_url=upstream.url, **options), upstream


def counts(completion_tokens=30, **more):
    return {"prompt_tokens": 10, "completion_tokens": completion_tokens, **more}


@pytest.mark.parametrize(
    "usage",
    [
        counts(total_tokens=1040, completion_tokens_details={"reasoning_tokens": 1000}),
        counts(total_tokens=1040),
        counts(reasoning_tokens=1000),
        counts(1030, total_tokens=1040, completion_tokens_details={"reasoning_tokens": 1000}),
    ],
)
@pytest.mark.parametrize("limit", [{"budget": 1500}, {"max_cost": 1800e-6}])
def test_reasoning_is_billed_once_and_counts_against_both_caps(usage, limit):
    result, upstream = solve(usage, prices=(1, 1), **limit)
    assert (result.usage.generated_tokens, result.usage.estimated, len(upstream.bodies)) == (1030, False, 1)
    assert (result.answer, result.usage.cost) == ("7", pytest.approx(1040e-6))


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        counts(None),
        counts(-1),
        {"completion_tokens": 30},
        None,
    ],
)
def test_missing_counts_are_estimated_and_marked_also_in_a_replay(usage, tmp_path):
    first, _ = solve(usage, strategy="greedy", recording=tmp_path)
    again = uarcs.solve(QUESTION, "mock", strategy="greedy", recording=tmp_path, replay_only=True)
    for bill in first.usage, again.usage:
        assert (bill.estimated, 20 < bill.generated_tokens < 40, bill.prompt_tokens > 0) == (True,) * 3


def test_under_the_users_budget_an_uncounted_reply_is_charged_its_reservation():
    result, _ = solve(counts(None), strategy="vote", budget=300, max_tokens=100)
    assert (result.usage.generated_tokens, result.votes) == (300, {"7": 3})


@pytest.mark.parametrize("options", [{"budget": 1000}, {"budget": 100_000}, {}])
def test_a_server_that_overruns_the_users_cap_is_named_and_gets_no_further_call(options):
    result, upstream = solve(counts(3000), max_tokens=200, connections=1, **options)
    assert (result.answer, result.ending, len(upstream.bodies)) == ("7", "budget", 1)
    assert result.usage.generated_tokens == 3000
    assert "overran the cap" in result.notes[0]


def test_a_reply_that_overran_its_cap_is_replayed_with_its_note(tmp_path):
    first, _ = solve(counts(3000), strategy="greedy", max_tokens=200, recording=tmp_path)
    again, upstream = solve(counts(3000), strategy="greedy", max_tokens=200, recording=tmp_path)
    assert (again.notes, upstream.bodies) == (first.notes, [])
