"""What a failed call means, and how calls share a busy server."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from simulated import solution
from upstream import Upstream, completion, events, refusal

import uarcs
from uarcs import Solver
from uarcs.core.errors import CallFailed, PromptTooLong, UpstreamError

QUESTION = "How many are 3 and 4?"


def solve(reply, **options):
    with Upstream(reply) as upstream:
        return uarcs.solve(QUESTION, base_url=upstream.url, **options), upstream


def failure(reply, **options):
    with Upstream(reply) as upstream, pytest.raises(UpstreamError) as caught:
        uarcs.solve(QUESTION, base_url=upstream.url, **options)
    return caught.value, upstream


def error(status, **fields):
    return web.json_response({"error": {"message": "secret"} | fields}, status=status)


class Dropped(web.Response):
    async def prepare(self, request):
        request.transport.abort()
        raise asyncio.CancelledError


@pytest.mark.parametrize("reason", ["error", "aborted", "abort", "insufficient_system_resource"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_that_the_server_broke_off_has_no_vote(reason, streamed):
    broken = completion("So 6 * 7 = 40", reason)
    chunk = broken | {"choices": [{"delta": {"content": "So 6 * 7 = 40"}, "finish_reason": reason}]}
    result, _ = solve(
        lambda body, number: solution(42) if number == 2 else events(chunk) if streamed else broken,
        strategy="vote:n=3",
    )
    assert (result.votes, result.usage.generated_tokens) == ({"42": 1}, 60)
    assert "2 of the samples failed" in result.notes[0]


@pytest.mark.parametrize(
    "bad",
    [
        lambda: error(400, code="content_policy_violation"),
        lambda: error(403, message="secret input was flagged by moderation"),
        lambda: error(422),
        lambda: error(400, message="secret: the input length exceeds the context length"),
        lambda: completion(None, refusal="secret"),
    ],
)
def test_one_sample_that_fails_for_good_leaves_the_vote_of_the_rest(bad):
    result, upstream = solve(lambda body, number: solution(7) if number else bad(), strategy="vote:n=5")
    assert (result.votes, len(upstream.bodies)) == ({"7": 4}, 5)
    assert "1 of the samples failed and had no vote: the " in result.notes[0]
    assert "secret" not in str(result.notes)


@pytest.mark.parametrize("options", [{"budget": 2000}, {"budget": 2000, "deadline": 60}])
def test_a_dropped_connection_that_takes_the_budget_is_an_error_that_names_it(options):
    raised, _ = failure(lambda body, number: solution(7) if number else Dropped(), **options)
    assert "broke off" in raised.public


def test_a_dropped_connection_is_tried_again_and_explains_the_bill():
    replies = [solution(7), Dropped()]
    result, _ = solve(lambda body, number: replies.pop(), strategy="greedy", max_tokens=100)
    assert (result.answer, result.usage.generated_tokens) == ("7", 120)
    assert "1 of the calls failed: the connection" in result.notes[0]


@pytest.mark.parametrize(
    "reply", [completion(None, refusal="I cannot help."), completion("Well", "content_filter")]
)
def test_refusals_end_the_search_after_one_round(reply):
    raised, upstream = failure(lambda body, number: reply)
    assert isinstance(raised, CallFailed)
    assert ("refused" in raised.public, len(upstream.bodies)) == (True, 3)


@pytest.mark.parametrize(
    ("status", "fields", "reason"),
    [
        (429, {"code": "insufficient_quota"}, "quota"),
        (402, {}, "quota"),
        (400, {"message": "secret: API key not valid"}, "key"),
        (404, {}, "model"),
    ],
)
def test_what_would_meet_every_question_starts_no_further_call(status, fields, reason):
    raised, upstream = failure(lambda body, number: error(status, **fields), strategy="vote", connections=1)
    assert not isinstance(raised, CallFailed | PromptTooLong)
    assert (raised.status, reason in raised.public, "secret" in raised.public) == (status, True, False)
    assert len(upstream.bodies) == 1


def test_an_error_inside_a_stream_is_a_failure_and_not_a_short_reply():
    chunks = (
        {"choices": [{"delta": {"content": "The answer is 4"}}]},
        {"error": {"code": "insufficient_quota"}},
    )
    assert "quota" in failure(lambda body, number: events(*chunks), strategy="greedy")[0].public


def test_a_server_that_says_not_to_retry_is_obeyed():
    _, upstream = failure(lambda body, number: refusal(500, "no", **{"x-should-retry": "false"}))
    assert len(upstream.bodies) == 3


def test_a_wait_in_milliseconds_is_honoured():
    times = []

    def busy_once(body, number):
        times.append(time.monotonic())
        return solution(7) if len(times) > 1 else refusal(429, "wait", **{"retry-after-ms": "700"})

    assert solve(busy_once, strategy="greedy")[0].answer == "7"
    assert times[1] - times[0] >= 0.7


@pytest.mark.parametrize("status", [429, 503])
def test_calls_in_flight_fall_to_what_a_busy_server_takes(status):
    async def four_at_once(body, number):
        if len(serving) == 4:
            return web.Response(status=status)
        serving.add(number)
        await asyncio.sleep(0.05)
        serving.remove(number)
        return solution(7)

    serving = set()
    with Upstream(four_at_once) as upstream:
        questions = [f"How many are {number} and 4?" for number in range(40)]
        results = Solver(base_url=upstream.url).solve_many(questions, strategy="vote:n=4")
    assert [each.votes for each in results] == [{"7": 4}] * 40
    assert {each.usage.generated_tokens for each in results} == {80}
    assert len(upstream.bodies) < 2 * 160


def test_a_limit_on_the_rate_is_waited_out():
    def closed_for_a_while(body, number):
        return solution(7) if len(upstream.bodies) > 4 else web.Response(status=429)

    with Upstream(closed_for_a_while) as upstream:
        assert uarcs.solve(QUESTION, base_url=upstream.url, strategy="greedy").answer == "7"


def test_a_limit_that_never_lifts_is_an_error(monkeypatch):
    monkeypatch.setattr("uarcs.backends.http.limiter._FIRST_PATIENCE_SECONDS", 0.3)
    raised, _ = failure(lambda body, number: web.Response(status=429), strategy="vote:n=2", connections=1)
    assert (raised.status, "rate" in raised.public) == (429, True)


def test_a_small_question_does_not_wait_behind_a_large_one():
    async def slow(body, number):
        await asyncio.sleep(0.01)
        return solution(7)

    async def both(solver):
        large = solver.asolve(QUESTION, strategy="vote:n=32", max_tokens=200)
        await asyncio.gather(large, solver.asolve(QUESTION, strategy="greedy"))

    with Upstream(slow) as upstream:
        (solver := Solver(base_url=upstream.url, connections=4)).load()
        asyncio.run(both(solver))
    assert [body["temperature"] for body in upstream.bodies].index(0) < 12


def test_threads_share_one_bound_on_connections():
    async def slow(body, number):
        await asyncio.sleep(0.02)
        return solution(7)

    with Upstream(slow) as upstream, ThreadPoolExecutor(4) as threads:
        solver = Solver(base_url=upstream.url, connections=2, strategy="vote:n=4")
        assert [each.answer for each in threads.map(solver.solve, [QUESTION] * 4)] == ["7"] * 4
    assert upstream.most_running <= 2
