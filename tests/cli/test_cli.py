import json
import os
import pty
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from reasoner import Reasoner, problems
from simulated import Simulated, in_turn, solution

import uarcs

QUESTION = "How many are 3 and 4?"
COMMAND = [sys.executable, "-m", "uarcs"]
STORED_TRACE = Path(__file__).parents[1] / "stored" / "trace-1.json"


def test_json_is_one_object_and_nothing_else(tiny_folder):
    arguments = ["solve", "-", "--model", tiny_folder, "--json", "--budget", "30"]
    done = subprocess.run(
        [*COMMAND, *arguments], input=f"\ufeff{QUESTION}\r\n".encode(), capture_output=True, check=True
    )
    result = json.loads(done.stdout)
    assert done.stderr == b""
    assert {"answer", "text", "confidence", "ending", "usage", "candidates"} <= set(result)
    assert (
        " ".join(result["usage"])
        == "prompt_tokens generated_tokens verifier_tokens flops cost seconds estimated"
    )
    assert {"text", "answer", "score"} <= set(result["candidates"][0])
    assert 0 < result["usage"]["generated_tokens"] <= 30


def test_a_terminal_gets_a_live_view_and_ctrl_c_returns_a_result(tiny_folder):
    terminal, child_side = pty.openpty()
    arguments = [
        "solve",
        QUESTION,
        "--model",
        tiny_folder,
        "--json",
        "--strategy",
        "vote:n=4000",
        "--budget",
        "9999999",
    ]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=child_side, env=environment
    ) as child:
        os.close(child_side)
        shown = b""
        while b"Branch 1" not in shown:
            shown += os.read(terminal, 4096)
        child.send_signal(signal.SIGINT)
        assert json.loads(child.communicate(timeout=60)[0])["ending"] == "interrupted"
    os.close(terminal)
    assert b"tokens left" in shown


def test_the_answer_and_the_bill_follow_the_solution(run, simulate):
    simulate(Simulated(in_turn("[bold]\x1b]0;title\x07" + solution(7))))
    code, out, _ = run("solve", QUESTION, "--strategy", "vote:n=3")
    assert code == 0
    assert out.startswith("[bold]]0;titleStep 1")
    assert "Answer   7\nVotes    7 (3)\nStopped  finished" in out
    assert "generated" in out


def test_chat_takes_json_messages(run, simulate):
    simulate(model := Simulated())
    messages = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": QUESTION}]
    assert run("solve", "--chat", json.dumps(messages))[0] == 0
    assert list(model.requests[0].prompt.messages) == messages


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["solve", ""], "give one"),
        (["solve", QUESTION, "--strategy", "adaptive_vote"], "did you mean 'adaptive-vote'"),
        (["solve", QUESTION, "--model", "no such/model/here"], "check --model"),
        (["solve", QUESTION, "--model", Path(__file__).parent], "transformers' format"),
        (["solve", "word " * 100, "--model", "TINY"], "shorten it"),
        (["solve", QUESTION, "--chat"], "takes JSON"),
        (["trace", __file__], "solve --out"),
        (["trace", "absent.json"], "No such file"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_fix(run, tiny_folder, arguments, fix):
    code, out, err = run(*(tiny_folder if argument == "TINY" else argument for argument in arguments))
    assert (code, out) == (2, "")
    assert fix in err.splitlines()[-1]
    assert err.splitlines()[-1].startswith("uarcs: ")


def test_saved_searches_are_never_overwritten(run, simulate, tmp_path):
    simulate(Simulated())
    for strategy in ("greedy", "vote"):
        run("solve", QUESTION, "--strategy", strategy, "--out", tmp_path)
    assert [uarcs.Trace.load(tmp_path / name).strategy for name in ("trace.json", "trace-2.json")] == [
        "greedy",
        "vote",
    ]


def test_a_version_1_trace_is_drawn_as_a_tree(run):
    code, out, _ = run("trace", STORED_TRACE)
    assert code == 0
    assert [" ".join(line.split()) for line in out.splitlines()[-5:]] == [
        "0.00 continue ● We start well.",
        "3.00 branch ├─○ Then we? guess? [pruned]",
        "0.00 ├─○ Then we know it. [pruned]",
        "0.00 ● Then we know it.",
        "0.00 continue ● The answer is 2. [answer 2]",
    ]


def test_the_page_keeps_text_as_text(run, tmp_path):
    trace = uarcs.solve("What is <b>3 + 4</b>?", Simulated(in_turn("<script>alert(1)</script> 7"))).trace
    replace(trace, strategy="<i>").save(tmp_path / "trace.json")
    assert run("trace", tmp_path, "--out", tmp_path)[0] == 0
    page = (tmp_path / "trace.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not any(tag in page for tag in ("<script", "<b>", "<i>"))


def test_a_later_trace_version_says_to_upgrade(run, tmp_path):
    (tmp_path / "trace.json").write_text(STORED_TRACE.read_text().replace('"version":1', '"version":2'))
    assert "upgrade" in run("trace", tmp_path)[2]


def test_fit_states_its_time_prints_a_card_and_writes_a_profile_that_solve_uses(run, simulate, tmp_path):
    simulate(Reasoner())
    rows = [f"{each.question};{each.answer}" for each in problems(0, 30)]
    (tmp_path / "data.csv").write_text("\n".join(["Question;Answer", *rows]))
    code, out, err = run("fit", tmp_path / "data.csv", "--out", tmp_path / "profile", "--max-tokens", 60)
    assert code == 0
    assert "min here" in err.splitlines()[0]
    assert all(part in out for part in ("Within a question", "Calibration error", "a plain vote"))
    _, out, _ = run("solve", problems(7, 1)[0].question, "--profile", tmp_path / "profile", "--json")
    assert 0 < json.loads(out)["confidence"] < 1
