"""What a client of `uarcs serve` gets when the upstream or the judge behaves awkwardly."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from aiohttp import web
from clients import chat, client_of, proxy
from simulated import solution
from upstream import Upstream, completion, eventually, serving

from uarcs import Judge, Solver

either_way = pytest.mark.parametrize("stream", [False, True])


def text_and_report(client, stream, **fields):
    reply = chat(client, stream=stream, **fields)
    if not stream:
        return reply.choices[0].message.content, reply.uarcs
    chunks = list(reply)
    return "".join(each.choices[0].delta.content or "" for each in chunks), chunks[-1].uarcs


def thinks_for(tokens):
    def reply(body, number):
        if body["max_tokens"] < tokens:
            return completion(None, "length", body["max_tokens"], reasoning_content="Hmm.")
        return completion(solution(12), tokens=tokens, reasoning_content="Hmm.")

    return reply


@pytest.mark.parametrize("tokens", [9000, 30_000])
def test_a_model_that_thinks_at_length_is_given_room_to_answer(tokens):
    with (
        Upstream(thinks_for(tokens)) as upstream,
        serving(Solver("qwen3-8b", base_url=upstream.url), budget=None) as url,
    ):
        reply = chat(client_of(url))
    assert (reply.uarcs["answer"], reply.choices[0].finish_reason) == ("12", "stop")


def test_a_clients_own_cap_is_not_raised_for_a_thinking_model():
    with (
        Upstream(thinks_for(9000)) as upstream,
        serving(Solver("qwen3-8b", base_url=upstream.url), budget=None) as url,
    ):
        reply = chat(client_of(url), max_completion_tokens=500)
    assert {body["max_tokens"] for body in upstream.bodies} == {500}
    assert (reply.uarcs["answer"], reply.choices[0].finish_reason) == (None, "length")


class Dropped(web.StreamResponse):
    async def prepare(self, request):
        request.transport.abort()
        raise ConnectionResetError


@either_way
@pytest.mark.parametrize("budget", [None, 2000])
def test_an_upstream_that_drops_every_call_is_an_error_and_not_an_empty_reply(stream, budget):
    with (
        Upstream(lambda body, number: Dropped()) as upstream,
        serving(Solver("qwen3-8b", base_url=upstream.url, strategy="vote:n=2"), budget=budget) as url,
        pytest.raises(openai.APIError) as caught,
    ):
        text_and_report(client_of(url), stream)
    assert (caught.value.type, caught.value.code) == ("server_error", "upstream_error")


@either_way
def test_a_judge_with_no_verdict_costs_a_score_and_is_not_quoted(stream):
    def reply(body, number):
        prompt = body["messages"][0]["content"]
        if "Rubric" not in prompt:
            return solution(12 + number)
        return "Score: 9" if "answer is 13" in prompt else "Hard to say"

    with Upstream(reply) as upstream:
        solver = Solver(base_url=upstream.url, strategy="best-of-n:n=2", verifier=Judge("Be right."))
        with serving(solver) as url:
            _, report = text_and_report(client_of(url), stream)
    assert report["answer"] == "13"
    assert any("judge" in note for note in report["notes"])
    assert "Hard to say" not in json.dumps(report)


def test_a_small_request_does_not_wait_behind_all_the_calls_of_a_large_one():
    async def slow(body, number):
        await asyncio.sleep(0.3 * all(each["temperature"] for each in upstream.bodies))
        return solution(12)

    with (
        Upstream(slow) as upstream,
        serving(Solver(base_url=upstream.url, connections=4)) as url,
        ThreadPoolExecutor(1) as thread,
    ):
        client = client_of(url)
        large = thread.submit(chat, client, max_tokens=200, extra_body={"strategy": "vote:n=32"})
        assert eventually(lambda: upstream.running)
        chat(client, extra_body={"strategy": "greedy"})
        assert large.result().uarcs["votes"] == {"12": 32}
    assert [body["temperature"] for body in upstream.bodies].index(0) < 28


@either_way
@pytest.mark.parametrize("strategy", ["greedy", "vote:n=2"])
def test_half_an_emoji_in_a_reply_is_replaced(stream, strategy):
    with proxy(lambda body, number: f"Easy \ud83d\n{solution(12)}") as (client, _):
        text, report = text_and_report(client, stream, extra_body={"strategy": strategy})
    assert report["answer"] == "12"
    assert text.encode().startswith(b"Easy ")
