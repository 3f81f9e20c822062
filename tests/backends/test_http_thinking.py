"""Served models that think, and the default caps that grow for them."""

import pytest
from simulated import solution, words
from upstream import Upstream, completion, refusal, thinker

import uarcs
from uarcs import Problem, Solver, UarcsError

QUESTION = "How many are 3 and 4?"
TEXT = solution(7)


def solve(reply, owned_by="openai", **options):
    with Upstream(reply, owned_by) as upstream:
        return uarcs.solve(QUESTION, base_url=upstream.url, **options), upstream


def caps(upstream):
    return [body["max_tokens"] for body in upstream.bodies]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "content", None])
def test_a_model_that_thinks_at_length_answers_with_default_settings(field):
    result, upstream = solve(thinker(9000, TEXT, field))
    assert (result.votes, result.ending) == ({"7": 3}, "confident")
    assert [each.ending for each in result.candidates] == ["finished"] * 3
    assert result.usage.generated_tokens == sum(min(cap, 9000 + len(words(TEXT))) for cap in caps(upstream))
    assert caps(upstream).count(2048) <= 3


def test_once_a_model_has_thought_no_call_is_sent_at_the_low_cap():
    with Upstream(thinker(3000, TEXT)) as upstream:
        solver = Solver(base_url=upstream.url, connections=1, strategy="vote:n=20")
        results = solver.solve_many([QUESTION, "What is 3 + 4?"])
    assert [each.votes for each in results] == [{"7": 20}] * 2
    assert caps(upstream).count(2048) <= 2


def test_a_name_does_not_make_a_model_think():
    _, upstream = solve(lambda body, number: TEXT, model="qwen3-instruct", strategy="greedy")
    assert caps(upstream) == [2048]


@pytest.mark.parametrize(
    ("options", "answer"), [({"max_tokens": 500}, None), ({"budget": 5000}, None), ({"budget": 10_000}, "7")]
)
def test_the_users_limits_stay_hard_and_a_tight_one_goes_on_one_solution(options, answer):
    result, upstream = solve(thinker(9000, TEXT), **options)
    assert result.answer == answer
    assert max(caps(upstream)) <= options.get("max_tokens", 10_000)
    assert result.usage.generated_tokens <= options.get("budget", 16 * 500)


def test_a_long_reply_with_no_sign_of_thinking_gets_room_when_nothing_else_has_answered():
    def wordy(body, number):
        cap = body["max_tokens"]
        return completion(TEXT, tokens=5000) if cap >= 5000 else completion("Well, then", "length", cap)

    assert solve(wordy)[0].votes == {"7": 3}
    _, upstream = solve(lambda body, number: TEXT if number else wordy(body, number), strategy="vote:n=3")
    assert caps(upstream) == [2048] * 3


def test_thinking_that_never_ends_is_given_up_after_one_round():
    result, upstream = solve(thinker(10**6, TEXT, None))
    assert (result.answer, result.ending, len(upstream.numbers)) == (None, "truncated", 3)
    assert caps(upstream).count(max(caps(upstream))) == 1


def test_a_strategy_of_steps_draws_hidden_thinking_whole():
    result, upstream = solve(thinker(3000, TEXT), "vllm", strategy="uarcs:price=9")
    assert (result.text, len(upstream.bodies)) == (TEXT, 2)


def test_an_evaluation_of_a_thinking_model_is_right_and_resumes(tmp_path):
    problems = [
        Problem(str(number), f"How many are {number} and {7 - number}?", "7", None) for number in range(3)
    ]
    with Upstream(thinker(5000, TEXT)) as upstream:
        options = {
            "base_url": upstream.url,
            "strategies": ["greedy", "vote:n=8"],
            "recording": tmp_path,
            "orders": 1,
        }
        first = uarcs.evaluate(problems, **options)
        upstream.bodies.clear()
        uarcs.evaluate(problems, **options)
    assert ([(row["right"].mean(), row["solutions"].mean()) for row in first.rows], upstream.bodies) == (
        [(1, 1), (1, 8)],
        [],
    )


@pytest.mark.parametrize("listed", [["<think>", "Or", " 7", "</think>", "\n"], []])
def test_logprobs_stay_with_their_tokens_whether_or_not_they_cover_the_reasoning(listed):
    said = ["It", " is", " so", ".\n\n", "The", " answer", " is", " 7", "."]
    reply = completion("".join(said), tokens=15, reasoning_content="Or 7")
    chances = dict.fromkeys(listed, -5.0) | {"It": -0.25, " answer": -0.5}
    tokens = [{"token": each, "logprob": chances.get(each, 0.0)} for each in [*listed, *said]]
    reply["choices"][0]["logprobs"] = {"content": tokens}
    spans = []

    async def keep(context):
        spans.append((await context.sample(1))[0].span)

    result, _ = solve(lambda body, number: reply, strategy=keep, logprobs=True)
    assert (result.text, len(spans[0])) == ("".join(said), 15)
    seen = [pair for pair in zip(spans[0].pieces, spans[0].logprobs, strict=True) if pair[0]]
    assert seen == [(each, chances.get(each, 0.0)) for each in said]


@pytest.mark.parametrize(("thinking", "effort"), [("on", "medium"), ("off", "none")])
def test_the_switch_becomes_an_effort_where_the_server_refuses_it(thinking, effort):
    def hosted(body, number):
        return (
            refusal(400, "Unknown parameter: 'chat_template_kwargs'")
            if "chat_template_kwargs" in body
            else TEXT
        )

    _, upstream = solve(hosted, strategy="greedy", thinking=thinking)
    assert upstream.bodies[0]["chat_template_kwargs"] == {"enable_thinking": thinking == "on"}
    assert upstream.bodies[1]["reasoning_effort"] == effort


def test_a_switch_that_has_no_effect_is_refused_or_noted():
    def takes_neither(body, number):
        return refusal(400, f"Unknown: {min(body.keys() & {'chat_template_kwargs', 'reasoning_effort'})}")

    with pytest.raises(UarcsError, match="reasoning_effort"):
        solve(takes_neither, thinking="off")
    assert "against --thinking" in solve(thinker(100, TEXT), thinking="off")[0].notes[0]
