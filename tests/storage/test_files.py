import json
import resource
import shutil
import signal
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from reasoner import Reasoner, mixed
from simulated import Simulated

import uarcs
from uarcs import Profile, Solver
from uarcs.datasets.benchmarks import BENCHMARKS, Split, load_problems
from uarcs.reports.results import Evaluation
from uarcs.storage.files import replace_files
from uarcs.storage.journal import Memo

QUESTION = "How many are 3 and 4?"
SHORT = {"max_tokens": 60, "samples": 4, "trials": 0}


@contextmanager
def full_disk(most_bytes):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def other_profile(profile):
    old = Profile.load(profile)
    return Profile(old.manifest, replace(old.weights, step_heads=old.weights.step_heads + 1))


def test_a_full_disk_leaves_the_old_profile(profile, other_profile, tmp_path):
    Profile.load(profile).save(tmp_path)
    before = contents(tmp_path)
    with full_disk(len(before["weights.safetensors"]) - 1), pytest.raises(OSError, match="Cannot write"):
        other_profile.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_save_that_is_stopped_between_its_files_leaves_a_whole_profile(
    profile, other_profile, tmp_path, monkeypatch
):
    Profile.load(profile).save(tmp_path)
    move = Path.replace

    def stop_at_the_weights(draft, file):
        if file.suffix == ".safetensors":
            raise KeyboardInterrupt
        return move(draft, file)

    monkeypatch.setattr(Path, "replace", stop_at_the_weights)
    with pytest.raises(KeyboardInterrupt):
        other_profile.save(tmp_path)
    assert Profile.load(tmp_path).identity == other_profile.identity


def test_a_full_disk_leaves_the_old_results_and_report_and_takes_one_line(run, tmp_path):
    pool, out = tmp_path / "pool.jsonl", tmp_path / "out"
    pool.write_text(json.dumps({"question": QUESTION, "answer": "7", "samples": ["7", "8"]}))
    assert run("eval", pool, "--out", out, "--strategy", "vote:n=1")[0] == 0
    before = contents(out)
    with full_disk(len(before["report.html"]) // 2):
        status, _, error = run("eval", pool, "--out", out, "--strategy", "vote:n=2")
    assert contents(out) == before
    assert status == 2
    assert error.splitlines()[-1].startswith(f"uarcs: Cannot write {out}")


def test_a_full_disk_leaves_the_old_trace_and_its_page(run, tmp_path):
    trace = uarcs.solve(QUESTION, Simulated()).trace
    trace.save(tmp_path / "trace.json")
    run("trace", tmp_path, "--out", tmp_path)
    before = contents(tmp_path)
    with full_disk(100):
        with pytest.raises(OSError, match="Cannot write"):
            trace.save(tmp_path / "trace.json")
        assert run("trace", tmp_path, "--out", tmp_path)[0] == 2
    assert contents(tmp_path) == before


def test_a_solver_records_on_after_a_torn_row(tmp_path):
    with Solver(Simulated(), recording=tmp_path, strategy="vote:n=2") as solver:
        first = solver.solve(QUESTION)
        (part,) = tmp_path.iterdir()
        with full_disk(part.stat().st_size + 50), pytest.raises(OSError, match="Cannot write"):
            solver.solve(QUESTION, seed=1, strategy="vote:n=1")
        assert not part.read_bytes().endswith(b"\n")
        second = solver.solve(QUESTION, seed=1)
    with Solver("simulated", recording=tmp_path, replay_only=True, strategy="vote:n=2") as replay:
        assert replay.solve(QUESTION).candidates == first.candidates
        assert replay.solve(QUESTION, seed=1).candidates == second.candidates


def test_a_journal_outlives_a_torn_header_and_a_lack_of_room_to_compress(tmp_path):
    memo = Memo(tmp_path, "memo")
    with full_disk(10), pytest.raises(OSError, match="Cannot write"):
        memo.keep({"lost": 1})
    memo.keep({"kept": 2})
    with full_disk(10):
        memo.close()
    assert Memo(tmp_path, "memo").known == {"kept": 2}
    assert len(contents(tmp_path)) == 1


def test_a_download_that_finds_no_room_says_so_and_is_not_kept(tmp_path, monkeypatch):
    (tmp_path / "test.csv").write_text(f"question,answer\n{QUESTION},7\n")
    monkeypatch.setenv("UARCS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(BENCHMARKS, "gsm8k", {"test": Split((tmp_path / "test.csv").as_uri())})
    with full_disk(10), pytest.raises(uarcs.UarcsError, match="make room"):
        load_problems("gsm8k", "test")
    assert not contents(tmp_path / "cache/benchmarks")


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    file, link = tmp_path / "private", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    replace_files({link: b"new"})
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_evaluation_keeps_the_one_whose_place_it_takes(tmp_path):
    options = {"strategies": ["vote:n=2"], "out": tmp_path}
    first, report = uarcs.evaluate(mixed(0, 4), Reasoner(), **options), tmp_path / "report.html"
    page = report.read_bytes()
    second = uarcs.evaluate(mixed(10, 3), Reasoner(), **options)
    assert second.setup.notes == [f"{tmp_path} held another run, which is kept in {tmp_path}/earlier-1."]
    assert Evaluation.load(tmp_path / "earlier-1") == first
    assert (tmp_path / "earlier-1/report.html").read_bytes() == page != report.read_bytes()
    assert not uarcs.evaluate(mixed(10, 3), Reasoner(), **options).setup.notes
    assert len(Evaluation.load(tmp_path).questions) == 3
    assert not (tmp_path / "earlier-2").exists()


def test_a_fit_keeps_the_profile_whose_place_it_takes(profile, tmp_path):
    shutil.copytree(profile, tmp_path, dirs_exist_ok=True)
    fitted = uarcs.fit(mixed(200, 24), Reasoner(), out=tmp_path, **SHORT)
    assert "earlier-1" in fitted.manifest.notes[0]
    assert Profile.load(tmp_path / "earlier-1").manifest == Profile.load(profile).manifest
    assert Profile.load(tmp_path).identity == fitted.identity
    assert not uarcs.fit(mixed(200, 24), Reasoner(), out=tmp_path, **SHORT).manifest.notes
