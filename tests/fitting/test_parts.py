import json
import random
from functools import partial

import numpy as np
import pytest
import sklearn.metrics

from uarcs import UarcsError
from uarcs.core.node import Fork, Node, split_into_steps
from uarcs.core.span import Span
from uarcs.datasets.step_labels import read_step_labels
from uarcs.fitting.boundaries import train_boundaries
from uarcs.fitting.labels import step_labels
from uarcs.profiles.boundaries import learned_cut
from uarcs.reports.scoring import auroc, calibration
from uarcs.samples.rollouts import Rollouts


def span(*pieces):
    return Span((1,) * len(pieces), pieces, (0.0,) * len(pieces), (0.0,) * len(pieces))


@pytest.mark.parametrize(("keyed", "expected"), [(True, [2 / 3, 1, 0, 0]), (False, [1, 1, 0, 0])])
def test_step_labels_follow_the_continuations(keyed, expected):
    start = Node(Node(), (Fork(0, 0, 0.7),))
    shared, lone = start.child(span("a")), start.child(span("b"))
    good, also_good, bad, lost = (
        parent.child(span("c"), "finished") for parent in (shared, shared, shared, lone)
    )
    labels = step_labels(Rollouts(None, keyed, right={good: True, also_good: True, bad: False, lost: False}))
    assert [labels[step] for step in (shared, good, bad, lone)] == pytest.approx(expected)


def test_learned_boundaries_cut_unmarked_text_but_never_a_formula():
    rng = random.Random(0)

    def steps(count):
        things = ["red apples", "old coins", "small boxes"]
        return [
            f"{rng.choice(['Next', 'Then'])} we count all of the {rng.choice(things)} in $a + b$ once more.\n"
            for _ in range(count)
        ]

    weights = train_boundaries([steps(5) for _ in range(30)])
    text = " ".join(step.lower().rstrip(".\n") for step in steps(30))
    *cut, _ = split_into_steps(span(*text), partial(learned_cut, weights))
    assert len(cut) > 3
    assert all(step.text.endswith("once more") for step in cut)
    assert learned_cut(weights, "Marked text stays. As it was.") == 18


def test_auroc_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(0, 9, 200), rng.integers(0, 2, 200)
    assert auroc(scores, labels) == pytest.approx(sklearn.metrics.roc_auc_score(labels, scores))


def test_calibration_error_tells_an_honest_predictor_from_a_bold_one():
    rng = np.random.default_rng(0)
    truth = rng.random(2000)
    outcomes = rng.random(2000) < truth
    honest = calibration(truth, outcomes)
    assert honest.error == pytest.approx(honest.perfect_error, abs=0.01)
    assert calibration(truth > 0.5, outcomes).error == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("own.jsonl", json.dumps({"question": "Q?", "steps": ["a", "b"], "labels": [1, 0]})),
        ("trl.json", json.dumps([{"prompt": "Q?", "completions": ["a", "b"], "labels": [True, False]}])),
        ("first_wrong.json", json.dumps([{"problem": "Q?", "steps": ["a", "b"], "label": 1}])),
        ("sheet.csv", '\ufeffQuestion;Steps;Labels\r\n\r\nQ?;"[""a"", ""b""]";[true, false]\r\n'),
        ("pandas.jsonl", '{"question": "Q?", "steps": ["a", "b"], "label": 1.0}'),
    ],
)
def test_step_labels_are_read_in_each_form(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    (solution,) = read_step_labels(tmp_path / name)
    assert (solution.question, solution.steps, solution.labels) == ("Q?", ("a\n", "b\n"), (True, False))


def test_step_labels_of_the_wrong_length_name_the_row(tmp_path):
    (tmp_path / "steps.jsonl").write_text(json.dumps({"question": "Q?", "steps": ["a", "b"], "labels": [1]}))
    with pytest.raises(UarcsError, match=r"steps\.jsonl.*each of the 2 steps"):
        read_step_labels(tmp_path / "steps.jsonl")
