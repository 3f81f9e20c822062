"""Other weights behind a served model's name."""

import json
import time
from itertools import count

import pytest
from simulated import solution
from upstream import Upstream, completion

from uarcs import Solver, UarcsError

QUESTION = "How many are 3 and 4?"


def right(body, number):
    return solution(7)


def solve(upstream, folder, **options):
    with Solver("mock", base_url=upstream.url, recording=folder, **options) as solver:
        return solver.solve(QUESTION, strategy="vote:n=2")


@pytest.mark.parametrize(
    ("owner", "old", "new"),
    [
        ("vllm", {"root": "/a"}, {"root": "/b"}),
        ("llamacpp", {"meta": {"size": 1}}, {"meta": {"size": 2}}),
        ("openai", {"created": 1_600_000_000}, {"created": 1_700_000_000}),
    ],
)
def test_a_recording_is_refused_once_the_weights_have_changed(owner, old, new, tmp_path):
    with Upstream(right, owner, **old) as upstream:
        solve(upstream, tmp_path)
        upstream.card = new
        with pytest.raises(UarcsError, match="has changed"):
            solve(upstream, tmp_path)
        assert solve(upstream, tmp_path, replay_only=True).answer == "7"


@pytest.mark.parametrize("owner", ["vllm", "llamacpp", "openai"])
def test_the_same_weights_resume_after_a_restart(owner, tmp_path):
    serial = count()

    def varying(body, number):
        return completion(solution(7)) | {
            "system_fingerprint": next(serial),
            "model": f"other-{next(serial)}",
        }

    for age in (5, 0):
        with Upstream(varying, owner, created=int(time.time()) - age) as upstream:
            assert solve(upstream, tmp_path).answer == "7"
    assert not upstream.bodies


def test_a_swap_under_a_running_solver_is_neither_replayed_nor_recorded(tmp_path):
    with Upstream(right, "vllm", root="/a") as upstream:
        solver = Solver(base_url=upstream.url, recording=tmp_path, strategy="greedy")
        solver.solve(QUESTION)
        upstream.card, upstream.reply = {"root": "/b"}, lambda body, number: solution(99)
        for question in (QUESTION, "What is 3 + 4?"):
            with pytest.raises(UarcsError, match="has changed"):
                solver.solve(question)
        upstream.card, upstream.reply = {"root": "/a"}, right
        assert solver.solve("What is 3 + 4?").answer == "7"


def test_an_alias_that_moves_to_another_snapshot_is_noticed_at_the_first_new_call(tmp_path):
    def of(snapshot):
        return lambda body, number: completion(solution(7)) | {"model": snapshot}

    with Upstream(of("mock-2026-01")) as upstream:
        solve(upstream, tmp_path)
        upstream.reply = of("mock-2026-09")
        with pytest.raises(UarcsError, match="has changed"):
            solve(upstream, tmp_path, seed=1)


def test_a_recording_with_no_marks_resumes_and_takes_the_servers_present_abilities(tmp_path):
    with Upstream(right) as upstream:
        Solver(base_url=upstream.url, recording=tmp_path).solve(QUESTION, strategy="vote:n=2")
    (part,) = tmp_path.iterdir()
    header, rows = part.read_text().split("\n", 1)
    older = {name: value for name, value in json.loads(header).items() if name != "marks"}
    part.write_text(f"{json.dumps(older)}\n{rows}")
    with Upstream(right, "vllm", root="/a", max_model_len=4096) as upstream:
        assert (solve(upstream, tmp_path).answer, upstream.bodies) == ("7", [])
        info = Solver(base_url=upstream.url, recording=tmp_path).load().info
    assert (info.context_length, "continuation" in info.capabilities) == (4096, True)
