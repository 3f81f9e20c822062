"""How well answer extraction and comparison agree with published verdicts."""

import argparse
import gzip
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from math_verify import parse, verify

from uarcs.answers import AnswerFormat, Kind, detect_kind
from uarcs.datasets.problems import read_problems

GPT3_MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
QUESTION_FILES: dict[str, Kind] = {
    "gsm8k/train.jsonl.gz": "math",
    "math/math500_test.jsonl.gz": "math",
    "arc/ARC-Challenge-Test.jsonl.gz": "choice",
    "bbh/logical_deduction_three_objects.json": "choice",
    "humaneval/HumanEval.jsonl.gz": "code",
}


def json_lines(path: Path) -> list[Any]:
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def graded(question: str, kind: Kind, reply: str, key: str) -> bool:
    answer_format = AnswerFormat.for_question(question, kind)
    answer = answer_format.extract(reply)
    return answer is not None and answer_format.equivalent(key, answer)


def gsm8k_agreement(data: Path, keep_answer_line: bool) -> Iterator[bool]:
    for row in json_lines(data / "gsm8k/example_model_solutions_first1000.jsonl.gz"):
        key = row["ground_truth"].rpartition("A: ")[2]
        for model in GPT3_MODELS:
            reply = row[model]["solution"]
            if not keep_answer_line:
                reply = reply.partition("\nA: ")[0]
            yield graded(row["question"], "math", reply, key) == row[model]["is_correct"]


def math_agreement(data: Path) -> Iterator[bool]:
    for row in json_lines(data / "pools/qwen25_math_rm/math_cot_100.jsonl.gz"):
        for reply, verdict in zip(row["response"], row["score"], strict=True):
            yield graded(row["question"], "math", reply, row["answer"]) == verdict


def bbh_agreement(data: Path) -> Iterator[bool]:
    (replies,) = json_lines(data / "answer_checking/bbh_codex_cot_logical_deduction_five_objects.json.gz")
    for row in replies["outputs"]:
        question = row["input"].rpartition("Q: ")[2]
        verdict = row["prediction"].endswith(f"the answer is {row['target']}.")
        yield graded(question, "choice", row["prediction"], row["target"]) == verdict


def math_verify_accepts(key: str, answer: str) -> bool:
    return bool(verify(parse(key if "$" in key else f"${key}$"), parse(f"${answer}$")))


def report(name: str, outcomes: Iterable[bool]) -> None:
    results = list(outcomes)
    print(f"{name:<62}{sum(results):>5} / {len(results):<5}{sum(results) / len(results):>7.1%}", flush=True)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds gsm8k/, pools/ and answer_checking/")
    data = parser.parse_args(words).data
    logging.disable()

    report("Agrees with verdict: GSM8K, GPT-3", gsm8k_agreement(data, keep_answer_line=True))
    report(
        "Agrees with verdict: the same without the answer line", gsm8k_agreement(data, keep_answer_line=False)
    )
    report("Agrees with verdict: MATH, Qwen2.5-Math", math_agreement(data))
    report("Agrees with exact match: BBH, Codex", bbh_agreement(data))

    hard = json.loads((data / "answer_checking/HardVerify-Math.json").read_bytes())
    for label, column in (("right", "fn_output"), ("wrong", "tn_output")):
        for checker, accepts in (
            ("uarcs", AnswerFormat.for_question("", "math").equivalent),
            ("math-verify", math_verify_accepts),
        ):
            accepted = (accepts(str(row["ground_truth"]), str(row[column])) for row in hard)
            report(f"HardVerify-Math: {label} answers accepted by {checker}", accepted)

    for name, kind in QUESTION_FILES.items():
        report(
            f"Detected as {kind}: {name}",
            (detect_kind(p.question) == kind for p in read_problems(data / name)),
        )
    mbpp = json_lines(data / "mbpp/mbpp.jsonl.gz")
    report("Detected as code: mbpp/mbpp.jsonl.gz", (detect_kind(row["text"]) == "code" for row in mbpp))
