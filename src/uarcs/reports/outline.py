"""Lay a trace out in lines. The chosen solution runs down the margin; a rival is indented where it forks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from uarcs.search.trace import Trace, TraceStep

_DOUBTFUL_NATS = 0.8


class Line(NamedTuple):
    step: TraceStep
    depth: int
    opens_branch: bool

    @property
    def doubtful(self) -> bool:
        return self.step.uncertainty >= _DOUBTFUL_NATS

    @property
    def score(self) -> str:
        return "" if self.step.score is None else f"{self.step.score:.2f}"

    @property
    def outcome(self) -> str:
        step = self.step
        answer = step.answer and f"answer {' '.join(step.answer.split())[:40]}"
        return ", ".join(
            filter(None, ("pruned" * step.pruned, None if step.ending == "finished" else step.ending, answer))
        )


def outline(trace: Trace) -> Iterator[Line]:
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    sizes = [1] * len(trace.steps)
    for index, step in reversed(list(enumerate(trace.steps))):
        children[step.parent].append(index)
        if step.parent is not None:
            sizes[step.parent] += sizes[index]

    def below(parent: int | None, depth: int) -> list[tuple[int, int, bool]]:
        if not children[parent]:
            return []
        main = max(children[parent], key=lambda index: (trace.steps[index].chosen, sizes[index]))
        return [
            (main, depth, False),
            *((rival, depth + 1, True) for rival in children[parent] if rival != main),
        ]

    stack = below(None, 0)
    while stack:
        index, depth, opens_branch = stack.pop()
        yield Line(trace.steps[index], depth, opens_branch)
        stack += below(index, depth)


def summary(trace: Trace) -> str:
    answer = "no answer" if trace.answer is None else f"answer {' '.join(trace.answer.split())[:60]}"
    return f"{trace.strategy} on {trace.model}: {answer}, {trace.generated_tokens:,} tokens ({trace.ending})"
