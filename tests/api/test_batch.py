import asyncio

import pytest
from simulated import solution
from upstream import Upstream, refusal

from uarcs import Solver, UarcsError

QUESTIONS = [f"How many are {number} and 0?" for number in range(4)]


def number_in(body):
    return int(body["messages"][0]["content"].split()[3])


def failing_on(failed, status, words="it broke"):
    return lambda body, _: refusal(status, words) if number_in(body) in failed else solution(number_in(body))


@pytest.mark.parametrize(
    ("status", "words"), [(500, "it broke"), (400, "content policy"), (400, "maximum context length")]
)
def test_a_question_that_fails_for_good_fails_alone(status, words):
    with Upstream(failing_on({1}, status, words)) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy", concurrency=2)
        results = solver.solve_many(QUESTIONS)
    assert [result.answer for result in results] == ["0", None, "2", "3"]
    assert (results[1].to_dict()["ending"], results[1].trace.question) == ("failed", QUESTIONS[1])
    assert words in results[1].notes[0]


def test_a_failed_question_keeps_its_bill():
    def verifier(question, text):
        return 1 / (question != QUESTIONS[0])

    with Upstream(failing_on((), 0)) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy", verifier=verifier, prices=(0, 1e6))
        failed, answered = asyncio.run(solver.asolve_many(QUESTIONS[:2]))
    assert (failed.answer, failed.ending, answered.answer) == (None, "failed", "1")
    assert (failed.usage.generated_tokens, failed.usage.cost) == (20, 20)
    assert "ZeroDivisionError" in failed.notes[0]


def test_a_revoked_key_stops_the_batch_and_keeps_what_was_finished():
    with Upstream(failing_on({2, 3}, 401, "key revoked")) as upstream:
        results = Solver(base_url=upstream.url, strategy="greedy", concurrency=1).solve_many(QUESTIONS)
    assert [result.answer for result in results] == ["0", "1", None, None]
    assert all(result.ending == "failed" and "key revoked" in result.notes[0] for result in results[2:])
    assert 3 not in map(number_in, upstream.bodies)


def test_failure_is_raised_where_there_is_no_result_to_lose():
    with Upstream(failing_on(range(4), 400)) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy")
        with pytest.raises(UarcsError, match="it broke"):
            solver.solve(QUESTIONS[0])
        with pytest.raises(UarcsError, match="it broke"):
            solver.solve_many(QUESTIONS)


def test_a_verifier_that_never_works_does_not_cost_a_sample_of_every_question():
    with Upstream(failing_on((), 0)) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy", verifier=lambda *_: 1 / 0, concurrency=1)
        with pytest.raises(ZeroDivisionError):
            solver.solve_many(QUESTIONS * 10)
    assert len(upstream.bodies) == 8
