"""Problems from public benchmarks in their upstream formats, or from a user's own file."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from uarcs.answers import Kind, detect_kind, numerals
from uarcs.answers.markup import find_boxes
from uarcs.answers.math_answers import normalise
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.datasets.programs import Task, coding_task
from uarcs.datasets.records import Record, column_key, read_records

# The first name of each is taken whenever it is present.
QUESTION_COLUMNS = ("question", "questions", "questiontext", "problem", "input", "prompt", "query")
_ANSWER_COLUMNS = (
    *("answer", "answers", "answerkey", "finalanswer", "correctanswer", "expectedanswer"),
    *("target", "expected", "gold", "groundtruth", "label", "output"),
)
_GSM8K_ANSWER = re.compile(r"^#### (.+)\Z", re.MULTILINE)
_COMMA_NUMBER = re.compile(r"-?\d+,\d+|-?\d{1,3}(?:\.\d{3})+,\d+")
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
_SPACED_NUMBER = re.compile(r"-?[1-9]\d{0,2}(?:[ \u00a0\u202f'\u2019]\d{3})+(?:[.,]\d+)?")


@dataclass(frozen=True)
class Problem:
    """A question and its answer key. A `kind` of None is left to detection."""

    id: str
    question: str
    answer: str | None
    kind: Kind | None
    task: Task | None = None
    """These tests grade a program. Search never sees them."""


def read_problems(
    path: Path | str, question_column: str | None = None, answer_column: str | None = None
) -> list[Problem]:
    """The problems in a JSON, JSON Lines, CSV, TSV or Parquet file, gzipped or not, in file order.

    An id is the problem's position, from 0, and a hash of its question: `12-9f86d081`.
    """
    path = Path(path)
    question_names = (column_key(question_column),) if question_column else QUESTION_COLUMNS
    answer_names = (column_key(answer_column),) if answer_column else _ANSWER_COLUMNS
    records = read_records(path, question_names)
    if not records:
        raise UarcsError(f"{path} holds no problems; add a row with a question and its answer.")
    if answer_column and not any(answer_names[0] in record.fields for record in records):
        raise UarcsError(
            f"{path} has no column {answer_column!r}; name one of {', '.join(records[0].fields)}."
        )
    return [_problem(row, record, question_names, answer_names) for row, record in enumerate(records)]


def _problem(
    row: int, record: Record, question_names: tuple[str, ...], answer_names: tuple[str, ...]
) -> Problem:
    if task := coding_task(record.fields):
        return Problem(problem_id(row, task.question), task.question, task.solution, "code", task)
    asked = _field(record, question_names, "question")
    answer = _answer_text(record, _field(record, answer_names, "answer"))
    fields = dict(record.fields)
    if isinstance(choices := fields.get("choices"), dict) and choices.keys() == {"label", "text"}:
        # ARC as its publisher keeps it in Parquet.
        rows = zip(fields.pop("choices")["label"], choices["text"], strict=False)
        asked = {"stem": asked, "choices": [{"label": label, "text": text} for label, text in rows]}
    if isinstance(asked, dict) and "stem" in asked:
        question, answer = _arc_question(record, asked, answer)
    else:
        question = cell_text(asked) or ""
    if not question:
        columns = ", ".join(record.fields)
        raise UarcsError(
            f"{record.place} has no question (columns: {columns}); add it, or name it with --question-column."
        )
    if listed := fields.get("choices") or fields.get("options"):
        question = _with_listed_options(record, question, listed, answer)
    answer, kind = _answer_and_kind(record, question, answer)
    return Problem(problem_id(row, question), question, answer, kind)


def problems_digest(problems: Iterable[Problem]) -> str:
    ordered = sorted(problems, key=lambda problem: digest(problem.question))
    return digest([(problem.question, problem.answer) for problem in ordered])


def problem_id(row: int, question: str) -> str:
    return f"{row}-{hashlib.sha256(question.encode(errors='replace')).hexdigest()[:8]}"


def _field(record: Record, names: tuple[str, ...], role: str) -> Any:
    present = [name for name in names if name in record.fields]
    if len(present) > 1 and present[0] != names[0]:
        raise UarcsError(
            f"{record.place}: {' or '.join(present)} could be the {role}; name one with --{role}-column."
        )
    return record.fields[present[0]] if present else None


def cell_text(value: Any) -> str | None:
    if value is None or value != value:  # pandas writes a missing value as NaN
        return None
    plain = isinstance(value, str | Decimal | date)
    return (str(value).strip() if plain else json.dumps(value, ensure_ascii=False, default=str)) or None


def _answer_text(record: Record, value: Any) -> str | None:
    """An answer as text, with the number formats of other locales' spreadsheets undone."""
    answer = cell_text(value)
    if answer is None or record.separator is None:
        return answer
    if _SPACED_NUMBER.fullmatch(answer):
        return re.sub(r"[^-\d.,]", "", answer).replace(",", ".")
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    decimal_comma = record.separator == ";"
    if _GROUPED_NUMBER.fullmatch(answer):
        if not decimal_comma:
            return answer
        whole, decimal = re.sub("[,.]", "", answer), answer.replace(",", ".")
        raise UarcsError(f"{record.place}: the answer {answer} is ambiguous; write {whole} or {decimal}0.")
    if not _COMMA_NUMBER.fullmatch(answer):
        return answer
    decimal = answer.replace(".", "").replace(",", ".")
    if decimal_comma or "." in answer:
        return decimal
    listed = answer.replace(",", ", ")
    raise UarcsError(
        f"{record.place}: the answer {answer} is ambiguous; write {decimal}, or {listed} for a list."
    )


def _arc_question(record: Record, asked: dict[str, Any], answer: str | None) -> tuple[str, str | None]:
    try:
        labels = [str(choice["label"]) for choice in asked["choices"]]
        question = _with_options(asked["stem"], [choice["text"] for choice in asked["choices"]])
        return question, answer and ascii_uppercase[labels.index(answer)]
    except KeyError, TypeError, ValueError, IndexError:
        raise UarcsError(
            f"{record.place}: give each choice a label and a text, and one of the labels as the answer."
        ) from None


def _with_listed_options(record: Record, question: str, listed: Any, answer: str | None) -> str:
    if not isinstance(listed, list) or any(isinstance(option, dict) for option in listed):
        raise UarcsError(
            f"{record.place}: give the options as a JSON list of texts, or put them in the question."
        )
    options = [cell_text(option) or "" for option in listed]
    # A position could count from 0 or from 1, and be an option's text as well.
    if answer and answer.isdigit() and (answer not in options or int(answer) <= len(options)):
        raise UarcsError(f"{record.place}: the answer {answer} is ambiguous; give the option's letter.")
    return _with_options(question, options)


def _with_options(stem: str, options: list[str]) -> str:
    lines = [f"{label}. {option}" for label, option in zip(ascii_uppercase, options, strict=False)]
    return "\n".join([stem.strip(), *lines])


def _answer_and_kind(record: Record, question: str, answer: str | None) -> tuple[str | None, Kind | None]:
    if answer and (final := _GSM8K_ANSWER.search(answer)):
        return normalise(final[1]), "math"
    solution = cell_text(record.fields.get("solution"))
    if solution and (boxes := find_boxes(solution)):
        return answer or boxes[-1].content, "math"
    if solution and "problem" in record.fields and "level" in record.fields:
        return answer, "math"
    answer = answer or solution
    kind = detect_kind(question)
    if kind == "choice":
        return answer and re.sub(r"\A\(([A-Z])\)\Z", r"\1", answer), kind
    if kind == "text" and answer and numerals.NUMBER.fullmatch(answer):
        return answer, "math"
    return answer, None
