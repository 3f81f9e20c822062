"""Fit a solution of any length into a model's window."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from uarcs.core.errors import UarcsError
from uarcs.verifiers.reward.formats import Encoded, Format


@dataclass(frozen=True)
class Pass:
    """One run of the model. It reads `shown` steps, and the last `new` of them have no score yet."""

    encoded: Encoded
    shown: int
    new: int
    truncated: bool


def plan_passes(format: Format, question: str, steps: Sequence[str], window: int) -> Iterator[Pass]:
    """Every pass holds the question. What a step is read with never depends on the steps after it."""

    def encode(start: int, stop: int) -> Encoded:
        return format.encode(question, steps[start:stop], start)

    def next_pass(done: int) -> Pass:
        # Earlier steps get half of the room, so that a pass usually has space for many new ones.
        half = (window + len(format.encode(question, [""], done).ids)) // 2
        context = _most(done, lambda count: len(encode(done - count, done + 1).ids) <= half)
        start = done - context
        new = _most(len(steps) - done, lambda count: len(encode(start, done + count).ids) <= window)
        if new == 0:
            return Pass(_shortened(format, question, steps[done], done, window), 1, 1, truncated=True)
        return Pass(encode(start, done + new), context + new, new, truncated=start > 0)

    done = 0
    while done < len(steps):
        planned = next_pass(done)
        done += planned.new
        yield planned


def _shortened(format: Format, question: str, step: str, skipped: int, window: int) -> Encoded:
    """Cuts the longer text first: the question loses its middle, and the step its start."""

    def encode(characters: int) -> Encoded:
        half = (characters + 1) // 2
        ends = question if len(question) <= characters else f"{question[:half]} ... {question[-half:]}"
        return format.encode(ends, [step[-characters:]], skipped)

    characters = _most(max(len(question), len(step)), lambda count: len(encode(count).ids) <= window)
    if characters == 0:
        raise UarcsError(f"The reward model's window of {window} tokens holds no text; use another model.")
    return encode(characters)


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest count from 1 to `limit` that fits, or 0."""
    if limit == 0 or fits(limit):
        return limit
    return bisect_left(range(1, limit), True, key=lambda count: not fits(count))
