import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from simulated import Simulated, in_turn, solution

from uarcs import Solver, UarcsError
from uarcs.strategies import parse_strategy
from uarcs.strategies.stopping import chance_leader_is_ahead

QUESTION = "How many are 3 and 4?"


def solve(model, strategy, question=QUESTION, **options):
    return Solver(model).solve(question, strategy=strategy, **options)


def test_greedy_draws_one_solution_at_temperature_zero():
    model = Simulated()
    assert solve(model, "greedy").ending == "finished"
    assert [request.path[0].temperature for request in model.requests] == [0]


def test_vote_takes_the_commonest_answer_and_claims_no_confidence():
    result = solve(Simulated(in_turn(*map(solution, (1, 2, 2, 3, 2)))), "vote:n=5")
    assert (result.answer, result.votes, result.confidence) == ("2", {"2": 3, "1": 1, "3": 1}, None)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_beta_test_matches_scipy(leader, runner_up):
    expected = scipy.stats.beta.sf(0.5, leader + 1, runner_up + 1)
    assert chance_leader_is_ahead(leader, runner_up) == pytest.approx(expected, abs=1e-9)


@given(
    st.lists(st.sampled_from([1, 1, 1, 2, 3]), min_size=12, max_size=12), st.sampled_from([0.7, 0.9, 0.95])
)
def test_adaptive_vote_stops_where_drawing_one_at_a_time_would(answers, threshold):
    for drawn in range(1, 13):
        runner_up, leader = sorted(answers[:drawn].count(answer) for answer in (1, 2, 3))[-2:]
        sure = scipy.stats.beta.sf(0.5, leader + 1, runner_up + 1) >= threshold
        if sure or leader > runner_up + 12 - drawn:
            break
    result = solve(Simulated(in_turn(*map(solution, answers))), f"adaptive-vote:n=12,threshold={threshold}")
    assert (len(result.candidates), result.ending) == (drawn, "confident" if sure else "finished")


def doubtful_second_step(request, rng):
    if len(request.path) == 1:
        return "We start well.\nThen we? guess?\nThe answer is 1."
    return "Then we know it.\nThe answer is 2."


@pytest.mark.parametrize(("price", "action", "rewrites"), [(0.0003, "branch", 2), (0.00115, "verify", 1)])
def test_uarcs_spends_only_on_the_doubtful_step(price, action, rewrites):
    result = solve(Simulated(doubtful_second_step), f"uarcs:price={price}")
    assert (result.answer, result.text) == ("2", "We start well.\nThen we know it.\nThe answer is 2.")
    assert [step.action for step in result.trace.steps if step.action] == ["continue", action, "continue"]
    assert sum(step.pruned for step in result.trace.steps) == rewrites


@pytest.mark.parametrize(("spec", "budget"), [("uarcs:price=1", None), ("uarcs", 30)])
def test_uarcs_only_continues_when_compute_is_dear_or_short(spec, budget):
    result = solve(Simulated(doubtful_second_step), spec, budget=budget)
    assert result.answer == "1"
    assert {step.action for step in result.trace.steps} == {"continue"}


def test_auto_votes_only_where_answers_can_agree():
    assert len(solve(Simulated(in_turn(solution(7))), "auto").candidates) > 1
    assert len(solve(Simulated(), "auto", "Write a poem about rain.").candidates) == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("vot", "did you mean 'vote'"),
        ("zzz", "use one of auto, uarcs"),
        ("vote:count=3", "use one of n"),
        ("greedy:n=3", "takes none"),
        ("vote:n=0", "greater than or equal to 1"),
        ("vote:n=many", "valid integer"),
        ("uarcs:price=nan", "finite"),
    ],
)
def test_a_bad_spec_names_the_fix(spec, message):
    with pytest.raises(UarcsError, match=message):
        parse_strategy(spec)
