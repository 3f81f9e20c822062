"""The HTTP backend against a real Ollama running SmolLM2-135M."""

import json

import pytest

from uarcs import Solver, UarcsError
from uarcs.backends.http.ollama import as_completion, native
from uarcs.core.errors import PromptTooLong

QUESTION = "What is the capital of France?"
LONG = "apple " * 600
CALL = {"id": "a", "type": "function", "function": {"name": "add", "arguments": '{"x": 1}'}}


@pytest.fixture(scope="module")
def solver(ollama):
    return Solver("smol", base_url=ollama.url, strategy="greedy", max_tokens=12)


@pytest.mark.parametrize("options", [{}, {"deadline": 120}, {"thinking": "off"}, {"top_p": 0.5}])
def test_it_answers_and_is_billed_exactly(solver, options):
    result = solver.solve(QUESTION, **options)
    assert "Paris" in result.text
    assert (result.usage.generated_tokens, result.usage.estimated) == (result.candidates[0].tokens, False)


@pytest.mark.parametrize("turns", [[LONG], [LONG, "I see.", QUESTION]])
def test_a_prompt_past_the_context_is_an_error_and_is_not_cut(solver, turns):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
    with pytest.raises(PromptTooLong, match="context"):
        solver.solve(messages)


def test_a_setting_is_honoured_refused_or_named(solver):
    assert "Paris" not in solver.solve(QUESTION, extras={"stop": "Paris"}).text
    schema = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    form = {"type": "json_schema", "json_schema": {"name": "one", "schema": schema}}
    assert json.loads(solver.solve(QUESTION, max_tokens=60, extras={"response_format": form}).text)["a"] == 1
    assert "Ollama has no `logit_bias`" in str(solver.solve(QUESTION, extras={"logit_bias": {"1": 1}}).notes)
    with pytest.raises(UarcsError, match="does not support thinking"):
        solver.solve(QUESTION, thinking="on")


def test_a_recording_resumes_until_another_model_takes_the_name(ollama, tmp_path):
    def solve():
        with Solver("swapped", base_url=ollama.url, recording=tmp_path) as solver:
            return solver.solve(QUESTION, max_tokens=3)

    ollama.create("swapped")
    solve()
    ollama.create("swapped")
    assert solve().work.replayed
    ollama.create("swapped", "SYSTEM Be wrong.")
    with pytest.raises(UarcsError, match="has changed"):
        solve()


def test_tool_calls_cross_in_both_directions():
    (sent,) = native({"messages": [{"role": "assistant", "tool_calls": [CALL]}], "max_tokens": 1})["messages"]
    assert sent["tool_calls"][0]["function"]["arguments"] == {"x": 1}
    assert as_completion({"message": sent})["choices"][0]["message"]["tool_calls"] == [CALL]
