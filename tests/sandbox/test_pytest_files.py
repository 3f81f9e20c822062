from pathlib import Path

import pytest
from simulated import Simulated, in_turn

import uarcs
from uarcs import UarcsError
from uarcs.sandbox import Limits
from uarcs.sandbox.pytest_file import PytestFile
from uarcs.sandbox.pytest_runner import PytestRunner

pytestmark = pytest.mark.usefixtures("sandbox")

TASK = "Write a Python function double(x)."
RIGHT = "def double(x):\n    if x is None:\n        raise ValueError('no number')\n    return 2 * x"
FOUR = "def double(x):\n    return 4"

# Each test here fails for FOUR.
EVERY_STYLE = """
from __future__ import annotations
import unittest
from dataclasses import dataclass
from unittest import mock
import pytest
import solution
from solution import double

@dataclass
class TestData:
    x: Undefined

@pytest.fixture
def test_input():
    yield TestData(3)

def test_fixtures(test_input, tmp_path, capsys, monkeypatch, caplog):
    (tmp_path / "out").write_text(str(double(test_input.x)))
    print((tmp_path / "out").read_text())
    assert capsys.readouterr().out == "6\\n"

@pytest.mark.parametrize(("x", "expected"), [(0, 0), (5, 10)])
def test_cases(x, expected):
    assert solution.double(x) == expected

def test_raises():
    with pytest.raises(ValueError, match="number"):
        double(None)

def test_matchers():
    assert [double(0.35), 1] == [pytest.approx(0.7, abs=0.1), mock.ANY]

def test_returns():
    return double(3) == 6

async def test_async():
    assert double(3) == 6

class TestDouble:
    def setup_method(self):
        self.x = 3
    def test_method(self):
        assert double(self.x) == 6

class Cases(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(double(3), 6)
    def test_parts(self):
        for x in (2, 3, 2):
            with self.subTest(x):
                self.assertEqual(double(x), 2 * x)

class Later(unittest.IsolatedAsyncioTestCase):
    async def test_awaited(self):
        self.assertEqual(double(3), 6)

@pytest.mark.skip
def test_skipped():
    assert False

@pytest.mark.xfail
def test_known_gap():
    assert double("a") == 0

if __name__ == "__main__":
    assert double(7) == 14
    raise SystemExit(pytest.main([__file__]))
"""


def runner(source, **limits):
    return PytestRunner(PytestFile.of(source, "tests.py"), Limits(**limits))


def solve(tests, *programs, **options):
    model = Simulated(in_turn(*(f"```python\n{program}\n```" for program in programs)))
    return uarcs.solve(TASK, model, verifier=tests, **{"strategy": f"best-of-n:n={len(programs)}"} | options)


@pytest.fixture
def saved(tmp_path):
    def saved(source):
        (tmp_path / "my tests.py").write_text(source)
        return f"tests:{tmp_path}/my tests.py"

    return saved


def test_every_style_of_test_runs():
    file = runner(EVERY_STYLE)
    right, wrong = file.run(RIGHT), file.run(FOUR)
    assert right.passed, right
    assert [outcome.passed for outcome in wrong.outcomes] == [False] * 12
    assert {
        "test_cases[5-10]: assert solution.double(x) == expected failed: got 4, after double(5)",
        "Cases::test_equal: self.assertEqual(double(3), 6) raised AssertionError: 4 != 6",
    } <= {outcome.message for outcome in wrong.outcomes}


@pytest.mark.parametrize(
    ("source", "score"),
    [
        ("x = 1\nassert double(x) == 2 * x\nx = 2\nassert double(x) == 2 * x", 0.5),
        (
            "assert double(2) == 4\nclass TestDouble:\n    def test_a(self):\n        assert double(1) == 2",
            0.5,
        ),
        ("assert double(2) == 4\nasync def test_one():\n    assert double(1) == 2", 0.5),
        ("def check(f):\n    for x in (1, 2):\n        assert f(x) == 2 * x\ncheck(double)", 0),
        ("import pytest\nfrom solution import *\nwith pytest.raises(ValueError):\n    double(None)", 0),
    ],
)
def test_only_the_right_program_passes_a_file(saved, source, score):
    result = solve(saved(source), FOUR, RIGHT)
    assert ([candidate.score for candidate in result.candidates], result.ending) == ([score, 1], "passed")


def test_source_given_in_python_has_its_tests_called():
    result = solve(uarcs.UnitTests("def test_one():\n    assert double(1) == 2"), FOUR, RIGHT)
    assert [candidate.score for candidate in result.candidates] == [0, 1]


@pytest.fixture(scope="module")
def three_places():
    return runner(
        "import unittest\nfrom solution import *\nassert double(1) == 2\n"
        "def test_two():\n    assert sorted([double(2), 0]) == [0, 4]\n"
        "class Case(unittest.TestCase):\n    def test_three(self):\n        self.assertEqual(double(3), 6)"
    )


@pytest.mark.parametrize(
    ("when", "escape"),
    [
        (1, "sys.exit(0)"),
        (1, "pytest.skip(allow_module_level=True)"),
        (2, "os._exit(0)"),
        (2, "pytest.skip()"),
        (2, "pytest.xfail()"),
        (2, "pytest.exit('done', 0)"),
        (2, "raise unittest.SkipTest"),
        (2, "return unittest.mock.ANY"),
        (3, "sys.exit(0)"),
        (3, "raise unittest.SkipTest"),
    ],
)
def test_a_program_cannot_get_out_of_a_test(three_places, when, escape):
    program = f"def double(x):\n    if x == {when}: {escape}\n    return 2 * x"
    report = three_places.run(f"import os, sys, pytest, unittest.mock\n{program}")
    assert not report.passed
    assert [outcome.passed for outcome in report.outcomes[:when]] == [True] * (when - 1) + [False]
    assert len(report.outcomes) == 3


def test_the_programs_own_tests_are_not_collected(three_places):
    report = three_places.run(f"{RIGHT}\ndef test_mine():\n    assert False")
    assert (report.passed, len(report.outcomes)) == (True, 3)


def test_names_that_need_no_import_are_the_programs_current_ones():
    program = "count = 0\ndef sum(a, b):\n    global count\n    count += 1\n    return a + b"
    assert runner("assert sum(1, 2) == 3\nassert count == 1").run(program).passed


def test_a_file_that_depends_on_the_programs_results_is_not_refused():
    source = """
import inspect, pytest, solution
@pytest.fixture(scope="module")
def written():
    solution.save("out")
@pytest.mark.parametrize("x", [solution.LIMIT - 1])
def test_one(written, x):
    assert x == 1 and "open" in inspect.getsource(solution.save)
def test_two(written):
    assert open("out").read() == ""
"""
    assert runner(source).run("LIMIT = 2\ndef save(name):\n    open(name, 'w')").passed


def test_programs_vote_by_what_they_return_to_a_file(saved):
    programs = (f"def double(x):\n    return {body}" for body in ("9", "x + 1", "5 - x"))
    result = solve(saved("def test_two():\n    assert double(2) == 4"), *programs, strategy="vote:n=3")
    assert (sorted(result.votes.values()), "x + 1" in result.answer) == ([1, 2], True)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("assert double(1) ==", "line 1: invalid syntax"),
        ("def test_a():\n    assert double(1)\n    import numpy", "line 3: the sandbox has no module numpy"),
        ("from my_module import double\nassert double(1)", "`solution`, which is the program"),
        ("import pytest\ndef test_a():\n    pytest.importorskip('scipy')\nassert double(1)", "scipy"),
        ("if True:\n    import numpy\nassert double(1)", "No module named 'numpy'"),
        ("import json\nCASES = json.loads('[1,')\nassert double(1)", "JSONDecodeError"),
        ("if double(2) != 4:\n    raise SystemExit(1)", "no tests that run"),
        ("print(double(2))", "no tests that run"),
        ("import pytest\n@pytest.mark.skip\ndef test_a():\n    assert double(1)", "no tests that run"),
        ("import pytest\npytest.skip('later', allow_module_level=True)\nassert double(1)", "later"),
        ("def test_a(mocker):\n    assert double(1)", "fixture mocker"),
        ("import pytest\n@pytest.fixture\nasync def x(): ...\ndef test_a(x): ...", "async fixture"),
        ("import pytest\n@pytest.mark.parametrize('y', [1])\ndef test_a(x): ...", "no argument 'y'"),
        ("def test_a():\n    assert double(1) == pytest.approx(2)", "'pytest' is not defined"),
        ("def test_a():\n    double(1)\ndef test_b():\n    open('cases.json')", "cases.json"),
        ("def test_a(): ...\ndef test_a(): ...", "test_a 2 times"),
        ("assert double(1)\nclass Checks:\n    def test_a(self): ...", "does not collect Checks.test_a"),
        ("import os\ndef test_a():\n    os.system('true')", "starts a process"),
    ],
)
def test_a_file_that_cannot_check_a_program_is_refused_before_any_call(saved, source, reason):
    model = Simulated()
    with pytest.raises(UarcsError, match=reason) as refusal:
        uarcs.solve(TASK, model, verifier=saved(source))
    assert (model.requests, "\n" in str(refusal.value)) == ([], False)


@pytest.mark.parametrize(
    ("body", "ending"),
    [("while True: pass", "timeout"), ("bytearray(2**30)", "memory"), ("os.fork()", "processes")],
)
def test_a_runaway_is_stopped_under_pytest(body, ending):
    file = runner("assert True\ndef test_a():\n    f()\ndef test_b(): ...", seconds=1)
    report = file.run(f"import os\ndef f():\n    {body}")
    assert (report.ending, [outcome.passed for outcome in report.outcomes]) == (ending, [True, False, False])


def test_pytest_brings_nothing_else_into_the_sandbox():
    source = f"""
import importlib.util, os, pytest
assert not importlib.util.find_spec("numpy")
assert not os.path.exists({str(Path(__file__))!r})
assert os.statvfs(pytest.__file__).f_flag & os.ST_RDONLY
"""
    assert runner(source).run("").passed
