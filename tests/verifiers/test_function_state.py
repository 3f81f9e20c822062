import pytest
from simulated import Simulated, solution

from uarcs import Solver

QUESTION = "How many are 3 and 4?"


def mostly_five(request, rng):
    return solution(7 if rng.random() < 0.25 else 5)


@pytest.mark.parametrize("seed", range(3))
def test_a_function_that_returns_numbers_treats_a_question_alike_each_time(seed):
    solver = Solver(Simulated(mostly_five), verifier=lambda question, text: 0.6 if "7." in text else 0.5)
    first, *later = [solver.solve(QUESTION, seed=seed), *solver.solve_many([QUESTION] * 2, seed=seed)]
    assert [(each.answer, each.candidates) for each in later] == [(first.answer, first.candidates)] * 2


def test_a_number_for_one_question_does_not_stop_a_pass_from_ending_another():
    solver = Solver(
        Simulated(mostly_five),
        verifier=lambda question, text: True if question == QUESTION else 0.5,
        strategy="best-of-n:n=4",
    )
    assert len(solver.solve("How many are 2 and 3?").candidates) == 4
    assert len(solver.solve(QUESTION).candidates) == 1


def test_auto_weighs_a_vote_by_a_function_that_returns_numbers():
    solver = Solver(Simulated(lambda *_: solution(5)), verifier=lambda question, text: 0.5)
    result = solver.solve(QUESTION)
    assert (result.ending, result.votes) == ("confident", {"5": 3})
