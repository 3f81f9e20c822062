import json
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest
from reasoner import Reasoner, mixed, problems
from simulated import Simulated

import uarcs
from uarcs import Profile, Solver, UarcsError
from uarcs.datasets.grading import is_correct
from uarcs.reports.scoring import auroc, calibration

SHORT = {"max_tokens": 60, "samples": 6}
NEW = problems(1000, 150)


def solve_new(profile, count=150, **options):
    results = Solver(Reasoner(), profile=profile).solve_many(
        [each.question for each in NEW[:count]], **options
    )
    return results, [
        is_correct(problem, result.answer) for problem, result in zip(NEW, results, strict=False)
    ]


def test_the_card_shows_what_ranks_and_what_does_not(profile):
    card = Profile.load(profile).manifest.card
    assert card["solutions"]["ensemble"]["within"]["mean"] > 0.85
    assert card["solutions"]["entropy"]["within"]["mean"] == 0.5
    assert card["votes"]["gain"]["interval"][0] > 0
    assert card["actions"]["branch"]["mean"] > 0
    assert card["calibration"]["confidence"]["brier"] < card["calibration"]["vote_share"]["brier"]


def test_held_out_figures_do_not_flatter_a_verifier_that_knows_nothing():
    card = uarcs.fit(mixed(0, 60), Reasoner((0.15,), noise=1000), **SHORT).manifest.card
    low, high = card["solutions"]["ensemble"]["within"]["interval"]
    assert low < 0.5 < high


@pytest.mark.parametrize("strategy", ["vote:n=3", "auto", "greedy", "uarcs"])
def test_confidence_is_calibrated_on_new_questions(profile, strategy):
    results, right = solve_new(profile, 80, strategy=strategy)
    said, seen = zip(
        *((r.confidence, ok) for r, ok in zip(results, right, strict=True) if r.confidence), strict=True
    )
    assert len(said) > 70
    measured = calibration(said, seen)
    assert measured.error < measured.perfect_error + 0.06


def test_branching_on_the_verifier_beats_one_sample(profile):
    assert (
        fmean(solve_new(profile, strategy="uarcs")[1])
        > fmean(solve_new(profile, strategy="vote:n=1")[1]) + 0.1
    )


@pytest.mark.parametrize(
    ("mean_budget", "strategy"), [(42, "auto"), (60, "uarcs:signal=proposal"), (150, "uarcs")]
)
def test_a_mean_budget_is_met_within_a_tenth_on_new_questions(profile, mean_budget, strategy):
    results, _ = solve_new(profile, 90, mean_budget=mean_budget, strategy=strategy)
    assert fmean(result.usage.generated_tokens for result in results) == pytest.approx(mean_budget, rel=0.1)


@pytest.mark.parametrize(
    ("question", "options", "reason"),
    [
        ("How many stars are 3 and 1?", {}, "unlike those"),
        ("How many apples are 3 and 1?", {"temperature": 1.2}, "another temperature"),
        ("How many apples are 3 and 1?", {"kind": "text"}, "not fitted on text"),
        ("How many apples are 3 and 1?", {"budget": 20}, "finished and scored"),
        (
            [
                {"role": "system", "content": "Hi"},
                {"role": "user", "content": "How many apples are 3 and 1?"},
            ],
            {},
            "conversations",
        ),
    ],
)
def test_outside_its_scope_a_profile_gives_no_confidence_and_says_why(profile, question, options, reason):
    result = uarcs.solve(question, Reasoner(), profile=profile, **options)
    assert result.confidence is None
    assert reason in result.notes[-1]


def test_a_profile_for_another_model_is_refused_by_name(profile):
    other = Reasoner()
    other.info = replace(other.info, name="other", revision="r2")
    with pytest.raises(UarcsError, match="fitted for simulated, not other"):
        Solver(other, profile=profile).load()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("profile.json", lambda data: data.replace(b'"version":4', b'"version":5'), "upgrade"),
        ("profile.json", lambda data: data[:99], "damaged"),
        ("weights.safetensors", lambda data: data[:-4], "does not belong"),
    ],
)
def test_a_later_or_damaged_profile_is_named(profile, tmp_path, file, change, message):
    shutil.copytree(profile, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(change((tmp_path / file).read_bytes()))
    with pytest.raises(UarcsError, match=message):
        Profile.load(tmp_path)


def test_a_fit_keeps_its_budget_and_resumes_to_the_same_profile(tmp_path):
    def die_midway(progress):
        if progress.tokens > 3000:
            raise RuntimeError("killed")

    model, options = Reasoner(), SHORT | {"budget": 9000}
    with pytest.raises(RuntimeError, match="killed"):
        uarcs.fit(mixed(0, 99), model, out=tmp_path, watch=die_midway, **options)
    resumed = uarcs.fit(mixed(0, 99), model, out=tmp_path, **options)
    assert model.generated <= resumed.manifest.data.generated_tokens <= 9000
    assert resumed.manifest == uarcs.fit(mixed(0, 99), Reasoner(), **options).manifest


def test_with_no_key_the_verifier_ranks_but_claims_no_confidence():
    profile = uarcs.fit([replace(each, answer=None) for each in mixed(0, 60)], Reasoner(), **SHORT)
    results, right = solve_new(profile, strategy="vote:n=1")
    assert auroc([result.candidates[0].score for result in results], right) > 0.8
    assert results[0].confidence is None
    assert "without an answer key" in results[0].notes[-1]


def test_a_grader_stands_in_for_a_key():
    keyless = [replace(each, answer=None) for each in mixed(0, 30)]
    profile = uarcs.fit(keyless, Reasoner(), grader=lambda problem, text: "wrongly" not in text, **SHORT)
    assert profile.manifest.data.keyed_questions == 30
    assert "auto" in profile.manifest.confidence


def test_the_users_step_labels_train_the_step_heads(tmp_path):
    rows = [
        {
            "question": each.question,
            "steps": ["Then we add rightly", "Then we add wrongly"],
            "labels": [False, True],
        }
        for each in mixed(0, 40)
    ]
    (tmp_path / "steps.json").write_text(json.dumps(rows))
    profile = uarcs.fit(mixed(0, 40), Reasoner(noise=0.1), step_labels=tmp_path / "steps.json", **SHORT)
    values = []

    async def read(context):
        values.extend(
            await context.score(await context.adopt(["Then we add rightly\n", "Then we add wrongly\n"]))
        )

    uarcs.solve(NEW[0].question, Reasoner(noise=0.1), profile=profile, strategy=read)
    assert profile.manifest.data.labelled_steps == 80
    assert values[0] < 0.2 < 0.8 < values[1]


def test_the_real_text_encoder_serves_a_backend_without_states_and_is_billed():
    pytest.importorskip("onnxruntime")
    model = Reasoner()
    model.info = Simulated().info
    profile = uarcs.fit(mixed(0, 24), model, budget=7000, **SHORT)
    assert profile.manifest.encoder == "text"
    assert profile.manifest.card["solutions"]["ensemble"]["within"]["mean"] > 0.8
    usage = uarcs.solve(NEW[0].question, model, profile=profile).usage
    assert usage.flops > 2 * 10**7 * usage.verifier_tokens > 0


@pytest.mark.parametrize(
    ("questions", "model", "options", "message"),
    [
        (problems(0, 10) * 3, Reasoner(), {}, "needs 20 different questions and got 10"),
        (problems(0, 30), Reasoner(), {"budget": 2000}, "raise --budget"),
        (problems(0, 20), Reasoner((0,)), {}, "always got 20 right.*harder"),
        (problems(0, 20), Reasoner((1,)), {}, "20 wrong.*easier"),
        (problems(0, 20), Simulated(), {"encoder": "states"}, "--encoder text"),
    ],
)
def test_a_fit_that_cannot_work_says_what_is_needed(questions, model, options, message):
    with pytest.raises(UarcsError, match=message):
        uarcs.fit(questions, model, **SHORT, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean_budget": 99}, "needs a --profile"),
        ({"mean_budget": 99, "strategy": "vote"}, "use one"),
        ({"strategy": "uarcs:signal=proposal"}, "needs a --profile"),
    ],
)
def test_what_needs_a_profile_is_refused_without_one(options, message):
    with pytest.raises(UarcsError, match=message):
        Solver(Reasoner(), **options)


def test_a_version_1_profile_gives_the_confidence_it_always_did():
    stored = Path(__file__).parents[1] / "stored" / "profile-1"
    result = uarcs.solve(NEW[1].question, Reasoner(), profile=stored, strategy="vote:n=2")
    assert result.confidence == pytest.approx(0.0017, abs=1e-4)


@pytest.mark.parametrize(("version", "confidence"), [(2, 0.9506), (3, 0.9256), (4, 1.0000)])
def test_a_stored_profile_opens_with_its_recorded_scores(tmp_path, version, confidence):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored" / f"profile-{version}", tmp_path / "stored")
    with Solver("simulated", profile=stored, recording=stored / "recording", replay_only=True) as solver:
        assert solver.solve(NEW[1].question).confidence == pytest.approx(confidence, abs=1e-4)


def test_the_command_takes_a_grader(run, simulate, tmp_path):
    simulate(Reasoner())
    (tmp_path / "grade.py").write_text("def grade(problem, text): return 'wrongly' not in text")
    (tmp_path / "asked.csv").write_text("\n".join(["question", *(each.question for each in mixed(0, 30))]))
    options = ["--model", "simulated", "--out", tmp_path, "--samples", 4, "--max-tokens", 60, "--json"]
    _, out, _ = run("fit", tmp_path / "asked.csv", "--grader", f"python:{tmp_path}/grade.py:grade", *options)
    assert json.loads(out)["data"]["keyed_questions"] == 30
