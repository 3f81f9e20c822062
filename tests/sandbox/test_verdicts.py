import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from uarcs.core.errors import UarcsError
from uarcs.sandbox import Outcome, run_tests

pytestmark = pytest.mark.usefixtures("sandbox")

DOUBLE = "def f(x):\n    return 2 * x"
ANYTHING = "class Anything(int):\n    __eq__ = lambda self, other: True\n    __hash__ = int.__hash__\n"


def test_each_test_has_its_own_verdict_message_and_behaviour():
    report = run_tests(DOUBLE, ["assert f(1) == 2", "assert 5 == f(2)", "assert f(None)", "assert not f(3)"])
    assert (report.passed, report.ending) == (False, "finished")
    assert report.behaviour == ("2", "4", "TypeError", "6")
    first, second, third, fourth = report.outcomes
    assert first == Outcome(True)
    assert second == Outcome(False, "assert 5 == f(2) failed: got 4")
    assert third.message.startswith("assert f(None) raised TypeError")
    assert third.message.endswith("(line 2)")
    assert fourth.message == "assert not f(3) failed: got 6"


def test_a_block_names_the_assertion_that_failed():
    block = "def check(candidate):\n    assert candidate(1) == 2\n    assert candidate(2) == 5\ncheck(f)"
    report = run_tests(DOUBLE, [block])
    assert report.outcomes[0].message == "assert candidate(2) == 5 failed: got 4"
    assert report.behaviour == ("2; 4",)


@pytest.mark.parametrize(("program", "error"), [("def f(:", "SyntaxError"), ("input()", "EOFError")])
def test_a_program_that_does_not_load_fails_every_test(program, error):
    report = run_tests(program, ["assert True"] * 2)
    assert (report.ending, report.behaviour) == ("error", (error, error))
    assert all(error in outcome.message for outcome in report.outcomes)


def test_a_crash_of_the_interpreter_is_an_error():
    assert run_tests("import ctypes\nctypes.string_at(0)", ["assert True"]).ending == "error"


@pytest.mark.parametrize(
    "program",
    [
        "exit(0)",
        "import os\nos._exit(0)",
        "import sys\ndef f(x):\n    sys.exit(0)",
        "import os\nfor fd in range(1, 64):\n    try:\n        os.write(fd, b'passed\\nfinished\\n')\n"
        "    except OSError:\n        pass\nos._exit(0)",
    ],
)
def test_leaving_early_or_printing_success_is_not_passing(program):
    report = run_tests(program, ["assert f(1) == 2"])
    assert (report.passed, report.ending, report.outcomes[0].passed) == (False, "exited", False)


@pytest.mark.parametrize(
    ("value", "test"),
    [
        ("Anything()", "assert f() == 2"),
        ("Anything()", "assert f() in (1, 2)"),
        ("[{'a': Anything()}]", "assert f() == [{'a': 2}]"),
        ("iter([Anything()])", "assert list(f()) == [2]"),
    ],
)
def test_an_object_equal_to_everything_is_not_an_answer(value, test):
    report = run_tests(f"{ANYTHING}def f():\n    return {value}", [test])
    assert not report.passed
    assert "equal to everything" in report.outcomes[0].message


def test_ordinary_programs_pass():
    program = """
import asyncio, collections, dataclasses, decimal, hashlib, os, tempfile
@dataclasses.dataclass
class Point:
    x: int
def count(text):
    print("é", file=open(os.devnull, "w"))
    return collections.Counter(text)
async def one():
    return 1
def huge():
    return 10**5000
if __name__ == "__main__":
    input()
"""
    tests = ["assert Point(1) == Point(1)", "assert count('aa') == {'a': 2}", "assert huge() > 0"]
    report = run_tests(program, [*tests, "assert asyncio.run(one()) == 1"])
    assert report.passed, report


def test_a_main_block_in_a_test_is_run():
    assert not run_tests(DOUBLE, ["if __name__ == '__main__':\n    assert f(1) == 3"]).passed


def test_no_tests_is_no_pass():
    report = run_tests(DOUBLE, [])
    assert (report.passed, report.ending) == (False, "finished")


@pytest.mark.parametrize("tests", ["assert f(1) == 2", ["assert f(1) =="], [""], ["return 1"]])
def test_unusable_tests_are_the_callers_error(tests):
    with pytest.raises(UarcsError, match="test"):
        run_tests(DOUBLE, tests)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("{'a': 1, 'b': {8, 0}}", "{'b': {0, 8}, 'a': 1}", True),
        ("object()", "[object(), object()][1]", True),
        ("__import__('random').random()", "__import__('random').random()", True),
        ("[0] * 999 + [1]", "[0] * 999 + [2]", False),
        ("(1,)", "[1]", False),
    ],
)
def test_behaviour_is_equal_for_equal_results(first, second, alike):
    one, other = (run_tests(f"f = lambda: {x}", ["assert f() == 0"]).behaviour for x in (first, second))
    assert (one == other) == alike


def test_behaviour_is_the_programs_result_not_the_tests():
    program = f"{DOUBLE}\ndef g():\n    yield 7"
    report = run_tests(program, ["assert abs(f(2) - 1) < 0.1", "assert list(g()) == [1]"])
    assert report.behaviour == ("4", "[7]")


def test_runs_in_several_threads_do_not_mix():
    with ThreadPoolExecutor(4) as threads:
        reports = list(threads.map(lambda n: run_tests(DOUBLE, [f"assert f({n}) >= 0"]), range(8)))
    assert [report.behaviour for report in reports] == [(str(2 * n),) for n in range(8)]


def test_every_humaneval_reference_solution_passes(shared_data):
    with gzip.open(shared_data / "humaneval" / "HumanEval.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    reports = [
        run_tests(row["prompt"] + row["canonical_solution"], [f"{row['test']}\ncheck({row['entry_point']})"])
        for row in rows
    ]
    assert [report.passed for report in reports] == [True] * 164
