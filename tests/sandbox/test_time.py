import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from simulated import Simulated, in_turn

import uarcs
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import read_problems
from uarcs.sandbox import Limits, run_tests

pytestmark = pytest.mark.usefixtures("sandbox")

TASK = "Write a Python function double(x).\nassert double(2) == 4"
CORES = os.process_cpu_count()


def computing(seconds):
    return (
        f"import time\nend = time.process_time() + {seconds}\nwhile time.process_time() < end:\n    pass\n"
        "def double(x):\n    return 2 * x"
    )


@pytest.fixture
def crowded_core():
    """What the test starts shares one core with five busy processes."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    # Sessions of their own, as the sandbox has, for kernels that share a core out by session.
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True) for _ in range(5)]
    yield
    os.sched_setaffinity(0, cores)
    for rival in rivals:
        rival.kill()
        rival.wait()


def test_waiting_for_a_core_does_not_count_against_a_program(crowded_core):
    assert run_tests(computing(0.4), ["assert double(2) == 4"], Limits(seconds=1)).passed


def test_waiting_for_a_core_does_not_count_against_a_command(crowded_core):
    model = Simulated(in_turn(f"```python\n{computing(0.4)}\n```"))
    command = uarcs.Command(f"{sys.executable} -S {{}} && true", seconds=1.2)
    assert uarcs.solve(TASK, model, verifier=command, strategy="best-of-n:n=1").ending == "passed"


@pytest.mark.parametrize(
    "program",
    [
        "while True: pass",
        "import os\nos.read(os.pipe()[0], 1)",
        "import time\nwhile True:\n    time.sleep(0.002)\n    sum(range(10**4))",
    ],
)
def test_a_program_that_computes_or_blocks_forever_ends_on_a_busy_machine(crowded_core, program):
    assert run_tests(program, ["assert True"], Limits(seconds=0.2)).ending == "timeout"


def test_a_command_is_charged_for_what_its_children_compute():
    command = uarcs.Command("sh -c 'while :; do :; done'; cat", seconds=0.2)
    result = uarcs.solve("Say something.", Simulated(), verifier=command, strategy="best-of-n:n=1")
    assert result.candidates[0].score == 0


def test_no_more_programs_run_at_once_than_there_are_cores():
    program = (
        "import time\ndef f():\n    began = time.time()\n    time.sleep(0.3)\n    return [began, time.time()]"
    )
    with ThreadPoolExecutor(CORES + 2) as threads:
        reports = list(threads.map(lambda _: run_tests(program, ["assert f()"]), range(CORES + 2)))
    spans = [json.loads(report.behaviour[0]) for report in reports]
    assert max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans) <= CORES


def test_many_questions_pass_as_they_do_one_at_a_time():
    model = Simulated(in_turn(f"```python\n{computing(0.4)}\n```"))
    solver = uarcs.Solver(
        model, verifier=uarcs.UnitTests(limits=Limits(seconds=0.8)), strategy="best-of-n:n=1"
    )
    assert [result.ending for result in solver.solve_many([TASK] * 6)] == ["passed"] * 6


def test_a_deadline_does_not_wait_for_programs_that_are_queued():
    model = Simulated(in_turn("```python\nimport time\ntime.sleep(60)\n```"))
    verifier = uarcs.UnitTests(limits=Limits(seconds=2))
    solver = uarcs.Solver(model, verifier=verifier, strategy=f"vote:n={10 * CORES}", budget=10**6)
    solver.load()
    began = time.monotonic()
    assert solver.solve(TASK, deadline=0.5).ending == "deadline"
    assert time.monotonic() - began < 5


def test_a_slow_program_is_graded_as_right_on_a_busy_machine(crowded_core, tmp_path):
    row = {
        "prompt": 'def double(x):\n    """Twice x."""\n',
        "entry_point": "double",
        "canonical_solution": "    return 2 * x\n",
        "test": "def check(candidate):\n    assert candidate(2) == 4",
    }
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row))
    (problem,) = read_problems(tmp_path / "tasks.jsonl")
    assert is_correct(problem, computing(1.0))
