from statistics import fmean

import pytest
from reasoner import Reasoner, mixed, problems
from simulated import Simulated, in_turn, solution

import uarcs
from uarcs import Solver
from uarcs.answers import AnswerFormat
from uarcs.core.node import Fork, Node
from uarcs.core.span import Span
from uarcs.reports.analysis import compute_to_match
from uarcs.search.pool import SolutionSet, by_likelihood

EASY = problems(3000, 1)[0].question


def test_it_matches_a_vote_and_the_beta_test_for_far_less(profile):
    ladder = [f"auto:n=8,price={price}" for price in (0.01, 0.003, 0.001, 0.0001)]
    strategies = ["vote:n=8", "adaptive-vote:n=8", *ladder]
    vote, beta, *auto = uarcs.evaluate(
        mixed(2000, 90), Reasoner(), strategies=strategies, depth=8, profile=profile
    ).rows
    assert compute_to_match(auto, vote).saving > 3
    assert compute_to_match(auto, beta).saving > 2
    spent = [row["generated_tokens"].mean() for row in auto]
    assert spent == sorted(spent)


def test_savings_on_easy_questions_go_to_harder_ones(profile):
    results = Solver(Reasoner(), profile=profile).solve_many(each.question for each in problems(3000, 90))
    easy, _, hard = ([len(result.candidates) for result in results[rate::3]] for rate in range(3))
    assert min(easy) == 1
    assert fmean(hard) > 1.3 * fmean(easy)


def test_abandoning_doomed_samples_saves_tokens_and_keeps_the_accuracy():
    model = Reasoner(noise=0.2)
    fitted = uarcs.fit(mixed(0, 60), model, max_tokens=60, samples=4, trials=0)
    strategies = ["auto:n=6,price=0,below=0", "auto:n=6,price=0"]
    whole, abandoning = uarcs.evaluate(
        mixed(2000, 45), model, strategies=strategies, depth=6, profile=fitted
    ).rows
    assert abandoning["generated_tokens"].mean() < 0.85 * whole["generated_tokens"].mean()
    assert abandoning["right"].mean() > whole["right"].mean() - 0.03


def abandoned_in(result):
    return [step for step in result.trace.steps if step.action == "abandon"]


def test_when_every_sample_is_abandoned_the_best_is_finished(profile):
    model = Reasoner()
    result = Solver(model, profile=profile).solve(EASY, strategy="auto:n=3,price=0,below=1")
    (finished,) = result.candidates
    assert (result.answer, result.forced) == (finished.answer, False)
    assert 0 < result.confidence < 1
    first_chosen = next(step for step in result.trace.steps if step.chosen)
    assert [step.score < first_chosen.score for step in abandoned_in(result)] == [True, True]
    assert result.usage.generated_tokens == model.generated


def test_abandoned_samples_are_taken_up_again_where_the_profile_does_not_hold(profile):
    solver = Solver(Reasoner(slip_rates=[0]), profile=profile, temperature=0.2)
    doubting, trusting = (solver.solve(EASY, strategy=f"auto:n=2,price=0,below={bar}") for bar in (1, 0))
    assert doubting.candidates == trusting.candidates
    assert len(doubting.candidates) == 2
    assert doubting.usage.generated_tokens == trusting.usage.generated_tokens


@pytest.mark.parametrize("options", [{"budget": 60}, {"extras": {"tools": []}}])
def test_nothing_is_abandoned_that_could_not_be_taken_up_again(profile, options):
    result = Solver(Reasoner(), profile=profile).solve(EASY, strategy="auto:below=1", **options)
    assert not abandoned_in(result)
    assert result.candidates[0].ending == "finished"


@pytest.mark.parametrize(("engine_width", "at_once"), [(8, 1), (256, 16)])
def test_a_round_is_as_wide_as_the_hardware_makes_free(profile, engine_width, at_once):
    model = Reasoner()
    model.width = engine_width
    Solver(model, profile=profile, budget=5000).solve(EASY)
    assert model.most_running == at_once


def test_a_lone_question_is_sampled_several_at_a_time(profile):
    model = Reasoner()
    Solver(model, profile=profile).solve(EASY)
    assert model.most_running == 4
    Solver(narrow := Reasoner(), profile=profile).solve(EASY, strategy="auto:width=1")
    assert narrow.most_running == 1


@pytest.mark.parametrize(("thing", "options"), [("stars", {}), ("apples", {"temperature": 0.2})])
def test_where_the_profile_does_not_hold_the_vote_decides_when_to_stop(profile, thing, options):
    questions = [each.question for each in problems(3000, 6, thing)]
    for result in Solver(Reasoner(), profile=profile).solve_many(questions, **options):
        assert result.confidence is None
        assert len(result.candidates) >= 3


@pytest.mark.parametrize(
    ("answers", "drawn", "ending"),
    [([7], 3, "confident"), ([7, 8, 7, 7, 7], 5, "confident"), ([7, 8], 16, "finished")],
)
def test_with_no_profile_it_stops_at_a_lead_of_three_or_one_that_will_hardly_turn(answers, drawn, ending):
    result = Solver(Simulated(in_turn(*map(solution, answers)))).solve("What is 3 + 4?")
    assert (result.answer, len(result.candidates), result.ending) == ("7", drawn, ending)


def test_two_samples_are_both_drawn_when_no_more_are_allowed():
    result = Solver(Simulated(in_turn(solution(7), solution(8)))).solve("What is 3 + 4?", strategy="auto:n=2")
    assert len(result.candidates) == 2


def test_with_no_verifier_the_answer_that_the_model_was_surer_of_wins_a_tie():
    pool = SolutionSet(AnswerFormat.for_question("", "math"))
    for number, (answer, logprobs) in enumerate([("3", (-0.9,)), ("4", (-0.1, -0.2))]):
        step = Span((0,) * len(logprobs), logprobs=logprobs)
        pool.add(Node(Node(), (Fork(0, number, 1.0),)).child(step, "finished"), f"The answer is {answer}.")
    assert pool.ranking()[0][0].answer == "3"
    pool.weigh = by_likelihood
    assert pool.ranking()[0][0].answer == "4"


def test_questions_may_be_sampled_to_different_depths():
    model = Reasoner()
    fitted = uarcs.fit(
        mixed(0, 60), model, samples=lambda each: 6 if int(each.id) < 25 else 2, max_tokens=60, trials=0
    )
    assert fitted.manifest.card["actions"]["branch"]["n"] == fitted.manifest.card["votes"]["plain"]["n"] == 25
    assert fitted.manifest.data.questions == 60
    assert fitted.manifest.decision.spend[-1][0] > 5 * fitted.manifest.policy.tokens_per_solution


def test_on_an_unfamiliar_question_the_profile_does_not_weigh_the_votes(profile):
    fitted, plain = Solver(Reasoner(), profile=profile), Solver(Reasoner(), max_tokens=60)
    questions = [each.question for each in problems(3000, 30, "stars")]
    ours, theirs = (
        solver.solve_many(questions, strategy="auto:width=1,below=0") for solver in (fitted, plain)
    )
    assert [result.confidence for result in ours] == [None] * 30
    assert [result.votes for result in ours] == [result.votes for result in theirs]
