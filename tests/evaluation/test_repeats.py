import json
from dataclasses import replace

from reasoner import Reasoner, mixed
from simulated import Simulated

import uarcs
from uarcs import Problem, Profile
from uarcs.datasets.repeats import overlap_notes
from uarcs.datasets.splits import gsm8k_split
from uarcs.profiles.shipped import FOLDER

GREEDY = {"strategies": ["greedy"]}


def test_questions_that_the_profile_has_seen_are_counted(profile):
    retyped = [replace(each, question=each.question.replace("How many", "HOW  MANY")) for each in mixed(9, 2)]
    evaluation = uarcs.evaluate(mixed(0, 3) + retyped + mixed(500, 4), Reasoner(), profile=profile, **GREEDY)
    assert "fitted on 5 of these 9 questions" in evaluation.setup.notes[0]
    assert not uarcs.evaluate(mixed(500, 4), Reasoner(), profile=profile, **GREEDY).setup.notes


def test_an_older_profile_knows_only_its_whole_set(profile):
    older = Profile.load(profile).manifest.data.model_copy(update={"question_digests": []})
    assert "these very questions" in overlap_notes(mixed(0, 120), older)[0]
    assert not overlap_notes(mixed(0, 119), older)


def test_the_built_in_profile_knows_its_questions(shared_data):
    seen, unseen = (gsm8k_split(shared_data / "gsm8k", name) for name in ("fit", "development"))
    (note,) = overlap_notes(seen[:15] + unseen, Profile.load(FOLDER).manifest.data)
    assert "15 of these 315" in note


def test_repeats_neither_count_nor_narrow_the_interval():
    once = mixed(0, 3)
    retyped = replace(once[1], question=once[1].question.upper())
    repeated = uarcs.evaluate([*once, *[once[0]] * 49, retyped], Simulated(), **GREEDY)
    assert repeated.summary() == uarcs.evaluate(once, Simulated(), **GREEDY).summary()
    assert "50 of the 53 rows repeat" in repeated.setup.notes[0]


def test_a_limit_counts_different_questions():
    evaluation = uarcs.evaluate(mixed(0, 1) * 50 + mixed(1, 5), Simulated(), limit=4, **GREEDY)
    assert len({each.digest for each in evaluation.questions}) == 4


def test_a_key_tells_apart_questions_that_differ_only_in_case_and_a_repeat_with_another_is_named():
    rows = [("Reverse Ab.", "bA"), ("Reverse ab.", "ba"), ("Reverse ab.", "ab")]
    evaluation = uarcs.evaluate([Problem("", *row, "text") for row in rows], Simulated(), **GREEDY)
    assert len(evaluation.questions) == 2
    assert "1 with another key" in evaluation.setup.notes[0]


def test_a_pool_counts_a_repeated_question_once(tmp_path):
    row = json.dumps({"question": "What is 6 * 7?", "answer": "42", "samples": ["42", "41"]})
    (tmp_path / "pool.jsonl").write_text(f"{row}\n" * 5)
    evaluation = uarcs.evaluate(tmp_path / "pool.jsonl")
    assert evaluation.summary()[0]["n"] == 1
    assert "4 of the 5 rows repeat" in evaluation.setup.notes[0]


def test_a_fit_names_its_repeats_and_keeps_the_row_that_has_a_key():
    keyed = mixed(0, 24)
    given = [replace(keyed[0], answer=None), *keyed]
    manifest = uarcs.fit(given, Reasoner(), max_tokens=60, samples=4, trials=0).manifest
    assert manifest.data.keyed_questions == len(manifest.data.question_digests) == 24
    assert "1 of the 25 rows repeat" in manifest.notes[0]
