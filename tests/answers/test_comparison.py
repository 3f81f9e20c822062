import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from uarcs.answers import AnswerFormat, symbolic
from uarcs.answers.symbolic import SymbolicComparer

MATH = AnswerFormat.for_question("", "math")
TOWER = "9^{9^{9^{9^{9}}}}"


@pytest.mark.parametrize(
    ("kind", "a", "b", "verdict"),
    [
        ("math", "1,200.00", "1200", True),
        ("math", "0.5", r"\frac{1}{2}", True),
        ("math", "0.33", "1/3", False),
        ("math", "-5", "5", False),
        ("math", r"\text{Evelyn}", "evelyn", True),
        ("math", "east", "seat", False),
        ("math", r"\left( 1, 2 \right)", "(1,2)", True),
        ("math", "x + 1", "1 + x", None),
        ("math", "2 pi", "2", None),
        ("choice", "(B)", "b", True),
        ("choice", "A", "B", False),
        ("code", 'def f(x):\n    "Doc."\n    return (x+1)  # one', "def f(x):\n  return x + 1", True),
        ("code", "def f(x): return x + 1", "def f(x): return x - 1", False),
        ("code", "int x;\n\n", "int x;", True),
        ("json", '{"a": 1.0, "b": 2}', '{"b":2,"a":1}', True),
        ("json", "[true]", "[1]", False),
        ("json", "[1, 2]", "[2, 1]", False),
        ("text", "The Nile.", "nile", True),
        ("text", "C++", "C", False),
        ("text", "-5", "5", False),
        ("text", "vitamin A", "vitamin", False),
    ],
)
def test_quick_comparison(kind, a, b, verdict):
    assert AnswerFormat.for_question("", kind).compare_quickly(a, b) is verdict
    assert AnswerFormat.for_question("", kind).compare_quickly(b, a) is verdict


def test_an_option_equals_its_label():
    assert AnswerFormat.for_question("Which?\nA. iron\nB. helium").equivalent("Helium", "B")


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("x + 1", "1 + x", True),
        (r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt{2}}", True),
        ("0.333333", "1/3", True),
        ("2, 3", "3, 2", True),
        ("(1, 2)", "(2, 1)", False),
        (r"\sqrt{2}", "2", False),
        (r"\frac{", "2", False),
    ],
)
def test_symbolic_comparison(a, b, verdict):
    assert MATH.equivalent(a, b) is verdict


def test_mixed_numbers():
    assert MATH.equivalent("3 1/4", "13/4")
    assert not MATH.equivalent("3 1/4", "3")


def test_a_tower_of_powers_is_not_evaluated():
    started = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(MATH.extract, f"The last digits of ${TOWER}$ and 9^9^9^9 are thus 007.").result()
    assert answer == "7"
    assert time.monotonic() - started < 1


def test_the_time_limit_holds_on_a_thread_and_the_next_pair_is_served():
    comparer = SymbolicComparer(time_limit=1)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(comparer.equivalent, TOWER, "7").result(timeout=60) is False
        assert pool.submit(comparer.equivalent, "1 + 1", "2").result(timeout=60) is True
    comparer.close()


UNGUARDED_SCRIPT = """
import os, signal, sys
from uarcs.answers import AnswerFormat, symbolic

signal.signal(signal.SIGINT, lambda *_: None)
assert AnswerFormat.for_question("", "math").equivalent("x + 1", "1 + x")
worker = symbolic._shared._process.pid
os.killpg(0, signal.SIGINT)
assert AnswerFormat.for_question("", "math").equivalent("x + 2", "2 + x")
assert symbolic._shared._process.pid == worker
assert "sympy" not in sys.modules
print(worker, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="reads process states from /proc")
def test_the_worker_survives_ctrl_c_but_not_its_parent(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    run = subprocess.run([sys.executable, script], capture_output=True, start_new_session=True, timeout=120)
    assert (run.returncode, run.stderr) == (-signal.SIGKILL, b"")
    deadline = time.monotonic() + 10
    while is_running(int(run.stdout)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(int(run.stdout))


def test_many_different_answers_are_told_apart_without_algebra_on_each_pair(monkeypatch):
    answers = [
        form % n for n in range(2, 8) for form in (r"\sqrt{%d}+x", r"(1, \pi/%d)", r"[0, %d)", "%d+2i")
    ]
    monkeypatch.setattr(symbolic, "_cached", None)
    assert not any(symbolic.equivalent(a, b) for a, b in itertools.combinations(answers, 2))
