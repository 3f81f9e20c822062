"""The HTTP backend against mocks of the dialects and of their faults."""

import asyncio
import math
import random
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from reasoner import problems
from simulated import solution, words
from upstream import Upstream, completion, eventually, refusal

import uarcs
from uarcs import Judge, Solver, UarcsError

QUESTION = "How many are 3 and 4?"


def solve(reply, question=QUESTION, owned_by="openai", **options):
    with Upstream(reply, owned_by) as upstream:
        return uarcs.solve(question, base_url=upstream.url, **options), upstream


def test_a_vote_of_five_is_five_calls_with_distinct_seeds_all_billed():
    result, upstream = solve(lambda body, number: solution(12), strategy="vote:n=5", prices=(1, 10))
    assert len({body["seed"] for body in upstream.bodies}) == 5
    assert not any("n" in body for body in upstream.bodies)
    assert (result.usage.prompt_tokens, result.usage.generated_tokens, result.usage.estimated) == (
        50,
        100,
        False,
    )
    assert result.usage.cost == pytest.approx(1050e-6)


def test_refused_fields_are_dropped_and_remembered():
    def picky(body, number):
        if "max_tokens" in body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        field = next((field for field in ("n", "seed", "logprobs") if field in body), None)
        return refusal(400, f"Unknown parameter: {field}") if field else solution(12)

    with Upstream(picky) as upstream:
        solver = Solver(base_url=upstream.url, strategy="vote:n=3", logprobs=True)
        assert solver.solve(QUESTION).votes == {"12": 3}
        upstream.bodies.clear()
        assert solver.solve(QUESTION).usage.generated_tokens == 60
        assert len(upstream.bodies) == 3


def test_failed_empty_and_cut_off_samples_get_no_vote_and_are_reported():
    def flaky(body, number):
        return [
            refusal(500, "error 99"),
            completion(None),
            completion("So 5 + 6 = 1", "length"),
            solution(12),
            solution(12),
        ][number]

    result, upstream = solve(flaky, strategy="vote:n=5")
    assert (result.answer, result.votes) == ("12", {"12": 2})
    assert sorted(each.ending for each in result.candidates) == [
        "failed",
        "failed",
        "finished",
        "finished",
        "truncated",
    ]
    assert "2 of the samples failed" in " ".join(result.notes)
    assert len(upstream.bodies) == 7


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda: refusal(500, "The answer is 99."), "answered 500"),
        (lambda: {"error": {"message": "The answer is 99."}}, "server failed"),
        (lambda: web.Response(text="<html>99</html>"), "made no sense"),
        (
            lambda: refusal(401, "Bad key sk-secret"),
            r"Bad key \*\*\*; check --base-url, --model and OPENAI_API_KEY",
        ),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "answered 307"),
    ],
)
def test_if_all_fail_it_is_an_error_never_an_answer(reply, message, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(UarcsError, match=message):
        solve(lambda body, number: reply(), strategy="vote:n=2")


def test_a_judges_call_is_in_the_bill():
    def reply(body, number):
        return "Best: 2" if "Rubric" in body["messages"][0]["content"] else solution(number)

    usage = solve(reply, strategy="best-of-n:n=3", verifier=Judge("Any.", mode="choose"))[0].usage
    assert (usage.prompt_tokens, usage.generated_tokens) == (40, 80)


def test_calls_cut_by_a_deadline_are_cancelled_and_billed_as_estimates():
    async def half_hang(body, number):
        await asyncio.sleep(60 * (number >= 4))
        return solution(12)

    with Upstream(half_hang) as upstream:
        result = uarcs.solve(QUESTION, base_url=upstream.url, strategy="vote:n=8", deadline=1, max_tokens=100)
        assert eventually(lambda: upstream.cancelled == 4)
    assert (result.votes, result.ending) == ({"12": 4}, "deadline")
    assert (result.usage.generated_tokens, result.usage.estimated) == (4 * 20 + 4 * 100, True)


def test_two_runs_agree_whatever_order_replies_come_in():
    def run(pause):
        async def reply(body, number):
            await asyncio.sleep(pause(number))
            return solution(len(body["messages"][0]["content"]) * 10 + body["seed"] % 3)

        with Upstream(reply) as upstream:
            return [
                each.candidates
                for each in Solver(base_url=upstream.url).solve_many(
                    [QUESTION, "What is 1 + 1?"], strategy="vote"
                )
            ]

    first = run(lambda number: number / 200)
    assert first == run(lambda number: (16 - number) / 200)
    assert [{each.answer[:2] for each in own} for own in first] == [{"21"}, {"14"}]


def test_one_solver_survives_many_early_stops():
    async def reply(body, number):
        await asyncio.sleep(60 * ("slow" in body["messages"][0]["content"]))
        return solution(12)

    async def session(solver):
        for _ in range(10):
            assert (
                await solver.asolve("How many slow ones are 3 and 4?", deadline=0.03)
            ).ending == "deadline"
        return await solver.asolve(QUESTION)

    with Upstream(reply) as upstream:
        assert asyncio.run(session(Solver(base_url=upstream.url, connections=2))).answer == "12"
        assert eventually(lambda: upstream.running == 0)


def test_null_usage_gives_an_answer_and_an_estimate():
    result, _ = solve(lambda body, number: completion(solution(12), tokens=None), strategy="vote:n=2")
    assert (result.answer, result.usage.estimated) == ("12", True)
    assert result.usage.prompt_tokens > 0


def test_connections_are_bounded():
    async def slow(body, number):
        await asyncio.sleep(0.05)
        return solution(1)

    assert solve(slow, strategy="vote:n=12", connections=3)[1].most_running == 3


def test_retry_after_is_honoured():
    times = []

    def busy_once(body, number):
        times.append(time.monotonic())
        return solution(12) if len(times) > 1 else refusal(429, "Slow down", **{"Retry-After": "0.7"})

    result, _ = solve(busy_once, strategy="greedy")
    assert (result.answer, result.usage.generated_tokens) == ("12", 20)
    assert times[1] - times[0] >= 0.7


def test_a_retry_of_a_call_with_unknown_usage_stays_inside_the_cap():
    def garbled_once(body, number):
        return web.Response(text="{") if body["max_tokens"] == 100 else solution(12)

    result, upstream = solve(garbled_once, strategy="greedy", max_tokens=100, budget=130)
    assert [body["max_tokens"] for body in upstream.bodies] == [100, 30]
    assert (result.answer, result.usage.generated_tokens, result.usage.estimated) == ("12", 120, True)


@settings(max_examples=25)
@given(st.floats(1e-5, 5e-3))
def test_the_cost_cap_is_never_exceeded(max_cost):
    def greedy_for_money(body, number):
        tokens = min(body["max_tokens"], 40)
        reply = completion(solution(number), "stop" if tokens == 40 else "length", tokens)
        return reply | {"usage": {"prompt_tokens": 60, "completion_tokens": tokens}}

    result, upstream = solve(greedy_for_money, strategy="vote", max_cost=max_cost, prices=(2, 8))
    charged = sum(60 * 2 + min(body["max_tokens"], 40) * 8 for body in upstream.bodies) / 1e6
    assert result.usage.cost == pytest.approx(charged)
    assert charged <= max_cost


def test_a_cost_cap_needs_a_price():
    with pytest.raises(UarcsError, match="--price"):
        solve(lambda body, number: solution(1), max_cost=1)


TEXT = "We start here.\n\n" + "This step goes on and on, " * 9 + "then ends.\n\nThe answer is 7."


def continuing(body, number):
    written = body["messages"][1]["content"] if len(body["messages"]) > 1 else ""
    assert written == written.rstrip()
    assert (
        body.get("continue_final_message", False) == bool(written) != body.get("add_generation_prompt", True)
    )
    tokens = words(TEXT.removeprefix(written))[: body["max_tokens"]]
    top = [{"logprob": math.log(0.5)}, {"logprob": math.log(0.25)}]
    reply = completion(
        "".join(tokens), "length" if len(tokens) == body["max_tokens"] else "stop", len(tokens)
    )
    reply["choices"][0]["logprobs"] = {
        "content": [{"token": each, **top[0], "top_logprobs": top} for each in tokens]
    }
    return reply


@pytest.mark.parametrize("owned_by", ["vllm", "sglang"])
def test_steps_are_continued_and_their_entropy_is_marked_as_an_estimate(owned_by):
    result, _ = solve(continuing, owned_by=owned_by, strategy="uarcs:price=0")
    assert (result.text, result.answer) == (TEXT, "7")
    assert any(step.pruned for step in result.trace.steps)
    assert result.trace.steps[0].uncertainty == pytest.approx(1.5 * math.log(2), abs=1e-3)
    assert "estimated from the top" in result.notes[0]


@pytest.mark.parametrize("strategy", ["uarcs", "think", "beam"])
@pytest.mark.parametrize("owned_by", ["openai", "library"])
def test_where_a_reply_cannot_be_continued_steps_are_refused_before_spending(strategy, owned_by):
    with Upstream(continuing, owned_by) as upstream, pytest.raises(UarcsError, match="whole samples"):
        uarcs.solve(QUESTION, base_url=upstream.url, strategy=strategy, verifier=lambda question, text: 0.5)
    assert not upstream.bodies


def test_a_servers_replies_are_recorded_and_replayed_with_their_bill(tmp_path):
    first, _ = solve(continuing, owned_by="vllm", strategy="uarcs:price=0", recording=tmp_path)
    again = uarcs.solve(QUESTION, "mock", strategy="uarcs:price=0", recording=tmp_path, replay_only=True)
    assert (again.trace, again.usage.prompt_tokens) == (first.trace, first.usage.prompt_tokens)


def test_an_address_where_nothing_listens_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(UarcsError, match="check --base-url"):
            uarcs.solve(QUESTION, base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


def test_this_path_runs_without_torch():
    block = "import sys; sys.modules.update(torch=None, transformers=None, numba=None); import uarcs.__main__"
    with Upstream(lambda body, number: solution(12)) as upstream:
        done = subprocess.run(
            [sys.executable, "-c", block, "solve", QUESTION, "--base-url", upstream.url, "--price", "1/2"],
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Answer   12" in done.stdout
    assert "Price    0.000150" in done.stdout


def test_a_served_model_can_be_fitted_and_a_swap_ends_its_confidence():
    pytest.importorskip("onnxruntime")

    def reason(body, number):
        rng, (question, *begun) = random.Random(body["seed"]), (each["content"] for each in body["messages"])
        written = begun[0] if begun else ""
        steps = [
            f"Then we add {rng.choice(['rightly'] * 3 + ['wrongly'])}"
            for _ in range(2 - written.count("Then"))
        ]
        answer = int(question.split()[4]) + 1 + ("wrongly" in written + "".join(steps))
        text = "\n".join([""] * bool(written) + [*steps, f"The answer is {answer}."])
        return completion(text, tokens=len(words(text)))

    with Upstream(reason, "vllm", root="/a") as upstream:
        profile = uarcs.fit(problems(0, 24), base_url=upstream.url, samples=4, max_tokens=60)
        scope = profile.manifest.scope.model_copy(update={"marks": {}})
        unmarked = replace(profile, manifest=profile.manifest.model_copy(update={"scope": scope}))
        solvers = [
            Solver(base_url=upstream.url, profile=each, strategy="vote") for each in (profile, unmarked)
        ]
        question = problems(5, 1)[0].question
        for solver in solvers:
            assert (result := solver.solve(question)).confidence is not None
        upstream.card = {"root": "/b"}
        for solver in solvers:
            swapped = solver.solve(question)
            assert (swapped.confidence, "other weights" in swapped.notes[-1]) == (None, True)
        with pytest.raises(UarcsError, match="other weights"):
            Solver(base_url=upstream.url, profile=profile).load()
    assert (profile.manifest.scope.model, profile.manifest.encoder) == ("mock", "text")
    assert {each.answer for each in result.candidates if each.score > 0.5} == {"6"}
