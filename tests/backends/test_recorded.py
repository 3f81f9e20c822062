import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from simulated import Simulated
from tiny import save_checkpoint

from uarcs import Solver, UarcsError
from uarcs.backends.recording import Recording
from uarcs.core.span import Span

QUESTION = "How many are 3 and 4?"


def solve(model, folder, replay_only=False, **options):
    with Solver(model, recording=folder, replay_only=replay_only) as solver:
        result = solver.solve(QUESTION, **options)
    return replace(result, usage=replace(result.usage, seconds=0))


@pytest.mark.parametrize("options", [{"strategy": "vote"}, {"strategy": "uarcs:n=2"}, {"budget": 20}])
def test_replay_needs_no_model_and_is_billed_the_same(tmp_path, options):
    first = solve(Simulated(), tmp_path, **options)
    assert first.usage.generated_tokens > 0
    assert solve("simulated", tmp_path, replay_only=True, **options) == first


def test_only_what_is_missing_is_generated(tmp_path):
    model = Simulated()
    solve(model, tmp_path, strategy="uarcs:price=9")
    solve(model, tmp_path, strategy="vote:n=3", max_tokens=9, kind="text")
    result = solve(model, tmp_path, strategy="vote:n=5")
    assert model.generated == result.usage.generated_tokens
    assert result.candidates == Solver(Simulated()).solve(QUESTION, strategy="vote:n=5").candidates


def test_two_searches_at_once_generate_a_sample_once(tmp_path):
    model = Simulated()
    first, second = Solver(model, recording=tmp_path, strategy="vote").solve_many([QUESTION] * 2)
    assert model.generated == first.usage.generated_tokens == second.usage.generated_tokens


def test_a_run_killed_in_mid_line_resumes(tmp_path):
    whole = Solver(Simulated(), recording=tmp_path).solve(QUESTION, strategy="vote")
    (part,) = tmp_path.iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    model = Simulated()
    assert solve(model, tmp_path, strategy="vote").candidates == whole.candidates
    assert len(model.requests) == 1


def test_other_settings_never_replay_old_samples(tmp_path):
    solve(Simulated(), tmp_path, strategy="vote")
    for change in ({"seed": 1}, {"temperature": 0.2}, {"instruction": "Be brief."}):
        with pytest.raises(UarcsError, match="lacks part of this run"):
            solve("simulated", tmp_path, replay_only=True, strategy="vote", **change)


def test_another_model_or_other_weights_are_refused(tmp_path):
    folder = save_checkpoint(tmp_path / "model")
    solve(folder, tmp_path / "samples", budget=4)
    with pytest.raises(UarcsError, match="not simulated"):
        solve(Simulated(), tmp_path / "samples")
    save_checkpoint(folder, seed=1)
    with pytest.raises(UarcsError, match="has changed"):
        solve(folder, tmp_path / "samples", budget=4)


@pytest.mark.parametrize(
    ("old", "new", "message"), [('"version":1', '"version":2', "upgrade"), ('"ids":[', '"ids":', "damaged")]
)
def test_a_later_or_damaged_part_is_named(tmp_path, old, new, message):
    Solver(Simulated(), recording=tmp_path).solve(QUESTION)
    (part,) = tmp_path.iterdir()
    part.write_text(part.read_text().replace(old, new))
    with pytest.raises(UarcsError, match=f"{part.name}.*{message}"):
        solve(Simulated(), tmp_path)


def test_runs_that_diverged_are_not_spliced(tmp_path):
    recording = Recording(tmp_path, "simulated")
    recording.info = Simulated().info
    for prefix, token in [((), 1), ((), 2), ((2,), 3)]:
        recording.add_chunk("stream", prefix, Span((token,), ("x",), (0.0,), (0.0,)))
    assert recording.find("stream", ()).span.ids == (1,)
    assert recording.find("stream", (1,)) is None


def test_a_recording_does_not_hold_the_question(tmp_path):
    Solver(Simulated(), recording=tmp_path).solve(QUESTION)
    assert "How many" not in next(tmp_path.iterdir()).read_text()


def test_hidden_states_are_rebuilt_when_the_cache_is_gone(tmp_path, tiny_backend, monkeypatch):
    monkeypatch.setenv("UARCS_CACHE", str(tmp_path / "cache"))
    pooled = []

    async def keep_states(context):
        (leaf,) = await context.sample(1)
        pooled.append(np.stack([step.states for step in leaf.steps]))

    options = {"strategy": keep_states, "states": True, "max_tokens": 30, "kind": "text"}
    solve(tiny_backend, tmp_path / "samples", **options)
    solve(tiny_backend, tmp_path / "samples", replay_only=True, **options)
    shutil.rmtree(tmp_path / "cache")
    solve(tiny_backend, tmp_path / "samples", **options)
    assert pooled[0].shape[1:] == (2, 3, 128)
    np.testing.assert_array_equal(pooled[1], pooled[0])
    np.testing.assert_allclose(pooled[2], pooled[0], atol=0.05)


def test_a_version_1_recording_replays():
    folder = Path(__file__).parents[1] / "stored" / "recording-1"
    result = solve(
        "simulated", folder, replay_only=True, strategy="vote:n=3", instruction="", temperature=0.7
    )
    assert result.votes == {"9": 2, "7": 1}
    assert result.usage.generated_tokens == 113
