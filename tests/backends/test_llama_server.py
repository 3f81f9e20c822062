"""The HTTP backend and the server, against a real llama-server running SmolLM2-135M."""

import openai
import pytest
from upstream import serving

from uarcs import Solver
from uarcs.core.errors import PromptTooLong

QUESTION = "Tom has 3 boxes of 4 pens and gives 2 pens away. How many pens are left?"


@pytest.fixture(scope="module")
def solver(llama_server):
    return Solver(base_url=llama_server)


def test_a_vote_answers_and_is_billed_exactly(solver):
    result = solver.solve(
        "What is 2 + 2?", strategy="vote:n=2", max_tokens=12, temperature=0.3, force_answer=False
    )
    assert (result.usage.generated_tokens, result.usage.estimated) == (
        sum(each.tokens for each in result.candidates),
        False,
    )
    assert result.usage.prompt_tokens > 2 * 20
    assert "Paris" in solver.solve("What is the capital of France?", max_tokens=12).text
    assert solver.solve(QUESTION, strategy="greedy", max_tokens=8).forced


def test_continuing_step_by_step_writes_what_one_call_does(solver):
    options = {"temperature": 0, "max_tokens": 70, "force_answer": False}
    whole, stepped = (
        solver.solve(QUESTION, strategy=each, **options) for each in ("greedy", "uarcs:price=9")
    )
    assert stepped.text[:200] == whole.text[:200]
    assert stepped.usage.generated_tokens > 40
    assert min(step.uncertainty for step in stepped.trace.steps) > 0


def test_branching_keeps_the_budget(solver):
    result = solver.solve(QUESTION, strategy="uarcs:price=0", budget=160, max_tokens=40)
    assert any(step.pruned for step in result.trace.steps)
    assert result.usage.generated_tokens <= 160


def test_the_official_client_streams_through_the_server(solver):
    fields = {
        "model": "uarcs",
        "messages": [{"role": "user", "content": "Describe a cat."}],
        "max_tokens": 24,
    }
    with serving(solver) as url, openai.OpenAI(base_url=url, api_key="none") as client:
        streamed = "".join(
            each.choices[0].delta.content or ""
            for each in client.chat.completions.create(**fields, stream=True)
        )
        assert streamed == client.chat.completions.create(**fields).choices[0].message.content != ""


def test_the_context_and_the_weights_are_read_from_the_server(solver, llama_server):
    info = solver.load().info
    assert (info.context_length, info.marks.keys()) == (1024, {"n_params", "size", "model_path"})
    assert Solver(base_url=llama_server).load().info.marks == info.marks
    with pytest.raises(PromptTooLong, match="1024 tokens"):
        solver.solve("apple " * 1500)
