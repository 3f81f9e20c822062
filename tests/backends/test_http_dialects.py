"""The forms in which servers take requests and give replies."""

import asyncio

import pytest
from aiohttp import web
from simulated import solution
from upstream import Upstream, completion, events, refusal

import uarcs
from uarcs import Solver, UarcsError
from uarcs.core.errors import PromptTooLong, UpstreamError

QUESTION = "How many are 3 and 4?"


def solve(reply, **options):
    with Upstream(reply) as upstream:
        return uarcs.solve(QUESTION, base_url=upstream.url, **options), upstream


def only_its_own_temperature(body, number):
    if body.get("temperature", 1) == 1:
        return solution(7)
    return web.json_response({"error": {"message": "Unsupported value.", "param": "temperature"}}, status=400)


def test_a_temperature_is_dropped_for_good_unless_the_user_gave_it():
    with Upstream(only_its_own_temperature) as upstream:
        solver = Solver(base_url=upstream.url, strategy="vote:n=1")
        assert "takes no temperature" in solver.solve(QUESTION).notes[0]
        assert solver.solve(QUESTION, strategy="greedy").answer == "7"
        assert len(upstream.bodies) == 3
        with pytest.raises(UarcsError, match="temperature"):
            solver.solve(QUESTION, temperature=0.3)


@pytest.mark.parametrize(("status", "field"), [(403, "logprobs"), (400, "stream"), (422, "top_logprobs")])
def test_any_field_of_our_own_is_dropped_where_it_is_refused(status, field):
    def picky(body, number):
        return refusal(status, f"You may not use {field}.") if field in body else solution(7)

    assert solve(picky, logprobs=True, deadline=60)[0].answer == "7"


def test_a_refusal_that_only_mentions_a_field_teaches_nothing():
    def echoing(body, number):
        question = body["messages"][0]["content"]
        return refusal(400, f"Cannot take {question}") if "seed" in question else solution(7)

    with Upstream(echoing) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy")
        with pytest.raises(UarcsError):
            solver.solve("How many are 3 and 4 seed pods?")
        solver.solve(QUESTION)
    assert "seed" in upstream.bodies[-1]


@pytest.mark.parametrize("card", [{"max_model_len": 2048}, {}])
@pytest.mark.parametrize("prompt", [20, 900])
@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 2048 tokens. You asked for more ({} in the messages).",
        "The request exceeds the context window.",
    ],
)
def test_the_cap_shrinks_to_fit_a_small_context(card, prompt, words):
    def small(body, number):
        return refusal(400, words.format(prompt)) if prompt + body["max_tokens"] > 2048 else solution(7)

    with Upstream(small, **card) as upstream:
        assert uarcs.solve(QUESTION, base_url=upstream.url, strategy="greedy").answer == "7"
    assert upstream.bodies[-1]["max_tokens"] > 900
    assert (len(upstream.bodies) == 1) == bool(card and prompt == 20)


def test_a_prompt_that_cannot_fit_is_too_long_and_is_sent_once():
    words = "This model's maximum context length is 2048 tokens, but your request has 3000 input tokens."
    with (
        Upstream(lambda body, number: refusal(400, words)) as upstream,
        pytest.raises(PromptTooLong) as caught,
    ):
        uarcs.solve(QUESTION, base_url=upstream.url, strategy="greedy")
    assert (isinstance(caught.value, UpstreamError), len(upstream.bodies)) == (True, 1)


def test_a_models_longest_reply_is_learned():
    def bounded(body, number):
        cap = body["max_tokens"]
        return refusal(400, f"max_tokens is too large: {cap}. At most 8192.") if cap > 8192 else solution(7)

    with Upstream(bounded) as upstream:
        solver = Solver(base_url=upstream.url, strategy="greedy", max_tokens=20_000)
        assert solver.solve(QUESTION).answer == solver.solve(QUESTION).answer == "7"
    assert [body["max_tokens"] for body in upstream.bodies] == [20_000, 8192, 8192]


def test_a_server_that_reads_only_part_of_a_prompt_is_noted():
    reply = completion("Yes.") | {"usage": {"prompt_tokens": 256, "completion_tokens": 2}}
    with Upstream(lambda body, number: reply) as upstream:
        assert "context may be too short" in str(uarcs.solve("apple " * 600, base_url=upstream.url).notes)


def test_content_may_be_a_list_of_parts_whose_thinking_has_no_vote():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "\\boxed{99}"}]}
    result, _ = solve(lambda body, number: completion([thinking, {"type": "text", "text": "42"}]))
    assert (result.answer, result.text) == ("42", "42")


def test_half_a_character_is_replaced_and_one_split_between_chunks_is_joined():
    assert solve(lambda body, number: completion("\ud83d 7"))[0].text == "\ufffd 7"
    deltas = [{"delta": {"content": each}} for each in ("\ud83d", "\ude00 \ud83d", " 7")]
    chunks = [{"choices": [each]} for each in [*deltas, {"finish_reason": "stop"}]]
    assert solve(lambda body, number: events(*chunks))[0].text == "\U0001f600 \ufffd 7"


def test_a_deadline_keeps_the_text_that_was_written_by_then():
    class Stalling(Upstream):
        async def stream(self, request, text):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            await response.write(events({"choices": [{"delta": {"content": text}}]}).body)
            await asyncio.sleep(60)

    async def slow(body, number):
        await asyncio.sleep(60 * (not body.get("stream")))
        return "First we add"

    with Stalling(slow) as upstream:
        result = uarcs.solve(QUESTION, base_url=upstream.url, deadline=1.5)
    assert (result.text, result.answer, result.ending) == ("First we add", None, "deadline")
    assert sum("stream" in body for body in upstream.bodies) == 1


class Spied(Upstream):
    """Keeps every request, and lists its model in a bare array."""

    def __init__(self):
        super().__init__(lambda body, number: solution(7))
        self.requests = []

        @web.middleware
        async def keep(request, handler):
            self.requests.append(request)
            return await handler(request)

        self.app.middlewares.append(keep)

    async def models(self, request):
        return web.json_response([{"id": "only", "owned_by": "openai"}])


def test_models_may_be_a_bare_array_and_a_query_follows_the_path():
    with Spied() as upstream:
        assert uarcs.solve(QUESTION, base_url=f"{upstream.url}/?api-version=1").answer == "7"
    assert upstream.bodies[0]["model"] == "only"
    assert {each.query_string for each in upstream.requests} == {"api-version=1"}


@pytest.fixture
def environment(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "https_proxy", "no_proxy", "NO_PROXY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return monkeypatch.setenv


@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
def test_calls_go_through_a_proxy_unless_exempt_and_carry_nothing_from_netrc(environment, exempt):
    with Spied() as upstream, Spied() as proxy:
        environment("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        environment("NO_PROXY", exempt)
        uarcs.solve(QUESTION, base_url=upstream.url, strategy="greedy")
    used, unused = (upstream, proxy) if exempt else (proxy, upstream)
    assert (len(used.bodies), unused.requests) == (1, [])
    assert not any("authorization" in name.lower() for each in used.requests for name in each.headers)


def test_a_proxy_is_asked_for_a_tunnel_without_the_key(environment):
    with Spied() as upstream, Spied() as proxy:
        environment("HTTPS_PROXY", proxy.url.removesuffix("/v1"))
        environment("OPENAI_API_KEY", "sk-secret")
        with pytest.raises(UarcsError, match="No server answers"):
            uarcs.solve(QUESTION, base_url=upstream.url.replace("http", "https"))
    assert [each.method for each in proxy.requests] == ["CONNECT"]
    assert "secret" not in str(proxy.requests[0].headers)
