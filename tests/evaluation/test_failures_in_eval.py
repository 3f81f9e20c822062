import asyncio
import json
import re
from dataclasses import replace

import pytest
from simulated import Simulated, in_turn, solution
from upstream import Upstream, completion, refusal

import uarcs
from uarcs import Problem, UarcsError

SECRET = "gpu7.internal"
GREEDY = {"strategies": ["greedy"]}


def sevens(count):
    return [Problem(str(n), f"How many are {n} and {7 - n}?", "7", None) for n in range(count)]


def number_in(body):
    found = re.search(r"How many are (\d+)", body["messages"][0]["content"])
    return int(found[1]) if found else -1


def against_policy():
    return refusal(400, f"Your prompt violates our content policy at {SECRET}")


def down():
    return refusal(500, f"down at {SECRET}", **{"Retry-After": "0.01"})


def too_long():
    return refusal(400, f"This model's maximum context length is 10 tokens at {SECRET}")


@pytest.fixture
def rubric(tmp_path):
    (tmp_path / "rubric.txt").write_text("It is right.")
    return f"judge:{tmp_path}/rubric.txt,model=strict"


@pytest.mark.parametrize("failure", [against_policy, down, too_long])
def test_a_question_fails_alone_and_is_reported_without_the_servers_words(run, tmp_path, caplog, failure):
    data, out = tmp_path / "data.csv", tmp_path / "out"
    data.write_text("question,answer\n" + "".join(f"{each.question},7\n" for each in sevens(5)))
    with Upstream(lambda body, _: failure() if number_in(body) == 0 else solution(7)) as upstream:
        arguments = ["eval", data, "--base-url", upstream.url, "--out", out, "--strategy", "greedy"]
        status, table, _ = run(*arguments)
        printed = json.loads(run(*arguments, "--json")[1])
    assert status == 0
    assert [printed["results"][0][name] for name in ("accuracy", "failed")] == [0.8, 0.2]
    files = [(out / name).read_text() for name in ("report.html", "results.json")]
    for shown in (table, printed["notes"][0], *files):
        assert "On 1 of 5 questions (0-" in shown
        assert SECRET not in shown
    assert SECRET in caplog.text


@pytest.mark.parametrize("concurrency", [1, 32])
def test_many_quick_failures_at_the_start_do_not_end_the_run(concurrency):
    async def reply(body, _):
        if 0 <= number_in(body) < 50:
            return against_policy()
        await asyncio.sleep(0.3 * (concurrency > 1))
        return solution(7)

    with Upstream(reply) as upstream:
        (row,) = uarcs.evaluate(sevens(56), base_url=upstream.url, concurrency=concurrency, **GREEDY).rows
    assert list(row["right"]) == [0] * 50 + [1] * 6


@pytest.mark.parametrize(("status", "words", "most"), [(401, "bad key", 4), (400, "against our policy", 36)])
def test_a_server_that_refuses_everything_is_not_asked_every_question(status, words, most):
    with Upstream(lambda *_: refusal(status, words)) as upstream:
        with pytest.raises(UarcsError):
            uarcs.evaluate(sevens(200), base_url=upstream.url, concurrency=4, **GREEDY)
        assert len(set(map(number_in, upstream.bodies)) - {-1}) <= most


@pytest.mark.parametrize("depth", [0, 3])
def test_a_failed_sample_is_reported_for_rows_that_ran_and_rows_that_were_replayed(depth):
    with Upstream(lambda _, number: against_policy() if number == 1 else solution(7)) as upstream:
        evaluation = uarcs.evaluate(sevens(1), base_url=upstream.url, strategies=["vote:n=3"], depth=depth)
    assert evaluation.rows[0]["right"].all()
    assert re.match(r"On 1 of 1 questions.*failed", evaluation.setup.notes[0])


def test_a_server_that_overruns_its_cap_is_reported():
    with Upstream(lambda *_: completion(solution(7), tokens=3000)) as upstream:
        evaluation = uarcs.evaluate(sevens(2), base_url=upstream.url, max_tokens=200, **GREEDY)
    assert re.match(r"On 2 of 2 questions.*overr", evaluation.setup.notes[0])


def test_the_missing_scores_of_a_judge_are_reported(rubric):
    def reply(body, _):
        if body["model"] != "strict":
            return solution(7)
        return f"Hard to say at {SECRET}" if number_in(body) == 1 else "Score: 9"

    with Upstream(reply) as upstream:
        options = {"base_url": upstream.url, "strategies": ["best-of-n:n=2"], "verifier": rubric}
        evaluation = uarcs.evaluate(sevens(3), **options)
    assert [each.scores for each in evaluation.questions] == [[0.9, 0.9], [None, None], [0.9, 0.9]]
    assert re.match(r"On 1 of 3 questions \(1\).*judge", evaluation.setup.notes[0])
    assert SECRET not in evaluation.model_dump_json()


@pytest.mark.parametrize("failure", [against_policy, lambda: f"Hard to say at {SECRET}"])
@pytest.mark.parametrize("pooled", [False, True])
def test_what_a_judge_cannot_grade_is_reported_and_is_not_wrong(rubric, tmp_path, failure, pooled):
    def reply(body, _):
        if body["model"] != "strict":
            return solution(7)
        return failure() if number_in(body) == 0 else "Score: 9"

    pool = tmp_path / "pool.jsonl"
    pool.write_text(
        "\n".join(json.dumps({"question": each.question, "samples": ["7"]}) for each in sevens(2))
    )
    with Upstream(reply) as upstream:
        options = {"base_url": upstream.url, "strategies": ["vote:n=1"], "grader": rubric}
        evaluation = uarcs.evaluate(pool if pooled else sevens(2), **options)
    assert list(evaluation.rows[0]["failed"]) == [1, 0]
    assert [each.right for each in evaluation.questions] == [[], [True]]
    assert "could not be graded" in evaluation.setup.notes[0]
    assert SECRET not in evaluation.model_dump_json()


def test_other_weights_of_one_name_are_timed_afresh(tmp_path):
    for weights in ("old", "new"):
        model = Simulated(in_turn(solution(7)))
        model.info = replace(model.info, marks={"weights": weights})
        options = {"out": tmp_path, "recording": tmp_path / weights, "timed": 1}
        uarcs.evaluate(sevens(1), model, **options, **GREEDY)
        assert len(model.requests) == 2
