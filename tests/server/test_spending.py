"""What a request may spend, and that all of it is counted."""

import asyncio

import openai
import pytest
from clients import chat, client_of, fetch, proxy
from prometheus_client.parser import text_string_to_metric_families
from simulated import solution
from upstream import Upstream, completion, eventually, serving

from uarcs import Solver

A_COIN_A_TOKEN = (0, 1e6)


def twelve(body, number):
    return completion(solution(12), tokens=100)


def spend_at(url):
    families = text_string_to_metric_families(fetch(url.replace("v1", "metrics"))[1])
    values = {(each.name, *each.labels.values()): each.value for kind in families for each in kind.samples}
    return values.get(("uarcs_tokens_total", "generated"), 0), values["uarcs_cost_total",]


def lowering_in(reply):
    return [note for note in reply.uarcs["notes"] if "lowered" in note]


@pytest.mark.parametrize("stream", [False, True])
def test_what_a_client_that_leaves_has_spent_is_counted(stream):
    ended = []

    async def third_hangs(body, number):
        await asyncio.sleep(60 * (number == 2))
        return twelve(body, number)

    def verifier(question, text):
        ended.append(text)
        return 0.5

    async def leave_after_two(url):
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            reply = asyncio.create_task(chat(client, stream=stream, max_tokens=150))
            assert await asyncio.to_thread(eventually, lambda: len(ended) == 2 and upstream.running)
            reply.cancel()

    with Upstream(third_hangs) as upstream:
        solver = Solver(base_url=upstream.url, strategy="vote:n=3", prices=A_COIN_A_TOKEN, verifier=verifier)
        with serving(solver) as url:
            asyncio.run(leave_after_two(url))
            # The cancelled call is charged its reservation.
            assert eventually(lambda: spend_at(url) == (350, 350))


def test_a_request_that_fails_after_sampling_is_counted_like_one_that_does_not():
    scores = iter([0.5, "no score"])
    with Upstream(twelve) as upstream:
        options = {"strategy": "greedy", "prices": A_COIN_A_TOKEN, "verifier": lambda *_: next(scores)}
        with serving(Solver(base_url=upstream.url, **options)) as url:
            chat(client_of(url))
            with pytest.raises(openai.InternalServerError):
                chat(client_of(url))
            assert spend_at(url) == (200, 200)


def test_the_command_sets_no_budget_of_its_own(run, monkeypatch):
    def ask_once(solver, limits, *_):
        with serving(solver, **vars(limits)) as url:
            assert not lowering_in(chat(client_of(url), max_completion_tokens=32_000))

    monkeypatch.setattr("uarcs.server.app.run", ask_once)
    with Upstream(twelve) as upstream:
        run("serve", "--base-url", upstream.url)
    assert {body["max_tokens"] for body in upstream.bodies} == {32_000}


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"budget": 5000}, "the budget"), ({"budget": None, "max_cost": 5000}, "the cost cap")],
)
def test_a_reply_says_when_the_operators_limit_lowered_its_cap(limits, cause):
    with (
        Upstream(twelve) as upstream,
        serving(Solver(base_url=upstream.url, strategy="greedy", prices=A_COIN_A_TOKEN), **limits) as url,
    ):
        lowered, fitting = (chat(client_of(url), max_completion_tokens=cap) for cap in (32_000, 5000))
    assert [body["max_tokens"] for body in upstream.bodies] == [5000, 5000]
    assert lowering_in(lowered) == [f"{cause} lowered the cap on a reply from 32,000 tokens to 5,000"]
    assert not lowering_in(fitting)


@pytest.mark.parametrize(("field", "most"), [("budget", 16_000_000), ("max_completion_tokens", 1_000_000)])
def test_with_no_budget_set_a_client_still_has_a_stated_limit(field, most):
    with proxy(twelve, budget=None) as (client, _):
        assert chat(client, extra_body={field: most}).uarcs["answer"] == "12"
        with pytest.raises(openai.BadRequestError, match=f"`{field}` may be at most {most} "):
            chat(client, extra_body={field: most + 1})
