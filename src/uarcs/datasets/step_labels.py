"""Solutions whose steps someone has marked right or wrong."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError
from uarcs.datasets.records import Record, read_records

_QUESTION_COLUMNS = ("question", "problem", "prompt")
_STEP_COLUMNS = ("steps", "completions")


@dataclass(frozen=True)
class LabelledSolution:
    question: str
    steps: tuple[str, ...]
    labels: tuple[bool, ...]
    """May stop short of the steps, where marking ended at the first wrong one."""


def read_step_labels(path: Path | str) -> list[LabelledSolution]:
    """Rows hold `question`, `steps` and either `labels`, one for each step, or `label`, the index of the
    first wrong step with -1 for none. The column names of TRL and ProcessBench work too."""
    solutions = [_solution(record) for record in read_records(Path(path), _QUESTION_COLUMNS)]
    if not solutions:
        raise UarcsError(f"{path} holds no solutions; add rows with a question, steps and labels.")
    return solutions


def _solution(record: Record) -> LabelledSolution:
    question = next((record.fields[name] for name in _QUESTION_COLUMNS if name in record.fields), None)
    steps = _parsed(next((record.fields[name] for name in _STEP_COLUMNS if name in record.fields), None))
    texts = [question, *steps] if isinstance(steps, list) and steps else [None]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise UarcsError(
            f"{record.place}: give a question and `steps`, a JSON list of texts that are not empty."
        )
    labels, first_wrong = _parsed(record.fields.get("labels")), _parsed(record.fields.get("label"))
    # pandas writes whole numbers with a point, in a column that has a gap.
    if labels is None and type(first_wrong) in (int, float) and first_wrong in range(-1, len(steps)):
        labels = [True] * len(steps) if first_wrong == -1 else [True] * int(first_wrong) + [False]
    elif (
        not isinstance(labels, list)
        or len(labels) != len(steps)
        or any(each not in (0, 1) for each in labels)
    ):
        raise UarcsError(
            f"{record.place}: give `labels`, a list of true or false for each of the {len(steps)} steps."
        )
    # The model reads the steps as one reply, so each must end as a step does.
    ended = [step if step[-1].isspace() else step + "\n" for step in steps]
    return LabelledSolution(str(question).strip(), tuple(ended), tuple(map(bool, labels)))


def _parsed(value: Any) -> Any:
    """A table holds a list as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
