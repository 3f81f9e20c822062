"""Each question's search trees, packed so that a page with thousands of them stays small."""

import base64
import json
import zlib
from typing import NamedTuple

from uarcs.datasets.problems import Problem
from uarcs.reports.outline import outline, summary
from uarcs.search.trace import Trace

_TITLE_CHARS = 140


class Listing(NamedTuple):
    title: str
    marks: str
    """For each arm, the first letter of right, wrong, truncated or failed, in the recorded order."""
    packed: str


def listing_of(problem: Problem, traces: list[Trace | None], marks: str) -> Listing:
    texts: dict[str, int] = {}
    trees = [
        trace
        and [
            summary(trace),
            [
                [
                    texts.setdefault(line.step.text.strip(), len(texts)),
                    line.depth,
                    line.opens_branch + 2 * line.step.chosen + 4 * line.doubtful,
                    f"{line.step.uncertainty:.2f}" if line.step.uncertainty else "",
                    line.score,
                    line.step.action or "",
                    line.outcome,
                ]
                for line in outline(trace)
            ],
        ]
        for trace in traces
    ]
    whole = {
        "question": problem.question,
        "key": problem.answer,
        "texts": list(texts),
        "trees": trees,
    }
    packed = zlib.compress(json.dumps(whole, separators=(",", ":")).encode())
    return Listing(
        " ".join(problem.question.split())[:_TITLE_CHARS],
        marks,
        base64.b64encode(packed).decode(),
    )
