"""Whose fault a failure is, and how much of it a client hears."""

import asyncio
import json
from dataclasses import replace

import pytest
from clients import ASK, chat, client_of, fetch
from simulated import Simulated, solution
from upstream import Upstream, refusal, serving

from uarcs import Solver, UarcsError

SECRET = "sk-abc123 at gpu7.internal"
either_way = pytest.mark.parametrize("stream", [False, True])


def post(url, **fields):
    return fetch(f"{url}/chat/completions", json.dumps({"messages": ASK} | fields).encode())


@either_way
@pytest.mark.parametrize(
    ("upstream_status", "words", "status"),
    [
        (400, "bad key", 502),
        (401, "bad key", 502),
        (404, "no such model", 502),
        (422, "bad key", 502),
        (400, "maximum context length exceeded", 400),
    ],
)
def test_an_upstreams_words_reach_neither_client_nor_log(upstream_status, words, status, stream, caplog):
    with (
        Upstream(lambda body, number: refusal(upstream_status, f"{words} {SECRET}")) as upstream,
        serving(Solver(base_url=upstream.url, strategy="greedy")) as url,
    ):
        code, body = post(url, stream=stream)
    assert code in (status, 200 * stream)
    assert ("server_error" if status >= 500 else "context_length_exceeded") in body
    assert not any(word in body + caplog.text for word in ("abc123", "gpu7", "127.0.0.1"))


@either_way
def test_the_notes_on_a_failed_sample_do_not_quote_the_upstream(stream):
    async def one_fails(body, number):
        await asyncio.sleep(0.15)
        return solution(12) if number else refusal(400, SECRET)

    with Upstream(one_fails) as upstream, serving(Solver(base_url=upstream.url, strategy="vote:n=3")) as url:
        code, body = post(url, stream=stream)
    assert (code, '"answer": "12"' in body, "failed" in body) == (200, True, True)
    assert "abc123" not in body


@either_way
@pytest.mark.parametrize("verifier", [lambda *_: SECRET, lambda *_: {}[SECRET]], ids=["returns", "raises"])
def test_a_verifiers_error_goes_to_the_log_and_is_not_the_clients_fault(verifier, stream, caplog):
    with serving(Solver(Simulated(), verifier=verifier)) as url:
        code, body = post(url, stream=stream, strategy="best-of-n:n=2")
    assert code in (500, 200 * stream)
    assert ("server_error" in body, "abc123" in body, "abc123" in caplog.text) == (True, False, True)


def test_a_strategy_that_cannot_run_is_the_fault_of_whoever_chose_it():
    with serving(Solver(Simulated(), strategy="beam")) as url:
        assert [post(url)[0], post(url, strategy="beam")[0]] == [500, 400]


def test_a_cost_cap_with_no_price_is_refused_before_any_client_comes():
    with pytest.raises(UarcsError, match="--price"), serving(Solver(Simulated(), max_cost=1)):
        pass


def test_a_models_folder_is_not_shown():
    model = Simulated(context_length=100)
    model.info = replace(model.info, name="/home/ann/weights/small")
    with serving(Solver(model, strategy="greedy")) as url:
        replies = [
            post(url, model="small"),
            post(url, model=model.info.name),
            post(url, model="other"),
            post(url, messages=[{"role": "user", "content": "word " * 200}]),
            fetch(f"{url}/models"),
        ]
    assert [code for code, _ in replies] == [200, 200, 404, 400, 200]
    assert all("small" in body and "/ann" not in body for _, body in replies)


def test_half_an_emoji_in_a_question_or_a_json_answer_is_replaced():
    model = Simulated(lambda request, rng: '{"face": "\\ud83d"}')
    with serving(Solver(model, strategy="greedy")) as url:
        code, _ = post(url, messages=[{"role": "user", "content": "Name \ud83d"}])
        answer = chat(client_of(url), extra_body={"kind": "json"}).uarcs["answer"]
        refused = [post(url, **{"\ud83d": 1})[0], post(url, strategy="\ud83d")[0]]
    assert (code, model.requests[0].prompt.messages[0]["content"]) == (200, "Name ?")
    assert (answer, refused) == ('{"face": "?"}', [400, 400])
