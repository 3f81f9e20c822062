import json

import pytest

import uarcs
from uarcs import UarcsError


def pool(tmp_path, *records):
    file = tmp_path / "pool.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def accuracies(*arguments, **options):
    return [round(row["accuracy"], 3) for row in uarcs.evaluate(*arguments, **options).summary()]


def test_a_pool_of_ones_own(tmp_path):
    samples = [
        {"text": "So it is \\boxed{0.5}.", "tokens": 10, "score": 0.2},
        {"Answer": "1/2", "tokens": 20, "score": 0.3},
        {"answer": 3, "tokens": 30, "score": 0.9},
        {"text": "The answer is 3", "tokens": 40, "finished": False},
    ]
    file = pool(tmp_path, {"question": "What is 1 / 2?", "answer": "\\frac{1}{2}", "samples": samples})
    vote, best, one = uarcs.evaluate(file, strategies=["vote:n=4", "best-of-n:n=4", "vote:n=1"]).summary()
    assert (vote["accuracy"], vote["generated_tokens"], best["accuracy"]) == (1, 100, 0)
    assert (one["accuracy"], one["wrong"], one["truncated"], one["generated_tokens"]) == (0.5, 0.25, 0.25, 25)
    assert uarcs.evaluate(file, strategies=["vote"], budgets=[35]).rows[0]["generated_tokens"].max() <= 35


@pytest.mark.parametrize(
    ("record", "options", "message"),
    [
        ({"answer": "1", "samples": [{"answer": "1"}]}, {"strategies": ["uarcs"]}, "needs the model"),
        ({"answer": "1", "samples": [{"answer": "1"}]}, {"strategies": ["greedy"]}, "needs the model"),
        ({"answer": "1", "samples": [{"answer": "1"}]}, {"strategies": ["best-of-n"]}, "needs scores"),
        ({"answer": "1", "samples": [{"tokens": 3}]}, {}, "record 1: cannot read"),
        ({"answer": "1", "samples": [{"answer": "1", "tokens": -3}]}, {}, "out of range"),
        ({"answer": "1", "samples": [{"answer": "1", "correct": "no"}]}, {}, "true or false"),
        ({"answer": "1", "samples": []}, {}, "no samples"),
        ({"samples": ["It is 1."]}, {}, "no answer to grade by"),
        ({"answer": float("nan"), "samples": ["It is 1."]}, {}, "no answer to grade by"),
    ],
)
def test_what_a_pool_cannot_do_is_named(tmp_path, record, options, message):
    with pytest.raises(UarcsError, match=message):
        uarcs.evaluate(pool(tmp_path, record), **options)


def test_the_reward_model_pool_gives_its_published_order(shared_data):
    file = shared_data / "pools/qwen25_math_rm/math_cot_100.jsonl.gz"
    one, vote, best = accuracies(file, strategies=["vote:n=1", "vote:n=8", "best-of-n:n=8"], orders=8)
    assert 0.88 < one < vote < best < 0.98


def test_answer_only_pools(shared_data):
    aime = uarcs.evaluate(shared_data / "pools/boinf/analysis_aime2024_gpt-oss-20b.jsonl", depth=16)
    rows = {row["strategy"]: row for row in aime.summary()}
    assert rows["vote:n=16"]["accuracy"] > rows["vote:n=1"]["accuracy"] + 0.05
    assert 1000 < rows["adaptive-vote:n=16"]["generated_tokens"] < rows["vote:n=16"]["generated_tokens"]
    counted = uarcs.evaluate(
        shared_data / "pools/rasc_gpt35/MathQA_hard.json.gz", strategies=["vote"], limit=20
    )
    assert (counted.setup.unit, counted.summary()[0]["generated_tokens"]) == ("samples", 8)


def test_a_pool_takes_its_keys_from_the_questions(shared_data):
    greedy, one = accuracies(
        shared_data / "gsm8k/test_first1000.jsonl.gz",
        pool=shared_data / "pools/smollm2_gsm8k.jsonl.gz",
        strategies=["greedy", "vote:n=1"],
        orders=8,
    )
    assert 0.3 < one < greedy < 0.5


def test_pooled_programs_are_graded_and_verified_in_the_sandbox(shared_data, sandbox):
    (file,) = (shared_data / "pools/codet").iterdir()
    options = {
        "pool": file,
        "limit": 8,
        "depth": 4,
        "verifier": "tests",
        "strategies": ["vote:n=1", "best-of-n:n=4"],
    }
    one, best = accuracies(shared_data / "humaneval/HumanEval.jsonl.gz", **options)
    assert 0 < one <= best
