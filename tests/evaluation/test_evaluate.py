import asyncio
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reasoner import Reasoner, mixed
from simulated import Simulated, in_turn, solution
from upstream import Upstream, completion, refusal

import uarcs
from uarcs import Problem, UarcsError
from uarcs.reports.results import Evaluation

NEW = mixed(1000, 30)
SEVENS = [Problem(str(n), f"How many are {n} and {7 - n}?", "7", None) for n in range(6)]


def by_label(evaluation):
    return {row.label: row for row in evaluation.rows}


@pytest.fixture
def questions(tmp_path):
    file = tmp_path / "questions.csv"
    file.write_text("Question;Answer\n" + "".join(f"{each.question};7\n" for each in SEVENS))
    return file


def test_strategies_share_samples_and_a_rerun_spends_nothing(tmp_path):
    model, options = (
        Reasoner(),
        {"strategies": ["vote:n=2", "vote:n=5", "adaptive-vote:n=5"], "out": tmp_path},
    )
    first = uarcs.evaluate(NEW, model, **options)
    assert model.generated == by_label(first)["vote:n=5"]["generated_tokens"].sum()
    model.generated = 0
    assert uarcs.evaluate(NEW, model, **options) == first == Evaluation.load(tmp_path)
    assert model.generated == 0


@pytest.mark.parametrize("change", [{"temperature": 0.3}, {"seed": 4}, {"instruction": "Be brief."}])
def test_changed_settings_never_mix_with_old_samples(tmp_path, change):
    uarcs.evaluate(NEW, Reasoner(), strategies=["vote:n=3"], recording=tmp_path)
    mixed_in = uarcs.evaluate(NEW, Reasoner(), strategies=["vote:n=3"], recording=tmp_path, **change)
    assert mixed_in.summary() == uarcs.evaluate(NEW, Reasoner(), strategies=["vote:n=3"], **change).summary()


def test_a_corrected_key_is_graded_afresh(tmp_path):
    model, options = Simulated(in_turn(solution(7))), {"strategies": ["greedy"], "recording": tmp_path}
    assert uarcs.evaluate(SEVENS, model, **options).rows[0]["right"].all()
    assert (
        not uarcs.evaluate([replace(each, answer="8") for each in SEVENS], model, **options)
        .rows[0]["right"]
        .any()
    )


@settings(max_examples=12)
@given(
    strategy=st.sampled_from(
        ["vote:n=5", "adaptive-vote:n=6", "auto:n=6", "weighted-vote:n=4", "best-of-n:n=3"]
    ),
    budget=st.integers(75, 250),
)
@example(strategy="auto:n=6,price=0,below=0.5", budget=130)
@example(strategy="auto:n=6,width=3,below=0.5", budget=1000)
@example(strategy="auto:n=6,below=1", budget=1000)
def test_a_replay_in_the_recorded_order_is_the_real_search(profile, strategy, budget):
    options = {"strategies": [strategy], "budgets": [budget], "profile": profile, "force_answer": False}
    real = uarcs.evaluate(NEW[:6], Reasoner(), **options).rows[0]
    replayed = uarcs.evaluate(NEW[:6], Reasoner(), depth=6, orders=1, **options).rows[0]
    for name in ("right", "wrong", "generated_tokens", "prompt_tokens", "flops", "confidence", "solutions"):
        assert list(replayed[name]) == pytest.approx(list(real[name])), name


def test_orders_average_over_every_sample():
    model = Simulated(in_turn(solution(7), solution(8), solution(9), solution(7)))
    rows = by_label(uarcs.evaluate(SEVENS, model, strategies=["vote:n=1", "vote:n=4", "vote:n=9"], depth=4))
    assert set(rows["vote:n=1"]["right"]) == {0.5}
    assert set(rows["vote:n=4"]["right"]) == {1}
    assert rows["vote:n=9"]["limited"].all()
    assert not rows["vote:n=4"]["limited"].any()


def test_wrong_truncated_and_failed_are_counted_apart():
    replies = {
        "0": solution(7),
        "1": solution(8),
        "2": completion("Well", "length"),
        "3": refusal(500, "down"),
    }

    def reply(body, _):
        number = body["messages"][0]["content"].split()[3]
        return refusal(500, "down", **{"Retry-After": "0.01"}) if number == "3" else replies[number]

    with Upstream(reply) as upstream:
        evaluation = uarcs.evaluate(SEVENS[:4], base_url=upstream.url, strategies=["vote:n=2"])
    (row,) = evaluation.summary()
    assert [row[name] for name in ("accuracy", "wrong", "truncated", "failed")] == [0.25] * 4
    assert "On 1 of 4 questions (3), a search failed." in " ".join(evaluation.setup.notes)


def test_a_server_that_always_fails_ends_the_run():
    with (
        Upstream(lambda *_: refusal(500, "down", **{"Retry-After": "0.01"})) as upstream,
        pytest.raises(UarcsError),
    ):
        uarcs.evaluate(SEVENS, base_url=upstream.url, strategies=["greedy"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": ["vote", "beam"]}, "needs scores"),
        ({"strategies": ["vote", "vot"]}, "did you mean"),
        ({"strategies": ["vote"], "mean_budgets": [300]}, "steers only"),
        ({"budgets": [0]}, "1 or more"),
        ({"deadline": 3}, "no deadline"),
        ({"grader": "oracle"}, "Unknown grader"),
        ({"grader": lambda text: True}, "two arguments"),
        ({"data": [replace(SEVENS[0], answer=None)]}, "--answer-column"),
        ({"data": "gsm9k"}, "or one of gsm8k"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_is_spent(options, message):
    model = Simulated()
    with pytest.raises(UarcsError, match=message):
        uarcs.evaluate(**{"data": SEVENS, "model": model} | options)
    assert not model.requests


def test_searches_over_steps_report_their_own_measures(profile):
    strategies = ["beam:n=4,m=2", "revise:length=2", "uarcs:every=2", "uarcs:below=0.5", "vote:n=1"]
    rows = by_label(uarcs.evaluate(NEW[:12], Reasoner(), strategies=strategies, profile=profile, depth=2))
    assert 0 < rows["beam:n=4,m=2"]["beam_diversity"].mean() <= 1
    assert (rows["revise:length=2"]["right_revised"] + rows["revise:length=2"]["wrong_revised"] == 1).all()
    assert [row.orders for row in rows.values()] == [1, 1, 1, 1, 16]
    one, uniform = (rows[label]["generated_tokens"].mean() for label in ("vote:n=1", "uarcs:every=2"))
    assert 1.5 * one < uniform < 3 * one
    assert rows["uarcs:every=2"].family == "uarcs:every"


def test_recorded_scores_replay_with_no_model_and_no_states(profile, tmp_path, monkeypatch):
    options = {
        "strategies": ["weighted-vote:n=3", "uarcs"],
        "profile": profile,
        "recording": tmp_path / "kept",
    }
    first = uarcs.evaluate(NEW[:8], Reasoner(), **options)
    monkeypatch.setenv("UARCS_CACHE", str(tmp_path / "empty"))
    assert uarcs.evaluate(NEW[:8], "simulated", replay_only=True, **options).summary() == first.summary()


def test_questions_that_the_profile_was_fitted_on_are_named(profile):
    evaluation = uarcs.evaluate(mixed(0, 120), Reasoner(), strategies=["greedy"], profile=profile)
    assert "fitted on these very questions" in evaluation.setup.notes[0]


def test_latency_comes_only_from_live_searches_and_is_timed_once(tmp_path):
    model = Simulated(in_turn(solution(7)), delay=lambda _: 0.002)
    options = {"strategies": ["vote:n=3", "vote:n=2"], "out": tmp_path}
    live, replayed = uarcs.evaluate(SEVENS, model, **options).rows
    assert len(live.timings) == len(SEVENS)
    assert not replayed.timings
    for row in uarcs.evaluate(SEVENS, model, timed=2, **options).rows:
        assert [(each.alone, each.seconds > 0.04) for each in row.timings] == [(True, True)] * 2
    model.generated = 0
    uarcs.evaluate(SEVENS, model, timed=2, **options)
    assert model.generated == 0


def test_a_function_or_a_command_grades_open_ended_work(tmp_path):
    reviews = [
        Problem("0", "Review this patch.", "lock", "text"),
        Problem("1", "Review that one.", "leak", "text"),
    ]
    model = Simulated(in_turn("It never takes the lock."))
    (tmp_path / "grade.py").write_text(
        "import json, os, sys\n"
        "def grade(problem, text): return problem.answer in text\n"
        "if __name__ == '__main__':\n"
        "    key = json.load(open(os.environ['UARCS_PROBLEM']))['answer']\n"
        "    sys.exit(key not in open(sys.argv[1]).read())\n"
    )
    for grader in (f"python:{tmp_path}/grade.py:grade", f"command:{sys.executable} {tmp_path}/grade.py"):
        assert list(uarcs.evaluate(reviews, model, strategies=["auto"], grader=grader).rows[0]["right"]) == [
            1,
            0,
        ]


def test_a_judge_that_grades_is_recorded_and_its_key_reaches_no_search(tmp_path):
    (tmp_path / "rubric.txt").write_text("It names the fault.")
    reviews = [Problem(str(n), f"Review patch {n}.", "SECRET", "text") for n in range(3)]
    marks = {"0": "Score: 9", "1": "Score: 3", "2": "I would rather not say."}

    def reply(body, _):
        asked = body["messages"][0]["content"]
        assert ("SECRET" in asked) == (body["model"] == "strict")
        return marks[asked.partition("patch ")[2][0]] if body["model"] == "strict" else "Looks racy."

    with Upstream(reply) as upstream:
        options = {"base_url": upstream.url, "strategies": ["greedy"], "recording": tmp_path / "kept"}
        for _ in range(2):
            (row,) = uarcs.evaluate(
                reviews, grader=f"judge:{tmp_path}/rubric.txt,model=strict", **options
            ).rows
            assert [list(row[name]) for name in ("right", "wrong", "failed")] == [
                [1, 0, 0],
                [0, 1, 0],
                [0, 0, 1],
            ]
        assert len(upstream.bodies) == 6


def test_the_command_prints_a_row_for_each_strategy_and_budget(run, simulate, questions, tmp_path):
    simulate(Simulated())
    arguments = [
        "--model",
        "simulated",
        "--strategy",
        "greedy",
        "--strategy",
        "vote",
        "--budget",
        50,
        "--budget",
        200,
    ]
    status, out, _ = run("eval", questions, *arguments, "--out", tmp_path / "out", "--json", "--price", "1/2")
    rows = json.loads(out)["results"]
    assert [(row["strategy"], row["budget"], row["n"]) for row in rows] == [
        (strategy, budget, 6) for strategy in ("greedy", "vote") for budget in (50, 200)
    ]
    for row in rows:
        assert row["interval"][0] <= row["accuracy"] <= row["interval"][1]
        assert 0 < row["generated_tokens"] <= row["budget"]
        assert row["cost"] == pytest.approx((row["prompt_tokens"] + 2 * row["generated_tokens"]) / 1e6)
    assert status == 0
    assert (tmp_path / "out/report.html").is_file()


def test_a_dry_run_calls_no_server_and_writes_nothing(run, questions, tmp_path):
    with Upstream(lambda *_: completion(solution(7), tokens=100)) as upstream:
        arguments = [
            questions,
            "--base-url",
            upstream.url,
            "--out",
            tmp_path / "out",
            "--max-tokens",
            250,
            "--json",
        ]
        estimate = json.loads(run("eval", *arguments, "--dry-run", "--price", "1/2")[1])
        assert not upstream.bodies
        assert not (tmp_path / "out").exists()
        run("eval", *arguments)
        assert estimate["generated_tokens"] == 100 * len(upstream.bodies)
    assert 250 * len(upstream.bodies) <= estimate["most_generated_tokens"] < 300 * len(upstream.bodies)
    assert estimate["cost"] > 0 < estimate["seconds"]


def test_a_killed_run_resumes_where_it_was(questions, tmp_path):
    async def reply(_, number):
        await asyncio.sleep(60 if number == 7 and not killed else 0)
        return solution(7)

    killed = False
    with Upstream(reply) as upstream:
        options = [
            "--base-url",
            upstream.url,
            "--strategy",
            "vote:n=2",
            "--concurrency",
            "1",
            "--out",
            tmp_path,
        ]
        with subprocess.Popen([sys.executable, "-m", "uarcs", "eval", questions, *options]) as process:
            while len(upstream.bodies) < 8 and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGKILL)
        killed = True
        evaluation = uarcs.evaluate(questions, base_url=upstream.url, strategies=["vote:n=2"], out=tmp_path)
        assert len(upstream.bodies) <= 12 + 2
    assert evaluation.rows[0]["right"].all()


def test_a_question_that_fails_is_not_retried_for_every_row():
    def reply(body, _):
        failing = SEVENS[0].question in body["messages"][0]["content"]
        return refusal(500, "down", **{"Retry-After": "0.01"}) if failing else solution(7)

    with Upstream(reply) as upstream:
        evaluation = uarcs.evaluate(
            SEVENS[:2], base_url=upstream.url, strategies=["vote:n=1", "vote:n=2"], depth=2
        )
    assert [list(row["failed"]) for row in evaluation.rows] == [[1, 0], [1, 0]]
    assert len(upstream.bodies) == 2 * 3 + 2


def test_programs_for_a_question_with_no_example_load_but_do_not_vote_together(sandbox):
    model = Simulated(in_turn(*(f"```python\ndef one():\n    return {value}\n```" for value in (2, 3))))
    problems = [Problem("0", "Write a Python function one().", "def one():\n    return 1", "code")]
    (question,) = uarcs.evaluate(problems, model, strategies=["vote:n=2"], verifier="tests").questions
    assert (question.scores, question.commonest_wrong) == ([1, 1], 1)


def test_an_answer_is_forced_for_replayed_rows_as_for_the_others():
    model = Simulated(in_turn("on and " * 40), forced="7}")
    evaluation = uarcs.evaluate(SEVENS, model, strategies=["greedy", "vote:n=2"], depth=2, max_tokens=20)
    assert [row["accuracy"] for row in evaluation.summary()] == [1, 1]
