import json
import random
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from reasoner import Reasoner, mixed
from simulated import Simulated, in_turn, solution

import uarcs
from uarcs import Problem, UarcsError
from uarcs.reports import analysis
from uarcs.reports.diagnosis import diagnose
from uarcs.reports.results import Evaluation, Question, Row, Timing

SEVENS = [Problem(str(n), f"How many are {n} and {7 - n}?", "7", None) for n in range(40)]
LADDER = {"strategies": ["vote:n=1", "vote:n=3", "vote:n=9"], "depth": 9, "orders": 9}


def named(model, name, parameters):
    model.info = replace(model.info, name=name, revision=name, parameters=parameters)
    return model


def row(right, tokens, strategy="vote"):
    columns = {"right": list(right), "generated_tokens": [tokens] * len(right)}
    return Row(strategy=strategy, budget=None, mean_budget=None, orders=1, columns=columns)


@pytest.fixture(scope="module")
def runs():
    small, large = named(Reasoner((0.15,)), "small", 1000), named(Reasoner((0.07,)), "big one", 20_000)
    return [uarcs.evaluate(mixed(0, 60), model, temperature=0.5, **LADDER) for model in (small, large)]


def test_prices_decide_between_sampling_and_a_bigger_model(runs):
    dear = uarcs.advise(runs, accuracy=0.7, prices={"small": (1, 1), "big one": (30, 30)})
    assert (dear.best.model, dear.best.strategy, dear.unit) == ("small", "vote:n=9", "money")
    cheap = uarcs.advise(runs, accuracy=0.7, prices={"small": (1, 1), "big one": (2, 2)})
    assert shlex.split(cheap.best.command) == [
        *("uarcs", "serve", "--model", "big one", "--temperature", "0.5", "--strategy", "vote:n=1")
    ]
    unpriced = uarcs.advise(runs)
    assert (unpriced.unit, unpriced.wanted) == ("FLOPs", runs[1].rows[0]["right"].mean())
    assert uarcs.advise(runs[:1], accuracy=0.99).best is None


def test_the_command_has_the_sampling_options_of_the_run():
    run = uarcs.evaluate(mixed(0, 3), Reasoner(), strategies=["vote:n=1"], top_p=0.95, thinking="off")
    assert "--top-p 0.95 --thinking off" in uarcs.advise([run], accuracy=0.01).choices[0].command


def test_slots_decide_whether_a_vote_is_quick_enough(runs):
    timings = [
        Timing(seconds=n / 10, serial_tokens=n, generated_tokens=m, alone=True)
        for n, m in ((30, 30), (40, 300))
    ]
    timed = runs[0].model_copy(
        update={"rows": [each.model_copy(update={"timings": timings}) for each in runs[0].rows]}
    )
    wide = uarcs.advise([timed], accuracy=0.7, latency=6, slots=9)
    assert wide.best.strategy == "vote:n=9"
    assert wide.best.command.endswith("--deadline 6")
    assert uarcs.advise([timed], accuracy=0.7, latency=6, slots=2).best is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 80}, "such as 0.8"),
        ({"slots": 0}, "positive"),
        ({"prices": {"tiny": (1, 1)}}, "No run is of"),
    ],
)
def test_bad_wishes_are_named(runs, options, message):
    with pytest.raises(UarcsError, match=message):
        uarcs.advise(runs, **options)


def test_runs_on_other_questions_are_not_compared(runs):
    with pytest.raises(UarcsError, match="share no questions"):
        uarcs.advise([runs[0], uarcs.evaluate(mixed(500, 3), Reasoner(), strategies=["greedy"])])


@pytest.mark.parametrize(
    ("script", "options", "reasons"),
    [
        (in_turn(solution(7)), {}, {"too easy"}),
        (lambda _, rng: solution(rng.randint(10, 999)), {}, {"too hard"}),
        (in_turn(*[solution(8)] * 7, solution(7), solution(9)), {}, {"repeats a wrong answer"}),
        (in_turn(solution(7), solution(8), solution(7), solution(9)), {}, set()),
        (in_turn(solution(7), solution(8), solution(7), solution(9)), {"limit": 12}, {"too few questions"}),
        (
            in_turn(solution(7), solution(8), solution(7), solution(9)),
            {"verifier": lambda question, text: random.Random(question + text).random()},
            {"verifier at chance"},
        ),
    ],
)
def test_it_says_when_sampling_will_not_help(script, options, reasons):
    evaluation = uarcs.evaluate(SEVENS, Simulated(script), **LADDER, **options)
    assert {found.reason for found in diagnose(evaluation)} == reasons


def test_compute_to_match_is_interpolated_in_log_compute():
    def share(percent):
        return (np.arange(200) < 2 * percent).astype(float)

    curve, target = [row(share(40), 100), row(share(60), 400)], row(share(50), 800)
    match = analysis.compute_to_match(curve, target)
    assert (match.compute, match.saving) == pytest.approx((200, 4))
    assert match.interval.low < 4 < match.interval.high
    assert analysis.compute_to_match(curve, row(share(70), 800)).compute == np.inf
    assert analysis.compute_to_match(curve, row(share(30), 800)).at_cheapest


def test_pass_at_n_is_unbiased():
    questions = [Question(digest="", right=[True, False, False, False])]
    assert dict(analysis.pass_at(questions)) == pytest.approx({1: 0.25, 2: 0.5, 4: 1})


def test_the_command_reads_a_stored_evaluation_of_version_1(run):
    stored = Path(__file__).parents[1] / "stored" / "evaluation-1"
    assert "uarcs serve --model simulated" in run("advise", stored, "--accuracy", 0.3)[1]
    assert json.loads(run("advise", stored, "--json")[1])["n"] == len(Evaluation.load(stored).questions)


@pytest.mark.parametrize(
    ("text", "message"), [(None, "has finished"), ("{", "damaged"), ('{"version": 2}', "upgrade")]
)
def test_a_folder_that_is_not_an_evaluation(run, tmp_path, text, message):
    if text:
        (tmp_path / "results.json").write_text(text)
    status, _, error = run("advise", tmp_path)
    assert (status, message in error) == (2, True)
