"""The verifier-guided strategies, on a simulated model with known step-error rates."""

import gzip
import json
from dataclasses import replace
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reasoner import STEPS, Reasoner, mixed, problems
from simulated import Simulated, in_turn, solution

import uarcs
from uarcs import Solver, UarcsError
from uarcs.datasets.grading import is_correct
from uarcs.evaluation.revisions import revision_flips
from uarcs.profiles.confidence import sigmoid
from uarcs.profiles.difficulty import Table
from uarcs.strategies import STRATEGIES

QUESTIONS = problems(0, 100)
QUESTION = QUESTIONS[6].question


def good(question, text):
    return 0.1 if "wrongly" in text else 0.9


def biased(question, text):
    return 0.1 + 0.2 * text.count("wrongly")


def run(strategy, verifier=good, slip_rate=0.4, count=100):
    solver = Solver(Reasoner((slip_rate,)), verifier=verifier, strategy=strategy, max_tokens=60, budget=5000)
    results = solver.solve_many([each.question for each in QUESTIONS[:count]])
    accuracy = fmean(
        is_correct(each, result.answer) for each, result in zip(QUESTIONS, results, strict=False)
    )
    return accuracy, fmean(result.usage.generated_tokens for result in results)


@pytest.mark.parametrize("n", [1, 4, 12])
def test_coverage_follows_one_minus_the_chance_that_all_fail(n):
    assert run(f"best-of-n:n={n}")[0] == pytest.approx(1 - (1 - 0.6**STEPS) ** n, abs=0.1)


@pytest.mark.parametrize(
    "strategy",
    ["beam:n=4", "beam:n=4,m=2,aggregate=min", "dvts:n=4,aggregate=product", "particles:n=4"],
)
def test_a_good_step_verifier_beats_best_of_n_at_no_more_cost(strategy):
    accuracy, tokens = run(strategy, count=60)
    sample_tokens = run("vote:n=1", count=60)[1]
    assert accuracy > 1 - (1 - 0.6**STEPS) ** (tokens / sample_tokens) + 0.1


@pytest.mark.parametrize("strategy", ["best-of-n:n={}", "beam:n={}", "dvts:n={0},m={0}"])
def test_a_biased_verifier_makes_more_search_worse(strategy):
    assert run(strategy.format(6), biased, 0.1, 40)[0] < run(strategy.format(1), biased, 0.1, 40)[0] - 0.3


def test_lookahead_sees_past_a_step_and_pays_for_it():
    def script(request, rng):
        if request.path[-1].position == 0:
            return ["Go left\nIt is a trap\nThe answer is 1.", "Go right\nAll is well\nThe answer is 2."][
                request.path[0].number
            ]
        return (
            "It is a trap\nThe answer is 1."
            if request.path[0].number == 0
            else "All is well\nThe answer is 2."
        )

    def lured(question, text):
        return 0.0 if "trap" in text else 0.9 if "left" in text else 0.5

    near, far = (
        uarcs.solve(QUESTION, Simulated(script), verifier=lured, strategy=f"{name}:n=2,m=2")
        for name in ("beam", "lookahead")
    )
    assert (near.answer, far.answer) == ("1", "2")
    assert far.usage.generated_tokens > near.usage.generated_tokens


def test_dvts_keeps_subtrees_that_a_single_beam_would_drop():
    def openings(strategy):
        def script(request, rng):
            return (
                f"Way {request.path[0].number} it is\n" * (request.path[-1].position == 0)
                + f"On {rng.random()}\nThe answer is 1."
            )

        result = uarcs.solve(
            QUESTION, Simulated(script), strategy=strategy, verifier=lambda q, text: 1 / (1 + int(text[4]))
        )
        return {candidate.text[4] for candidate in result.candidates}

    assert openings("dvts:n=4,m=2") == {"0", "2"}
    assert openings("beam:n=4,m=2") == {"0"}


def test_collapsed_beams_fall_back_on_independent_samples():
    def same_for_all(request, rng):
        return "".join(
            solution(7, steps=5).splitlines(keepends=True)[
                request.prefix[: request.path[-1].position].count(11) :
            ]
        )

    result = uarcs.solve(QUESTION, Simulated(same_for_all), verifier=good, strategy="beam:n=4")
    assert result.measures["beam_diversity"] == 0
    assert "collapsed" in result.notes[0]
    assert sum(step.parent is None for step in result.trace.steps) == 4 + 3


def test_weighted_vote_sums_scores_where_best_of_n_takes_the_highest():
    scores = {"1": 0.9, "2": 0.5, "3": 0.1}
    model = Simulated(in_turn(*map(solution, (1, 2, 2, 3, 3, 3))))
    solver = Solver(model, verifier=lambda question, text: scores[text[-2]])
    assert [
        solver.solve(QUESTION, strategy=f"{name}:n=6").answer
        for name in ("best-of-n", "weighted-vote", "vote")
    ] == ["1", "2", "3"]


@pytest.mark.parametrize("strategy", ["best-of-n", "weighted-vote", "auto"])
def test_an_exact_verifier_stops_at_the_first_pass(strategy):
    model = Simulated(in_turn(*map(solution, (1, 1, 2, 1))))
    result = uarcs.solve(
        QUESTION, model, strategy=strategy, verifier=lambda question, text: text.endswith("2.")
    )
    assert (result.answer, result.ending, len(result.candidates)) == ("2", "passed", 3)


def test_revise_picks_over_the_whole_chain_and_its_flips_are_counted():
    def script(request, rng):
        last = request.prompt.messages[-2]["content"][-2] if len(request.prompt.messages) > 1 else "5"
        return solution(int(last) + 1)

    result = uarcs.solve(
        QUESTION,
        Simulated(script),
        strategy="revise:chains=2,length=3",
        verifier=lambda q, text: 0.9 if "7." in text else 0.2,
    )
    assert [(each.answer, each.revises) for each in result.candidates] == [
        ("6", None),
        ("6", None),
        ("7", 0),
        ("7", 1),
        ("8", 2),
        ("8", 3),
    ]
    assert result.answer == "7"
    assert revision_flips([QUESTIONS[6]], [result]) == (2, 2, 2, 2)


def thinker(request, rng):
    closing = "</think>\n" * bool(request.prompt.opening)
    return f"I think about it some more.\n{closing}The answer is {len(request.path)}."


@pytest.mark.parametrize("opening", ["", "<think>\n"])
def test_think_prompts_one_chain_on_and_takes_its_last_answer(opening):
    result = uarcs.solve(
        QUESTION, Simulated(thinker, opening=opening), strategy="think:waits=3", max_tokens=5, budget=500
    )
    assert (result.answer, result.text.count("Wait,"), result.text.count("</think>")) == (
        "4",
        3,
        bool(opening),
    )


def test_think_forces_an_answer_at_the_cap():
    model = Simulated(lambda request, rng: solution(1, steps=1 if len(request.path) == 1 else 99))
    result = uarcs.solve(QUESTION, model, strategy="think", budget=150)
    assert (result.answer, result.forced, result.ending) == ("5", True, "budget")


def larger_model():
    model = Reasoner((0,))
    model.info = replace(model.info, name="large", revision="r2", parameters=10_000)
    return model


def test_cascade_sends_on_only_the_doubtful_questions_and_bills_both_models(profile):
    small, large, questions = Reasoner((0.02, 0.7)), larger_model(), problems(0, 40)
    results = Solver(small, profile=profile, larger_model=large).solve_many(
        [each.question for each in questions], strategy="cascade"
    )
    escalated = ["escalated" in result.measures for result in results]
    assert fmean(escalated[::2]) < 0.2 < 0.7 < fmean(escalated[1::2])
    assert (
        fmean(is_correct(each, result.answer) for each, result in zip(questions, results, strict=True)) > 0.85
    )
    assert sum(result.usage.generated_tokens for result in results) == small.generated + large.generated
    assert sum(result.usage.flops for result in results) > 2 * (
        1000 * small.generated + 10_000 * large.generated
    )


def test_the_table_gives_each_difficulty_and_budget_its_own_winner():
    rates = [0.1, 0.1, 0.5, 0.5, 0.9, 0.9]
    table = Table(
        pass_rates={"oracle": rates},
        accuracy={"one": rates, "beam": [0.1, 0.1, 1, 1, 0.8, 0.8], "many": [0.3, 0.3, 0.9, 0.9, 0.9, 0.9]},
        tokens={"one": [10] * 6, "beam": [80] * 6, "many": [80] * 6},
    )
    assert [table.winner("oracle", "regimes", rate, 100) for rate in (0.05, 0.4, 0.95)] == [
        "many",
        "beam",
        "one",
    ]
    assert [table.winner("oracle", "fifths", 0.5, budget) for budget in (5, 50, 100)] == [
        "one",
        "one",
        "beam",
    ]


def test_compute_optimal_reuses_and_bills_its_first_samples(profile):
    model = Reasoner((0.3,))
    result = uarcs.solve(QUESTION, model, profile=profile, strategy="compute-optimal")
    assert len(result.candidates) == max(2, int(result.notes[0].split()[0].partition("=")[2]))
    assert result.usage.generated_tokens == model.generated == sum(each.tokens for each in result.candidates)
    assert (
        "oracle"
        in uarcs.solve(QUESTION, model, profile=profile, strategy="compute-optimal:oracle=0.5").notes[0]
    )


def test_fit_adds_compared_strategies_to_the_table():
    fitted = uarcs.fit(
        mixed(0, 30), Reasoner((0.4,), noise=0.2), compare=["beam:n=4"], max_tokens=60, samples=4
    )
    assert (
        "beam:n=4 won"
        in uarcs.solve(
            QUESTION, Reasoner(), profile=fitted, strategy="compute-optimal:estimator=prompt,bins=regimes"
        ).notes[0]
    )


@pytest.mark.parametrize("name", STRATEGIES)
@settings(max_examples=15)
@given(budget=st.integers(1, 400), seed=st.integers(0, 99))
def test_no_strategy_exceeds_its_cap_or_leaves_a_token_unbilled(profile, name, budget, seed):
    small, large = Reasoner((0.3,)), larger_model()
    result = uarcs.solve(
        QUESTION, small, profile=profile, larger_model=large, strategy=name, budget=budget, seed=seed
    )
    assert 0 < small.generated + large.generated == result.usage.generated_tokens <= budget
    assert budget < 80 or (result.answer and not result.forced) or name == "think"


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_keeps_its_deadline(profile, name):
    model = Reasoner()
    model.delay = lambda request: 60
    result = uarcs.solve(QUESTION, model, profile=profile, larger_model=model, strategy=name, deadline=0.05)
    assert (result.ending, model.running) == ("deadline", 0)


@pytest.mark.parametrize(
    "name",
    ["best-of-n", "weighted-vote", "beam", "lookahead", "dvts", "particles", "compute-optimal", "cascade"],
)
def test_a_strategy_that_lacks_its_verifier_is_refused_before_it_spends(name):
    model = Simulated()
    with pytest.raises(UarcsError, match="--profile"):
        uarcs.solve(QUESTION, model, strategy=name)
    assert model.generated == 0


def test_qwens_scored_pool_replays_to_its_published_figures(shared_data):
    with gzip.open(shared_data / "pools/qwen25_math_rm/math_cot_100.jsonl.gz", "rt") as lines:
        rows = {row["question"].strip(): row for row in map(json.loads, lines)}

    def reward(question, text):
        texts = rows[question]["response"]
        return float(sigmoid(rows[question]["pred_score"][texts.index(text)][0]))

    model = Simulated(
        lambda request, rng: rows[request.prompt.messages[0]["content"]]["response"][request.path[0].number],
        context_length=9999,
    )
    results = Solver(model, verifier=reward, kind="math", instruction="", max_tokens=4000).solve_many(
        rows, strategy="best-of-n"
    )
    verdicts = [dict(zip(row["response"], row["score"], strict=True)) for row in rows.values()]
    first = fmean(
        own[each.text] for own, result in zip(verdicts, results, strict=True) for each in result.candidates
    )
    picked = fmean(own[result.text] for own, result in zip(verdicts, results, strict=True))
    assert (round(first, 2), picked, fmean(any(own.values()) for own in verdicts)) == (0.91, 0.94, 0.96)
