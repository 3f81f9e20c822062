"""Samples that another program drew, read from the forms in which such pools are published."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from uarcs.answers import Kind, detect_kind
from uarcs.core.errors import UarcsError
from uarcs.datasets.problems import QUESTION_COLUMNS, Problem, cell_text, problem_id
from uarcs.datasets.records import Record, column_key, read_records
from uarcs.profiles.confidence import sigmoid

_SAMPLE_COLUMNS = ("samples", "allanswers", "cotanswers", "response")
_KEY_COLUMNS = ("answer", "goldanswer", "correctanswer")


class PooledSample(NamedTuple):
    text: str | None = None
    answer: str | None = None
    tokens: int | None = None
    score: float | None = None
    correct: bool | None = None
    finished: bool = True
    greedy: bool = False


@dataclass(frozen=True)
class ImportedSamples:
    problem: Problem
    samples: list[PooledSample]


def pool_records(path: Path) -> list[Record] | None:
    """The records of a file that holds samples. None if it holds only questions."""
    if not {".json", ".jsonl", ".ndjson", ".parquet"} & {suffix.lower() for suffix in path.suffixes}:
        return None
    records = read_records(path, (*QUESTION_COLUMNS, *_SAMPLE_COLUMNS))
    if len(records) == 1 and "cotanswers" in records[0].fields:
        columns = {name: each for name, each in records[0].fields.items() if isinstance(each, list)}
        rows = enumerate(zip(*columns.values(), strict=False), 1)
        records = [
            Record(dict(zip(columns, row, strict=True)), f"{path}, row {number}") for number, row in rows
        ]
    pooled = records and any(isinstance(records[0].fields.get(name), list) for name in _SAMPLE_COLUMNS)
    return records if pooled else None


def read_pool(
    records: list[Record], questions: Sequence[Problem] | None, kind: Kind | None
) -> list[ImportedSamples]:
    """A pool without keys takes them from `questions`, by `row` or by the question or code stub."""
    by_text = defaultdict(list)
    for each in questions or ():
        by_text[_gist(each.question)].append(each)
    pool = []
    for number, record in enumerate(records):
        try:
            samples = [_checked(sample) for sample in _samples(record.fields)]
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise UarcsError(
                f"{record.place}: cannot read its samples ({error}); give `samples` as a list of objects "
                "with a text or an answer."
            ) from None
        if all(sample.greedy for sample in samples):
            raise UarcsError(f"{record.place} has no samples; remove it.")
        problem = _joined(record, questions, by_text) if questions else _own_problem(number, record)
        if problem.task and problem.task.preamble and (stub := record.fields.get("prompt")):
            # A base model's sample is the rest of the stub.
            samples = [each._replace(answer=each.answer or stub + str(each.text)) for each in samples]
        pool.append(ImportedSamples(replace(problem, kind=kind or problem.kind), samples))
    return _with_probabilities(pool)


def _samples(fields: dict[str, Any]) -> Iterator[PooledSample]:
    if "allanswers" in fields:
        yield from (PooledSample(answer=answer, tokens=tokens) for answer, tokens in fields["allanswers"])
    elif "cotanswers" in fields:
        pairs = zip(fields["cotanswers"], fields["correctness"], strict=True)
        yield from (PooledSample(answer=answer, correct=correct) for answer, correct in pairs)
    elif "response" in fields:
        unknown = [None] * len(fields["response"])
        columns = (fields["response"], fields.get("score") or unknown, fields.get("predscore") or unknown)
        for text, correct, score in zip(*columns, strict=True):
            yield PooledSample(text, score=score[-1] if isinstance(score, list) else score, correct=correct)
    else:
        for given in _listed(fields["samples"]):
            named: dict[str, Any] = (
                {"text": given} if isinstance(given, str) else {column_key(n): v for n, v in given.items()}
            )
            if not named.keys() & {"text", "answer"}:
                raise ValueError("one has neither")
            yield PooledSample(**{n: named[n] for n in PooledSample._fields if named.get(n) is not None})


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("they are not a list")
    return value


def _checked(sample: PooledSample) -> PooledSample:
    text, answer, tokens, score, correct, finished, greedy = sample
    if (tokens is not None and not 0 <= float(tokens) < 2**31) or not isfinite(float(score or 0)):
        raise ValueError("a length or a score is out of range")
    if not {correct, finished, greedy} <= {None, True, False}:
        raise ValueError("correct, finished and greedy are true or false")
    return PooledSample(
        None if text is None else str(text),
        None if answer is None or answer != answer else str(answer).strip(),
        None if tokens is None else max(round(float(tokens)), 1),
        None if score is None else float(score),
        *sample[4:],
    )


def _own_problem(number: int, record: Record) -> Problem:
    fields = record.fields
    question = next((str(fields[name]) for name in QUESTION_COLUMNS if fields.get(name)), None)
    key = next(filter(None, (cell_text(fields.get(name)) for name in _KEY_COLUMNS)), None)
    kind = detect_kind(question) if question else "text"
    if kind == "text" and not (key and key.replace(" ", "").isalpha()):
        kind = "math"
    question = question or f"Question {number + 1}"
    return Problem(problem_id(number, question), question, key, kind)


def _joined(record: Record, questions: Sequence[Problem], by_text: dict[str, list[Problem]]) -> Problem:
    row, fields = record.fields.get("row"), record.fields
    if isinstance(row, int | float) and row in range(len(questions)):
        return questions[int(row)]
    text = next((str(fields[name]) for name in QUESTION_COLUMNS if fields.get(name)), "")
    if alike := by_text.get(_gist(text)):
        return max(
            alike, key=lambda each: len(alike) > 1 and SequenceMatcher(None, text, each.question).ratio()
        )
    raise UarcsError(f"{record.place} matches none of the questions; give it their `row` or their text.")


def _gist(question: str) -> str:
    """A code stub is known by its functions' names, since some pools leave out its examples."""
    return " ".join(re.findall(r"^def (\w+)", question, re.MULTILINE) or question.split())


def _with_probabilities(pool: list[ImportedSamples]) -> list[ImportedSamples]:
    """A reward model's scores are log odds if any lies outside 0 to 1."""
    if all(0 <= (sample.score or 0) <= 1 for each in pool for sample in each.samples):
        return pool
    return [
        replace(
            each,
            samples=[
                s if s.score is None else s._replace(score=float(sigmoid(s.score))) for s in each.samples
            ],
        )
        for each in pool
    ]
