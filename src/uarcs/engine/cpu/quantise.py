"""Rotate rows of floats and round them to eight bits, within limits that keep the product exact.

Weights and activations get the same random Hadamard rotation, which leaves their product unchanged and
spreads outlying channels over the whole row.

AVX2 has no 32-bit sum of byte products, and widening each product halves the speed. So `tile` adds
sixteen products in a 16-bit lane before it widens. Two limits on a row's scale rule out overflow:

- a neighbouring pair of activations sums to at most 128, so that two products with bytes up to 255 fit;
- the sixteen values that meet in a lane have a length of at most 160 for activations and 204 for weights,
  so by Cauchy-Schwarz their sum fits.

Rotated rows are close to Gaussian, for which these limits cost under half a bit.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from uarcs.engine.cpu.simd import (
    LANES,
    WIDE,
    absolute,
    exp,
    fma,
    kernel,
    lane,
    larger,
    largest,
    load,
    nearest,
    splat,
    store,
    swap,
    total,
)

GROUP = 32
"""Columns between widenings: sixteen for each of the two lanes that an output has."""
WEIGHT_OFFSET = 128
"""Added to the weights, because the instruction takes one unsigned operand."""
NO_NORM = -1.0

# Rounding can add 1 to a pair and 2 to a length.
_BYTE_LIMIT = 127.0
_ACTIVATION_LENGTH = 158.0
_WEIGHT_LENGTH = 202.0
_BUTTERFLY_SIGNS = np.array(
    [[-1 if i & step else 1 for i in range(LANES)] for step in (1, 2, 4, 8)], np.float32
)


class Quantised(NamedTuple):
    values: NDArray[np.int8]
    scales: NDArray[np.float32]
    offsets: NDArray[np.int16]
    """Per lane of each group: what cancels `WEIGHT_OFFSET`, modulo 2**16."""
    totals: NDArray[np.int32]
    """The same for a whole row, for processors that sum in 32 bits."""


def quantise(rows: NDArray[np.float32], *, weights: bool = False) -> Quantised:
    return quantise_rows(rows, random_signs(rows.shape[1]), NO_NORM, weights)


@cache
def random_signs(width: int) -> NDArray[np.float32]:
    """Signs that break up any pattern the transform would concentrate, scaled to keep lengths."""
    block = width & -width
    return np.asarray(np.random.RandomState(0).choice([-1, 1], width) / np.sqrt(block), np.float32)


@kernel(parallel=True)
def quantise_rows(rows: Any, signs: Any, epsilon: float, weights: bool) -> Quantised:
    """A row twice as wide as `signs` is a gate and what it gates. With an `epsilon`, a row is first scaled to
    unit root mean square; the norm's own weights belong in `signs`."""
    count, width = len(rows), len(signs)
    values, scales = np.empty((count, width), np.int8), np.empty(count, np.float32)
    offsets, totals = np.empty((count, width // GROUP, 2), np.int16), np.empty(count, np.int32)
    for row in prange(count):
        rotated = _rotate(rows[row] if rows.shape[1] == width else _gate(rows[row]), signs)
        scales[row] = _scale(rotated, weights)
        totals[row] = _round(rotated, scales[row], values[row], offsets[row])
        if epsilon != NO_NORM:
            scales[row] /= np.sqrt(_mean_square(rows[row]) + epsilon)
    return Quantised(values, scales, offsets, totals)


@kernel()
def _mean_square(row: Any) -> Any:
    squares = splat(0.0)
    for at in range(0, len(row), LANES):
        squares = fma(load(row, at), load(row, at), squares)
    return total(squares) / len(row)


@kernel()
def _gate(row: Any) -> Any:
    """SiLU of the first half, written so that no power is positive, times the second half."""
    width, zero = len(row) // 2, splat(0.0)
    out = np.empty(width, np.float32)
    for at in range(0, width, LANES):
        gate = load(row, at)
        decay = exp(zero - absolute(gate))
        silu = larger(gate, zero) - absolute(gate) * decay / (splat(1.0) + decay)
        store(out, at, silu * load(row, width + at))
    return out


@kernel()
def _rotate(row: Any, signs: Any) -> Any:
    """The Walsh-Hadamard transform, in blocks of the largest power of two that divides the width."""
    width = len(row)
    block = width & -width
    out = np.empty(width, np.float32)
    for at in range(0, width, LANES):
        value = load(row, at) * load(signs, at)
        value = fma(value, load(_BUTTERFLY_SIGNS, 0), swap(value, 1))
        value = fma(value, load(_BUTTERFLY_SIGNS, LANES), swap(value, 2))
        value = fma(value, load(_BUTTERFLY_SIGNS, 2 * LANES), swap(value, 4))
        if WIDE:
            value = fma(value, load(_BUTTERFLY_SIGNS, 3 * LANES), swap(value, 8))
        store(out, at, value)
    distance = LANES
    while distance < block:
        for index in range(0, width // 2, LANES):
            at = index + (index & -distance)
            low, high = load(out, at), load(out, at + distance)
            store(out, at, low + high)
            store(out, at + distance, low - high)
        distance *= 2
    return out


@kernel()
def _sum_by_lane(value: Any) -> Any:
    """Columns 0, 1, 4, 5 meet in one 16-bit lane, and 2, 3, 6, 7 in the other, and so on by eights."""
    if WIDE:
        value = value + swap(value, 8)
    value = value + swap(value, 1)
    return value + swap(value, 4)


@kernel()
def _scale(row: Any, weights: bool) -> Any:
    peak = pair = longest = splat(0.0)
    for group in range(0, len(row), GROUP):
        squares = splat(0.0)
        for part in range(GROUP // LANES):
            value = load(row, group + part * LANES)
            peak = larger(peak, absolute(value))
            pair = larger(pair, absolute(value + swap(value, 1)))
            squares = fma(value, value, squares)
        longest = larger(longest, _sum_by_lane(squares))
    by_size = largest(peak if weights else larger(peak, pair)) / _BYTE_LIMIT
    by_length = np.sqrt(largest(longest)) / (_WEIGHT_LENGTH if weights else _ACTIVATION_LENGTH)
    return max(by_size, by_length, 1e-18)


@kernel()
def _round(row: Any, scale: float, values: Any, offsets: Any) -> Any:
    inverse, row_sum = splat(1 / scale), np.int32(0)
    for group in range(len(offsets)):
        sums = splat(0.0)
        for part in range(GROUP // LANES):
            at = group * GROUP + part * LANES
            value = nearest(load(row, at) * inverse)
            store(values, at, value)
            sums = sums + value
        sums = _sum_by_lane(sums)
        offsets[group, 0] = -WEIGHT_OFFSET * np.int32(lane(sums, 0))
        offsets[group, 1] = -WEIGHT_OFFSET * np.int32(lane(sums, 2))
        row_sum += np.int32(lane(sums, 0) + lane(sums, 2))
    return -WEIGHT_OFFSET * row_sum
