"""`uarcs serve`, through the official client."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import openai
import pytest
from clients import ASK, chat, client_of, fetch, proxy
from reasoner import Reasoner, problems
from simulated import Simulated, in_turn, solution
from upstream import Upstream, completion, eventually, refusal, serving

from uarcs import Solver, UarcsError
from uarcs.monitoring.monitor import Monitor
from uarcs.server.app import Limits, run


async def hang(body, number):
    await asyncio.sleep(60 * ("slow" in body["messages"][0]["content"]))
    return solution(12)


SLOW = [{"role": "user", "content": "How many slow ones are 3 and 4?"}]


def test_a_reply_has_the_vote_and_the_whole_bill():
    with proxy(lambda body, number: solution(12 + (number == 0))) as (client, _):
        assert [model.id for model in client.models.list()] == [client.models.retrieve("mock").id] == ["mock"]
        reply = chat(client, extra_body={"strategy": "vote:n=3"})
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (solution(12), "stop")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (
        30,
        60,
        90,
    )
    assert (reply.uarcs["answer"], reply.uarcs["ending"], reply.uarcs["confidence"]) == (
        "12",
        "finished",
        None,
    )


def test_a_stream_stays_alive_over_a_slow_upstream():
    async def slow(body, number):
        await asyncio.sleep(2.2 * (number < 4))
        return solution(12)

    with proxy(slow) as (client, _):
        chunks = list(
            chat(client.with_options(timeout=1), stream=True, stream_options={"include_usage": True})
        )
        whole = chat(client)
        raw = fetch(
            f"{client.base_url}chat/completions", json.dumps({"messages": ASK, "stream": True}).encode()
        )[1]
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (
        "".join(each.choices[0].delta.content or "" for each in chunks[:-1])
        == whole.choices[0].message.content
    )
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert [each.usage for each in chunks if each.usage] == [whole.usage]
    assert raw.endswith("data: [DONE]\n\n")


def texts_of(stream):
    return [each.choices[0].delta.content for each in stream if each.choices[0].delta.content]


def test_text_is_sent_as_soon_as_it_is_certain():
    prose = "A long story is told here word by word, and slowly at that, for all to hear."
    with proxy(lambda body, number: prose) as (client, upstream):
        upstream.pause = 0.05
        relayed = texts_of(chat(client, [{"role": "user", "content": "Tell a story."}], stream=True))
    model = Simulated(in_turn(solution(7, steps=4)), delay=lambda request: 0.02)
    with serving(Solver(model, strategy="uarcs")) as url:
        stepped = texts_of(chat(client_of(url), stream=True))
    assert ("".join(relayed), "".join(stepped)) == (prose, solution(7, steps=4))
    assert min(len(relayed), len(stepped)) > 2


@pytest.mark.parametrize("cap", ["max_tokens", "max_completion_tokens"])
def test_the_callers_settings_reach_every_sample(cap):
    passed = {"temperature": 0.3, "stop": ["END"], "response_format": {"type": "json_object"}, "top_p": 0.9}
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}, *ASK]
    with proxy(lambda body, number: ['{"a": 1, "b": 2}', '{"b":2,"a":1}', '{"a": 3}'][number]) as (
        client,
        upstream,
    ):
        messages = [{"role": "developer", "content": [{"type": "text", "text": "Use JSON."}]}, *turns]
        reply = chat(client, messages, **{cap: 64}, **passed, extra_body={"strategy": "vote:n=3"})
    expected = passed | {"max_tokens": 64, "messages": [{"role": "system", "content": "Use JSON."}, *turns]}
    assert [{name: body[name] for name in expected} for body in upstream.bodies] == [expected] * 3
    assert json.loads(reply.choices[0].message.content) == {"a": 1, "b": 2}


def test_the_local_engine_honours_a_setting_or_refuses_it_by_name(tiny_backend):
    with serving(Solver(tiny_backend, strategy="greedy")) as url:
        client = client_of(url)
        whole = chat(client, max_tokens=30, top_p=1)
        text = whole.choices[0].message.content
        stopped = chat(client, max_tokens=30, stop=text[8:10]).choices[0]
        with pytest.raises(openai.BadRequestError, match="response_format"):
            chat(client, response_format={"type": "json_object"})
    assert (whole.usage.completion_tokens, whole.choices[0].finish_reason) == (30, "length")
    assert (stopped.message.content, stopped.finish_reason) == (text.partition(text[8:10])[0], "stop")


@pytest.mark.parametrize("stream", [False, True])
def test_tool_calls_vote_whatever_their_key_order(stream):
    arguments = ['{"city": "Rome"}', '{"city": "Oslo", "unit": "C"}', '{"unit":"C","city":"Oslo"}']

    def calls(body, number):
        if body["messages"][-1]["role"] == "tool":
            return "It is cold."
        function = {"name": "weather", "arguments": arguments[number]}
        return completion(
            None, "tool_calls", tool_calls=[{"id": f"c{number}", "type": "function", "function": function}]
        )

    fields = {
        "tools": [{"type": "function", "function": {"name": "weather"}}],
        "extra_body": {"strategy": "vote:n=3"},
    }
    messages = [{"role": "user", "content": "Is it cold in Oslo?"}]
    with proxy(calls) as (client, upstream):
        if stream:
            with client.chat.completions.stream(model="mock", messages=messages, **fields) as events:
                choice = events.get_final_completion().choices[0]
        else:
            choice = chat(client, messages, **fields).choices[0]
        (call,) = choice.message.tool_calls
        messages += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "-3"}]
        assert chat(client, messages, **fields).choices[0].message.content == "It is cold."
    assert (choice.finish_reason, json.loads(call.function.arguments)) == (
        "tool_calls",
        {"city": "Oslo", "unit": "C"},
    )
    assert (
        upstream.bodies[-1]["messages"][2]["tool_call_id"]
        == upstream.bodies[-1]["messages"][1]["tool_calls"][0]["id"]
    )


def test_clients_that_time_out_cancel_their_calls_and_free_their_places():
    def give_up(number):
        with suppress(openai.APITimeoutError):
            reply = chat(client.with_options(timeout=1), SLOW, stream=bool(number % 2))
            eventually(lambda: upstream.running)
            reply.close()

    with proxy(hang, requests=30) as (client, upstream), ThreadPoolExecutor(30) as threads:
        list(threads.map(give_up, range(30)))
        assert eventually(lambda: upstream.running == 0)
        assert upstream.cancelled == len(upstream.bodies) > 30
        assert chat(client).uarcs["answer"] == "12"
        assert "uarcs_requests_in_flight 0.0" in fetch(str(client.base_url).replace("v1/", "metrics"))[1]


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"n": 2}, 400, "`n`"),
        ({"logprobs": True}, 400, "`logprobs`"),
        ({"base_url": "elsewhere"}, 400, "`base_url`"),
        ({"verifier": "command:true"}, 400, "`verifier`"),
        ({"profile": "folder"}, 400, "`profile`"),
        ({"tools": [{"type": "code_interpreter"}]}, 400, "`tools`"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "text parts"),
        ({"messages": []}, 400, "empty"),
        ({"budget": 10**9}, 400, "at most 20000"),
        ({"deadline": 61}, 400, "at most 60"),
        ({"max_tokens": 0}, 400, "max_tokens"),
        ({"strategy": "vote:n=4000"}, 400, "at most 64"),
        ({"strategy": "vot", "stream": True}, 400, "did you mean"),
        ({"strategy": "beam", "stream": True}, 400, "needs scores"),
        ({"model": "another"}, 404, "'simulated' only"),
    ],
)
def test_a_bad_request_is_refused_by_name_in_openais_shape(fields, status, named):
    model = Simulated()
    with serving(Solver(model)) as url:
        code, body = fetch(f"{url}/chat/completions", json.dumps({"messages": ASK} | fields).encode())
    assert (code, set(json.loads(body)["error"]), model.generated) == (
        status,
        {"message", "type", "param", "code"},
        0,
    )
    assert named in json.loads(body)["error"]["message"]


def test_an_upstreams_failure_is_a_502_that_quotes_nothing():
    with proxy(lambda body, number: refusal(500, "secret words")) as (client, _):
        for stream in (False, True):
            with pytest.raises(openai.APIError, match="failed on every attempt") as caught:
                list(chat(client, stream=stream, extra_body={"strategy": "greedy"}))
            assert "secret" not in str(caught.value)


def test_a_full_queue_and_a_large_body_are_refused_at_once():
    with proxy(hang, requests=1) as (client, upstream):
        assert fetch(f"{client.base_url}chat/completions", b"{}", **{"Content-Length": "9999999"})[0] == 413
        with chat(client, SLOW, stream=True), pytest.raises(openai.RateLimitError):
            chat(client)
        assert eventually(lambda: upstream.running == 0)


def test_a_key_guards_everything_but_health_and_is_not_passed_upstream(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with proxy(hang, api_key="open-sesame") as (client, upstream):
        root = str(client.base_url).removesuffix("v1/")
        assert [fetch(root + path)[0] for path in ("health", "metrics", "v1/models", "v1/audit")] == [
            200,
            401,
            401,
            401,
        ]
        with pytest.raises(openai.AuthenticationError):
            chat(client)
        assert chat(client.with_options(api_key="open-sesame")).uarcs["answer"] == "12"
    assert set(upstream.keys) == {None}


def test_with_no_key_only_local_programs_are_served():
    solver = Solver(Simulated())
    with pytest.raises(UarcsError, match="UARCS_API_KEY"):
        run(solver, Limits(100, 1), Monitor(solver), "0.0.0.0", 0)
    with serving(solver) as url:
        assert [
            fetch(f"{url}/models", **header)[0]
            for header in ({}, {"Host": "page.example"}, {"Origin": "null"})
        ] == [200, 403, 403]


def test_requests_share_the_engines_batches_and_carry_confidence(profile):
    model = Reasoner()
    model.delay = lambda request: 0.02
    with (
        serving(Solver(model, profile=profile, strategy="vote:n=2"), seed=0) as url,
        ThreadPoolExecutor(3) as threads,
    ):
        client = client_of(url)
        replies = list(
            threads.map(
                lambda each: chat(client, [{"role": "user", "content": each.question}]), problems(0, 3)
            )
        )
        metrics = fetch(url.replace("v1", "metrics"))[1]
    assert model.most_running > 2
    assert all(0 < reply.uarcs["confidence"] < 1 for reply in replies)
    for line in (
        "uarcs_confidence_count 3.0",
        'uarcs_endings_total{ending="finished"} 3.0',
        "uarcs_seconds_count 3.0",
        "\nuarcs_score_drift ",
    ):
        assert line in metrics


def test_the_command_serves_and_a_signal_drains_it():
    async def slow(body, number):
        await asyncio.sleep(1)
        return solution(12)

    with Upstream(slow) as upstream, ThreadPoolExecutor(1) as threads:
        command = [sys.executable, "-m", "uarcs", "serve", "--port", "0", "--base-url", upstream.url]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | {"OPENAI_API_KEY": "sk-secret"}
        ) as server:
            try:
                reply = threads.submit(chat, client_of(server.stderr.readline().split()[-1]))
                assert eventually(lambda: upstream.running)
            finally:
                server.send_signal(signal.SIGTERM)
            assert reply.result().uarcs["answer"] == "12"
            assert server.stderr.read() == ""
    assert set(upstream.keys) == {"Bearer sk-secret"}


def monitored(folder, **options):
    solver = Solver(Simulated(in_turn(*map(solution, (1, 1, 7)))), strategy="vote:n=3")
    return serving(solver, Monitor(solver, folder / "monitor.db", **options))


def data_at(url):
    return json.loads(fetch(url)[1])["data"]


def test_feedback_measures_wrong_picks_across_a_restart_without_storing_prompts(tmp_path):
    with monitored(tmp_path) as url:
        ids = [chat(client_of(url)).id for _ in range(3)]
        assert data_at(f"{url}/samples") == []
    assert b"How many" not in (tmp_path / "monitor.db").read_bytes()
    with monitored(tmp_path) as url:
        answers = zip([*ids, "unknown"], (1, "7.0", 99, 1), strict=True)
        assert [
            fetch(f"{url}/feedback", json.dumps({"id": id, "answer": answer}).encode())[0]
            for id, answer in answers
        ] == [200, 200, 200, 404]
        (day,) = data_at(f"{url}/audit")
        assert 'uarcs_wrong_pick_rate{source="live"} 0.5' in fetch(url.replace("v1", "metrics"))[1]
    assert (day["labelled"], day["with_right_candidate"], day["wrong_pick_rate"]) == (3, 2, 0.5)


def test_sampled_traffic_is_listed_and_canaries_keep_their_schedule(tmp_path):
    (tmp_path / "canary.csv").write_text("question,answer\nHow many are 3 and 4?,7\n")
    for restart in range(2):
        with monitored(tmp_path, sample_rate=1, canary=tmp_path / "canary.csv") as url:
            chat(client_of(url))
            assert eventually(lambda url=url: data_at(f"{url}/audit"))
            assert [each["question"] for each in data_at(f"{url}/samples")] == [ASK[0]["content"]] * (
                restart + 1
            )
            assert [
                (day["source"], day["labelled"], day["wrong_pick_rate"]) for day in data_at(f"{url}/audit")
            ] == [("canary", 1, 1)]


def test_another_programs_file_is_refused_and_left_alone(tmp_path):
    (tmp_path / "monitor.db").write_text("notes that matter, " * 20)
    with pytest.raises(UarcsError, match="another file"):
        monitored(tmp_path)
    assert (tmp_path / "monitor.db").read_text() == "notes that matter, " * 20


def test_a_temperature_is_honoured_for_prose_and_refused_by_greedy():
    story = [{"role": "user", "content": "Tell a story."}]
    with proxy(lambda body, number: f"Once upon time {number}.") as (client, upstream):
        chat(client, story, temperature=0.9)
        chat(client, story, temperature=0.8, tools=[{"type": "function", "function": {"name": "unused"}}])
        chat(client, temperature=0)
        with pytest.raises(openai.BadRequestError, match="temperature"):
            chat(client, temperature=0.5, extra_body={"strategy": "greedy"})
    assert [body["temperature"] for body in upstream.bodies] == [0.9, 0.8, 0]


def test_a_version_1_database_opens_whole(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "stored" / "monitor-1.db", tmp_path / "monitor.db")
    with monitored(tmp_path) as url:
        assert [(day["labelled"], day["wrong_pick_rate"]) for day in data_at(f"{url}/audit")] == [(1, 1)]
        assert [each["question"] for each in data_at(f"{url}/samples")] == ["What is 2 + 2?"]


def test_a_requests_top_p_overrides_the_operators():
    with (
        Upstream(lambda body, number: solution(12)) as upstream,
        serving(Solver(base_url=upstream.url, strategy="vote:n=1", top_p=0.8)) as url,
    ):
        for fields in ({}, {"top_p": 0.5}, {"top_p": 1}, {"top_p": 0}):
            chat(client_of(url), **fields)
    assert [body.get("top_p", 1) for body in upstream.bodies] == pytest.approx([0.8, 0.5, 1, 0], abs=1e-5)


def test_the_local_engine_honours_top_p(tiny_backend):
    with serving(Solver(tiny_backend, strategy="vote:n=1")) as url:
        greedy, narrow, wide = (
            chat(client_of(url), max_tokens=12, seed=0, **fields).choices[0].message.content
            for fields in ({"temperature": 0}, {"temperature": 5, "top_p": 0}, {"temperature": 5})
        )
    assert greedy == narrow != wide
