"""Cut one step's attention into tasks, so that a prefix which neighbouring rows share is read once.

A task is some adjacent rows and a stretch of positions. Each yields a part of those rows' results.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uarcs.engine.attention import Layout

TASK_FIELDS = 6
_LEAST_SHARED = 32
_LEAST_PIECE = 256
_EVERYTHING = 2**30

Counts = NDArray[np.int64]


class Tasks(NamedTuple):
    table: Counts
    """For each task: first row, count of rows, their start in the slots, first position, end, and part."""
    parts: Counts
    """How many each row has: at most twice `most_pieces`."""


def plan_tasks(layout: Layout, most_rows: int, most_pieces: int) -> Tasks:
    """A long stretch is cut into pieces, to keep the whole device busy when there are few rows."""
    ends = layout.positions + 1
    firsts, shared = _tiles(_common_prefixes(layout).tolist(), most_rows)
    sizes = np.diff(firsts, append=len(ends))
    shared = np.minimum(shared, np.maximum.reduceat(ends, firsts))
    together, taken = _pieces(layout, firsts, sizes, 0 * shared, shared, 0 * shared, most_pieces)
    begins, taken = np.repeat(shared, sizes), np.repeat(taken, sizes)
    rows = np.arange(len(ends))
    alone, own = _pieces(layout, rows, np.ones_like(rows), begins, ends, taken, most_pieces)
    return Tasks(np.concatenate([together, alone]), taken + own)


def _common_prefixes(layout: Layout) -> Counts:
    """What each row shares with the next. Walks that part never meet again, so bisection finds it."""
    slots, starts, positions = layout
    low, high = np.zeros(len(starts) - 1, np.int64), np.minimum(positions[:-1], positions[1:]) + 1
    while (low < high).any():
        middle = (low + high + 1) // 2
        same = slots[starts[:-1] + middle - 1] == slots[starts[1:] + middle - 1]
        low, high = np.where(same, middle, low), np.where(same, high, np.maximum(middle - 1, low))
    return np.where(starts[:-1] == starts[1:], _EVERYTHING, low)


def _tiles(commons: list[int], most_rows: int) -> tuple[Counts, Counts]:
    """Each tile's first row, and what its rows share. A row joins unless either would lose half of that."""
    firsts, shared = [0], [_EVERYTHING]
    for row, (common, with_next) in enumerate(pairwise([*commons, 0]), 1):
        size = row - firsts[-1]
        if size < most_rows and 2 * common >= max(2 * _LEAST_SHARED, with_next, shared[-1] * (size > 1)):
            shared[-1] = min(shared[-1], common)
        else:
            firsts.append(row)
            shared.append(_EVERYTHING)
    return np.array(firsts), np.array(shared)


def _pieces(
    layout: Layout, firsts: Counts, sizes: Counts, begins: Counts, ends: Counts, taken: Counts, most: int
) -> tuple[Counts, Counts]:
    """The tasks of some stretches, and how many each became."""
    lengths = ends - begins
    counts = np.clip(lengths // _LEAST_PIECE, 1, most) * (lengths > 0)
    of = np.repeat(np.arange(len(counts)), counts)
    piece = np.arange(len(of)) - (counts.cumsum() - counts)[of]
    edges = (begins[of] + lengths[of] * (piece + side) // counts[of] for side in (0, 1))
    columns = (firsts[of], sizes[of], layout.row_starts[firsts[of]], *edges, taken[of] + piece)
    return np.stack(columns, 1), counts
