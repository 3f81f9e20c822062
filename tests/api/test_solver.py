import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from simulated import Simulated, in_turn, solution

import uarcs
from uarcs import Interrupted, Solver, UarcsError

QUESTION = "How many are 3 and 4?"


def test_a_real_model_answers_a_real_question(smol):
    options = {"strategy": "vote:n=4", "temperature": 0.3, "max_tokens": 40}
    result = uarcs.solve("What is the capital of France?", smol, **options)
    assert "Paris" in result.text
    assert result.usage.generated_tokens == sum(candidate.tokens for candidate in result.candidates)


def test_a_real_model_is_searched_step_by_step_within_the_budget(smol):
    question = "Tom has 3 boxes of 4 pens and gives 2 pens away. How many pens are left?"
    result = uarcs.solve(question, smol, strategy="uarcs:price=0", budget=150, max_tokens=50)
    assert result.usage.generated_tokens <= 150
    assert any(step.pruned for step in result.trace.steps)
    assert "".join(step.text for step in result.trace.steps if step.chosen) == result.text


def test_blocking_and_async_forms_agree_inside_a_running_loop(tiny_backend):
    solver = Solver(tiny_backend, strategy="vote:n=2", max_tokens=10, instruction="")

    async def notebook_cell():
        return solver.solve(QUESTION), await solver.asolve(QUESTION), *await solver.asolve_many([QUESTION])

    first, *others = asyncio.run(notebook_cell())
    assert [other.candidates for other in others] == [first.candidates] * 2


def test_threads_share_one_solver(tiny_backend):
    solver = Solver(tiny_backend, strategy="vote:n=2", max_tokens=10, instruction="")
    questions = [f"What is {number} + 1?" for number in range(6)]
    with ThreadPoolExecutor(6) as threads:
        texts = [result.text for result in threads.map(solver.solve, questions)]
    assert texts == [result.text for result in solver.solve_many(questions)]


def test_chat_messages_are_sent_as_they_are():
    model = Simulated()
    messages = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": QUESTION}]
    uarcs.solve(messages, model)
    assert list(model.requests[0].prompt.messages) == messages


def test_a_strategy_is_a_plain_function_that_may_pick():
    async def longest(context):
        return max(await context.sample(3), key=lambda node: node.position)

    model = Simulated(in_turn(solution(1), solution(1), solution(2, steps=9)))
    assert uarcs.solve(QUESTION, model, strategy=longest).answer == "2"


def test_ctrl_c_carries_the_best_answer_so_far():
    async def interrupted_after_one(context):
        await context.sample(1)
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)

    with pytest.raises(Interrupted) as caught:
        uarcs.solve(QUESTION, Simulated(in_turn(solution(7))), strategy=interrupted_after_one)
    assert [(result.answer, result.ending) for result in caught.value.results] == [("7", "interrupted")]


def test_cancelling_a_call_stops_its_work():
    model = Simulated(delay=lambda request: 60)

    async def time_out():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(Solver(model).asolve(QUESTION), 0.2)
        assert model.requests
        assert model.running == 0

    asyncio.run(time_out())


@pytest.mark.parametrize(
    ("question", "options", "message"),
    [
        (" \n", {}, "empty"),
        ([], {}, "empty"),
        (None, {}, "a list of"),
        ([{"role": "user"}], {}, "a list of"),
        ([{"role": "assistant", "content": "Hi"}], {}, "last message"),
        pytest.param("x" * 5_000_000, {}, "longer than", id="huge"),
        (QUESTION, {"budget": 0}, "Bad budget 0"),
        (QUESTION, {"deadline": float("nan")}, "Bad deadline"),
        (QUESTION, {"kind": "sums"}, "Bad kind"),
        (QUESTION, {"budgets": 5}, "Unknown option 'budgets'"),
        (QUESTION, {"strategy": len}, "async def"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(question, options, message):
    with pytest.raises(UarcsError, match=message):
        uarcs.solve(question, "no model is looked for", **options)


def test_one_prompt_over_the_context_stops_a_batch_before_it_spends():
    model = Simulated(context_length=100)
    with pytest.raises(UarcsError, match="shorten it"):
        Solver(model).solve_many([QUESTION, "word " * 200])
    assert model.generated == 0


def test_the_api_imports_no_torch():
    code = (
        "import sys, uarcs, uarcs.cli; uarcs.Solver(); print({'torch', 'sympy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("options", "widest"), [({}, 40), ({"deadline": 60}, 16)])
def test_questions_fill_a_local_engine_unless_they_have_a_deadline(
    tiny_backend, monkeypatch, options, widest
):
    runner, widths = tiny_backend.engine.runner, []
    step = runner.step
    monkeypatch.setattr(runner, "step", lambda sequences: widths.append(len(sequences)) or step(sequences))
    solver = uarcs.Solver(tiny_backend, strategy="greedy", max_tokens=30, force_answer=False)
    solver.solve_many([f"{number}?" for number in range(40)], **options)
    assert max(widths) == widest
