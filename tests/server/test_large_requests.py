"""No request holds the event loop for long. The loop's own CPU time is measured, so load does not matter."""

import asyncio
import json
import time

import pytest
from aiohttp import web
from simulated import solution
from upstream import Upstream

from uarcs import Judge, Solver
from uarcs.monitoring.monitor import Monitor
from uarcs.server.app import Limits, Service

SIZE = 3_000_000


def asking(unit, **fields):
    question = unit * (SIZE // len(json.dumps(unit)[1:-1])) + " How many are 3 and 4?"
    return {"messages": [{"role": "user", "content": question}], **fields}


async def status_and_longest_stall(app, body):
    inbox, sent = asyncio.Queue(), asyncio.Queue()
    inbox.put_nowait({"type": "http.request", "body": body})
    headers = [(b"host", b"localhost")]
    scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": headers}
    request, longest = asyncio.create_task(app(scope, inbox.get, sent.put)), 0
    while not request.done():
        before = time.thread_time()
        await asyncio.sleep(0.001)
        longest = max(longest, time.thread_time() - before)
    await request
    return sent.get_nowait()["status"], longest


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(lambda: asking("12 345 "), 200, id="numbers"),
        pytest.param(lambda: asking("A) é½\n", stream=True), 200, id="options"),
        pytest.param(lambda: asking("1,", strategy="vote:n=64"), 200, id="many calls"),
        pytest.param(
            lambda: {"messages": [{"role": "user", "content": "1" * 150}] * 16_000}, 200, id="turns"
        ),
        pytest.param(lambda: {"messages": [1] * (SIZE // 3)}, 413, id="values"),
        pytest.param(lambda: dict.fromkeys(range(49_000), 1), 400, id="unknown fields"),
    ],
)
def test_a_large_request_leaves_the_server_free(body, status):
    assert_no_stall(body(), status)


def test_a_judge_reads_a_large_question_without_a_stall():
    assert_no_stall(asking("<a", strategy="best-of-n:n=4"), 200, verifier=Judge("Be right."))


def test_a_large_questions_own_tests_are_found_without_a_stall(sandbox):
    assert_no_stall(asking("assert f(1) == 1\n", kind="code", strategy="greedy"), 200, verifier="tests")


def assert_no_stall(body, status, **options):
    upstream = Upstream(lambda body, number: solution(7) + " So 7 are left.")
    roomy = web.Application(client_max_size=2 * SIZE)
    roomy.add_routes(
        web.route(each.method, each.resource.canonical, each.handler)
        for each in upstream.app.router.routes()
        if each.method != "HEAD"
    )
    upstream.app = roomy
    with upstream:
        solver = Solver(base_url=upstream.url, **options)
        app = Service(solver, Limits(None, 120), Monitor(solver)).app
        answered, stall = asyncio.run(status_and_longest_stall(app, json.dumps(body).encode()))
    assert answered == status
    assert stall < 0.5
