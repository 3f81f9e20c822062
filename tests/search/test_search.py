import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import Simulated, in_turn, solution, words

from uarcs import Solver
from uarcs.core.segmenter import split_steps

QUESTION = "How many are 3 and 4?"
SPECS = st.sampled_from(["auto", "greedy", "vote:n=5", "adaptive-vote:n=6", "uarcs", "uarcs:n=3,price=0"])


def solve(model, question=QUESTION, **options):
    return Solver(model).solve(question, **options)


@given(SPECS, st.integers(1, 300), st.integers(1, 60), st.integers(0, 99), st.sampled_from(["math", "text"]))
def test_the_budget_is_never_exceeded_and_every_token_is_billed(spec, budget, max_tokens, seed, kind):
    model = Simulated()
    result = solve(model, strategy=spec, budget=budget, max_tokens=max_tokens, seed=seed, kind=kind)
    assert 0 < model.generated == result.usage.generated_tokens <= budget
    assert result.usage.flops == 2 * 1000 * (result.usage.prompt_tokens + model.generated)
    assert result.text


def test_a_tight_budget_finishes_one_solution():
    text = solution(7)
    result = solve(Simulated(in_turn(text)), strategy="vote:n=16", budget=len(words(text)) + 20)
    assert (result.answer, result.text, result.ending, result.forced) == ("7", text, "budget", False)
    assert result.usage.generated_tokens == len(words(text)) + 1


def test_samples_run_together_when_the_budget_allows():
    model = Simulated()
    solve(model, strategy="vote:n=8")
    assert model.most_running == 8


def test_an_answer_is_forced_when_the_budget_ends_the_only_solution():
    result = solve(Simulated(in_turn(solution(7, steps=20))), budget=40)
    assert (result.answer, result.ending, result.forced) == ("5", "budget", True)
    assert result.text.endswith("\\boxed{5}")


def test_a_forced_answer_that_is_cut_off_is_no_answer():
    assert solve(Simulated(in_turn(solution(7, steps=20)), forced="1 " * 50 + "}"), budget=40).answer is None


@pytest.mark.parametrize(("opening", "start"), [("", "<think>\n"), ("<think>\n", "")])
def test_room_is_kept_to_force_an_answer_from_endless_thinking(opening, start):
    model = Simulated(in_turn(start + "The answer is 3, maybe.\n" * 200), context_length=256, opening=opening)
    result = solve(model, strategy="vote:n=2")
    assert (result.answer, result.ending, result.forced) == ("5", "truncated", True)
    assert result.text.endswith("</think>\n\nThe answer is \\boxed{5}")
    assert any("cut off" in note for note in result.notes)


def test_on_a_real_model_with_a_context_of_256(tiny_backend):
    result = solve(tiny_backend, strategy="greedy", instruction="")
    assert result.ending == "truncated"
    assert "The answer is \\boxed{" in result.text
    assert result.usage.prompt_tokens + result.usage.generated_tokens <= 256


def test_missing_answers_never_form_a_majority():
    model = Simulated(in_turn("", "", "I cannot tell.", "I cannot tell.", solution(9, steps=40), solution(4)))
    result = solve(model, strategy="vote:n=6", max_tokens=60)
    assert (result.answer, result.votes) == ("4", {"4": 1})
    assert [candidate.answer for candidate in result.candidates] == [None] * 5 + ["4"]


@pytest.mark.parametrize("spec", ["vote:n=6", "adaptive-vote", "uarcs:n=3"])
@pytest.mark.parametrize("budget", [150, None])
def test_pools_never_mix_and_order_of_arrival_changes_nothing(spec, budget):
    def script(request, rng):
        base = 100 if "apples" in request.prompt.messages[0]["content"] else 200
        return solution(base + rng.randrange(3), rng.randint(1, 4)).replace(
            "more", rng.choice(["more", "more?"])
        )

    def run(timing):
        rng = random.Random(timing)
        model = Simulated(script, delay=lambda request: rng.choice([0, 0, 0, 0.001]))
        questions = ["How many apples are 3 and 4?", "How many pears are 5 and 6?"]
        return Solver(model).solve_many(questions, strategy=spec, budget=budget, max_tokens=40, seed=3)

    first, second = run(1), run(2)
    for result, again, hundreds in zip(first, second, "12", strict=True):
        assert {answer[0] for answer in result.votes} == {hundreds}
        assert (result.answer, result.candidates, result.trace) == (
            again.answer,
            again.candidates,
            again.trace,
        )


def test_a_deadline_returns_the_vote_of_those_that_finished():
    texts = [solution(answer) for answer in (1, 2, 2, 3, 1, 1, 1, 1)]
    model = Simulated(in_turn(*texts), delay=lambda request: 0 if request.path[0].number < 4 else 0.2)
    result = solve(model, strategy="vote:n=8", deadline=0.5)
    assert (result.answer, result.ending, len(result.candidates)) == ("2", "deadline", 4)
    assert result.usage.generated_tokens == model.generated
    assert model.running == 0


def test_a_deadline_before_any_solution_returns_the_text_so_far():
    result = solve(
        Simulated(in_turn(solution(7, steps=500)), delay=lambda request: 0.01), deadline=1, kind="text"
    )
    assert (result.answer, result.ending) == (None, "deadline")
    assert result.text.startswith("Step 1")


def test_an_answer_is_forced_just_before_the_deadline():
    model = Simulated(in_turn(solution(7, steps=500)), delay=lambda request: 0.04 * (len(request.path) == 1))
    result = solve(model, deadline=1.5)
    assert (result.answer, result.ending, result.forced) == ("5", "deadline", True)
    assert result.usage.generated_tokens == model.generated


def test_a_call_with_unknown_usage_is_charged_its_whole_reservation():
    class Silent(Simulated):
        async def generate(self, request, reply):
            await asyncio.sleep(60)

    usage = solve(Silent(), strategy="vote:n=2", max_tokens=50, deadline=0.05).usage
    assert (usage.generated_tokens, usage.estimated) == (100, True)


def test_equivalent_answers_vote_together_and_ties_go_to_the_shorter():
    boxed = [solution(f"\\boxed{{{answer}}}") for answer in ("3", "\\sqrt{8}", "2\\sqrt{2}")]
    assert solve(Simulated(in_turn(*boxed)), strategy="vote:n=3").votes == {"\\sqrt{8}": 2, "3": 1}
    assert (
        solve(Simulated(in_turn(solution(1, steps=5), solution(2, steps=2))), strategy="vote:n=2").answer
        == "2"
    )


def test_stepping_gives_the_steps_and_the_bill_of_a_whole_sample():
    text = "Mr. Lee pays 3.50 each. That makes 7. Then he leaves.\n\nThe answer is 7."

    async def step_by_step(context):
        node = context.root
        while not node.ending:
            (node,) = await context.step([node])

    stepped, whole = (solve(Simulated(in_turn(text)), strategy=each) for each in (step_by_step, "vote:n=1"))
    assert [step.text for step in stepped.trace.steps] == split_steps(text)
    assert stepped.trace.steps == whole.trace.steps
    assert stepped.usage.generated_tokens == whole.usage.generated_tokens


def test_grants_go_out_in_path_order():
    async def backwards(context):
        await context.finish(context.fork(context.root, 3)[::-1])

    assert solve(Simulated(in_turn(*map(solution, (1, 2, 3)))), strategy=backwards, budget=45).votes == {
        "1": 1
    }


def test_a_failing_backend_is_an_error_not_an_answer():
    with pytest.raises(ZeroDivisionError):
        solve(Simulated(lambda request, rng: 1 / 0), strategy="uarcs")
