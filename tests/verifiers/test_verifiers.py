import json

import pytest
from simulated import Simulated, in_turn, solution

import uarcs
from uarcs import Command, Solver, UarcsError, UnitTests
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import read_problems

QUESTION = "How many are 3 and 4?"
TASK = "Write a Python function double(x).\nassert double(2) == 4"
ESSAY = "Review this change."


def program(body):
    return f"Here it is:\n```python\ndef double(x):\n    return {body}\n```"


def test_a_function_may_be_async_or_named_by_file(tmp_path):
    async def is_two(question, text):
        return text.endswith("2.")

    (tmp_path / "check.py").write_text("def is_two(question, text):\n    return float(text.endswith('2.'))\n")
    for verifier in (is_two, f"python:{tmp_path}/check.py:is_two"):
        assert (
            uarcs.solve(
                QUESTION,
                Simulated(in_turn(*map(solution, (1, 1, 2)))),
                verifier=verifier,
                strategy="best-of-n:n=3",
            ).answer
            == "2"
        )


@pytest.mark.parametrize("value", [None, 7, float("nan"), "yes"])
def test_a_function_that_returns_no_score_is_an_error(value):
    with pytest.raises(UarcsError, match="from 0 to 1"):
        uarcs.solve(QUESTION, Simulated(), verifier=lambda question, text: value)


@pytest.mark.parametrize("command", ["grep -q good", "grep -q good {} && test -s {}"])
def test_a_command_gets_the_candidate_as_a_file_never_as_shell_text(tmp_path, command):
    trap = f"bad'; touch {tmp_path}/ran; echo $(touch {tmp_path}/ran)"
    result = uarcs.solve(ESSAY, Simulated(in_turn(trap, "good work")), verifier=f"command:{command}")
    assert (result.text, result.ending) == ("good work", "passed")
    assert not (tmp_path / "ran").exists()


def test_a_slow_command_fails_and_a_missing_one_is_an_error():
    result = uarcs.solve(
        ESSAY, Simulated(), verifier=Command("sleep 60; cat", seconds=0.1), strategy="best-of-n:n=1"
    )
    assert (result.candidates[0].score, result.ending) == (0, "finished")
    with pytest.raises(UarcsError, match="could not be run"):
        uarcs.solve(ESSAY, Simulated(), verifier="command:no-such-program")


def test_unit_tests_stop_at_the_first_program_that_passes(sandbox):
    exits = "```python\ndef double(x): pass\nimport os\nos._exit(0)\n```"
    result = uarcs.solve(TASK, Simulated(in_turn(program("x"), exits, program("x + x"))), verifier="tests")
    assert [candidate.score for candidate in result.candidates] == [0, 0, 1]
    assert (result.ending, result.answer) == ("passed", "def double(x):\n    return x + x")


def test_programs_vote_by_behaviour(sandbox):
    model = Simulated(in_turn(program("9"), program("x + 1"), program("5 - x")))
    result = uarcs.solve(TASK, model, verifier=UnitTests(), strategy="vote:n=3")
    assert sorted(result.votes.values()) == [1, 2]
    assert "x + 1" in result.answer


def test_revise_is_told_what_failed(sandbox, tmp_path):
    (tmp_path / "tests.py").write_text(
        "\ufeffimport math\r\nassert double(21) == 42\r\ndef test_pi():\r\n    assert double(math.pi) > 6"
    )
    model = Simulated(
        lambda request, rng: program(
            "2 * x" if "double(21)" in request.prompt.messages[-1]["content"] else "x * x"
        )
    )
    result = uarcs.solve(TASK, model, verifier=f"tests:{tmp_path}/tests.py", strategy="revise")
    assert ([candidate.score for candidate in result.candidates], result.ending) == ([0.5, 1], "passed")


def test_unit_tests_with_nothing_to_run_are_refused_before_spending(sandbox):
    model = Simulated()
    with pytest.raises(UarcsError, match="no asserts or examples"):
        uarcs.solve("Write a Python function double(x).", model, verifier="tests")
    assert model.generated == 0


def test_a_real_reward_model_picks_and_is_billed():
    model = Simulated(in_turn("Bananas are yellow.", "The capital of France is Paris."))
    verifier = "reward:cross-encoder/ms-marco-MiniLM-L6-v2"
    result = uarcs.solve("What is the capital of France?", model, verifier=verifier, strategy="best-of-n:n=2")
    assert "Paris" in result.text
    assert result.usage.flops > 10**7 * result.usage.verifier_tokens > 0


@pytest.mark.parametrize(
    ("verifier", "message"),
    [
        ("test", "Unknown verifier 'test'; use ensemble, tests"),
        ("judge:absent.txt", "Cannot read absent.txt"),
        ("python:absent.py:check", "Cannot find the function"),
        ("reward:name,formt=qwen", "Unknown verifier"),
        ("ensemble", "--profile"),
    ],
)
def test_a_bad_verifier_names_the_fix(verifier, message):
    with pytest.raises(UarcsError, match=message):
        Solver(Simulated(), verifier=verifier)


def test_search_sees_one_test_and_grading_uses_them_all(sandbox, tmp_path):
    row = {
        "text": "Write a function to double x.",
        "code": "",
        "test_list": ["assert double(2) == 4", "assert double(3) == 6"],
    }
    (tmp_path / "mbpp.jsonl").write_text(json.dumps(row))
    (problem,) = read_problems(tmp_path / "mbpp.jsonl")
    result = uarcs.solve(problem.question, Simulated(in_turn(program("x * x"))), verifier="tests")
    assert "double(3)" not in problem.question
    assert result.ending == "passed"
    assert not is_correct(problem, result.answer)
    assert is_correct(problem, "def double(x): return 2 * x")


@pytest.mark.parametrize(
    "file", ["humaneval/HumanEval.jsonl.gz", "mbpp/mbpp.jsonl.gz", "mbpp/sanitized-mbpp.json"]
)
def test_the_coding_benchmarks_grade_their_own_solutions_as_right(sandbox, shared_data, file):
    assert all(is_correct(each, each.answer) for each in read_problems(shared_data / file)[::40])


def test_a_pass_that_was_pruned_is_not_reported():
    async def discard_the_pass(context):
        context.prune((await context.sample(2))[:1])

    model = Simulated(in_turn(solution(1), solution(2)))
    result = uarcs.solve(
        QUESTION, model, strategy=discard_the_pass, verifier=lambda _, text: text.endswith("1.")
    )
    assert (result.answer, result.ending) == ("2", "finished")
