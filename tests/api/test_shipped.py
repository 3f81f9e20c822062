import random
from dataclasses import replace
from pathlib import Path

import pytest
from simulated import Simulated

from uarcs import Profile, Solver, UarcsError
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.datasets.problems import read_problems
from uarcs.datasets.splits import gsm8k_split
from uarcs.profiles.shipped import FOLDER

RECORDING = Path(__file__).parents[2] / "benchmarks" / "recordings" / "smollm2-1.7b"


def test_it_is_small_and_fitted_on_enough():
    manifest = Profile.load(FOLDER).manifest
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 5e6
    assert (manifest.scope.model, manifest.scope.kinds) == (DEFAULT_MODEL, ["choice", "math"])
    assert manifest.data.keyed_questions >= 600


@pytest.mark.parametrize(
    ("options", "used"),
    [
        ({}, True),
        ({"verifier": "ensemble"}, True),
        ({"profile": "none"}, False),
        ({"verifier": lambda question, text: 0.5}, False),
        ({"model": "HuggingFaceTB/SmolLM2-135M-Instruct"}, False),
        ({"base_url": "http://127.0.0.1:1/v1"}, False),
    ],
)
def test_it_is_the_default_for_its_own_model_alone(options, used):
    assert bool(Solver(**options).profile) == used


def test_it_steps_aside_for_other_weights_of_that_name(monkeypatch):
    model = Simulated()
    model.info = replace(model.info, name=DEFAULT_MODEL)
    monkeypatch.setattr("uarcs.api.models.load_local", lambda *_: model)
    assert Solver().solve("How many are 3 and 4?").confidence is None
    with pytest.raises(UarcsError, match="other weights"):
        Solver(verifier="ensemble").solve("How many are 3 and 4?")


def test_the_recording_replays_its_confidence_with_no_model(shared_data):
    questions = [each.question for each in gsm8k_split(shared_data / "gsm8k", "development")[:20]]
    with Solver(recording=RECORDING, replay_only=True) as solver:
        results = solver.solve_many(questions, strategy="auto:n=4", force_answer=False)
    given = [result.confidence for result in results if result.confidence is not None]
    assert len(given) > 15
    assert min(given) < 0.3 < 0.7 < max(given)


@pytest.mark.parametrize(
    ("file", "familiar"),
    [("bbh/logical_deduction_three_objects.json", False), ("arc/ARC-Challenge-Test.jsonl.gz", True)],
)
def test_it_tells_logic_puzzles_from_the_multiple_choice_that_it_was_fitted_on(shared_data, file, familiar):
    problems = read_problems(shared_data / file)
    random.Random(0).shuffle(problems)
    with Solver(recording=RECORDING, replay_only=True, force_answer=False, strategy="auto:n=4") as solver:
        results = solver.solve_many(each.question for each in problems[:40])
    assert sum((result.confidence is not None) == familiar for result in results) >= 32
