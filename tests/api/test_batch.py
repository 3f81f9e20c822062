import asyncio
from contextlib import aclosing
from itertools import count

import pytest
from simulated import Simulated, solution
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


def as_completed(solver, questions, seen):
    async def collect():
        async for index, result in solver.as_completed(questions):
            seen[index] = result

    asyncio.run(collect())
    return seen


def test_results_come_as_they_end_with_the_index_of_their_question():
    seen = {}

    async def first_is_last(body, _):
        while not number_in(body) and len(seen) < 3:
            await asyncio.sleep(0.01)
        return solution(number_in(body))

    with Upstream(first_is_last) as upstream:
        as_completed(Solver(base_url=upstream.url, strategy="greedy", concurrency=2), QUESTIONS, seen)
    assert [(index, result.answer) for index, result in seen.items()] == [(n, str(n)) for n in (1, 2, 3, 0)]


def test_questions_are_taken_only_when_there_is_room_and_leaving_cancels_the_rest():
    model = Simulated(delay=lambda request: 60 * ("are 1 " not in request.prompt.messages[0]["content"]))
    numbers = count()

    async def first():
        endless = (f"How many are {number} and 0?" for number in numbers)
        async with aclosing(Solver(model, strategy="greedy", concurrency=3).as_completed(endless)) as results:
            index, _ = await anext(results)
        return index, model.running

    assert (asyncio.run(first()), next(numbers)) == ((1, 0), 3)


def test_a_bad_question_that_is_taken_lazily_fails_alone():
    solver = Solver(Simulated(context_length=100), strategy="greedy")
    seen = as_completed(solver, [" ", "word " * 200, QUESTIONS[0]], {})
    assert [seen[index].to_dict()["ending"] for index in range(3)] == ["failed", "failed", "finished"]
    assert ("empty" in seen[0].notes[0], "shorten it" in seen[1].notes[0]) == (True, True)
    with pytest.raises(UarcsError, match="a list of questions"):
        as_completed(solver, QUESTIONS[0], {})


def test_a_revoked_key_is_raised_after_the_results_so_far():
    seen = {}
    with (
        Upstream(failing_on({1}, 401, "key revoked")) as upstream,
        pytest.raises(UarcsError, match="revoked"),
    ):
        as_completed(Solver(base_url=upstream.url, strategy="greedy", concurrency=1), QUESTIONS, seen)
    assert [result.ending for result in seen.values()] == ["finished", "failed"]
