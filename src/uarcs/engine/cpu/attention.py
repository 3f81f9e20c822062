"""Attention over a slot table, reading half-precision keys and values where they lie."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from uarcs.engine.attention import Layout
from uarcs.engine.cpu.simd import (
    LANES,
    exp,
    fma,
    kernel,
    larger,
    largest,
    load,
    prefetch,
    splat,
    store,
    total,
)

STRIP = 4 * LANES
"""Channels handled at once. A head's size must be a multiple of this."""
_HALF_MAX = 65504.0
_HALVES_PER_LINE = 32
_SLOTS_AHEAD = 12


def attend(
    query: Tensor, key: Tensor, value: Tensor, cache: Tensor, layout: Layout, scale: float, window: int
) -> Tensor:
    out = np.empty(query.shape, np.float32)
    queries, keys, values = (tensor.contiguous().numpy() for tensor in (query, key, value))
    halves = cache.numpy().view(np.uint16)
    _attend(
        queries, keys, values, halves, layout.slots, layout.row_starts, layout.positions, scale, window, out
    )
    return torch.from_numpy(out)


@kernel(parallel=True)
def _attend(
    query: Any,
    key: Any,
    value: Any,
    cache: Any,
    slots: Any,
    row_starts: Any,
    positions: Any,
    scale: float,
    window: int,
    out: Any,
) -> None:
    group = query.shape[1] // len(cache)
    # Head by head, so that a prefix that many rows share comes from memory once.
    for head in prange(len(cache)):
        weights = np.empty(positions.max() + 1 + LANES, np.float32)
        for row in range(len(query)):
            _remember(key[row, head], value[row, head], cache[head, slots[row_starts[row] + positions[row]]])
        for row in range(len(query)):
            end = row_starts[row] + positions[row] + 1
            visible = slots[max(row_starts[row], end - window) : end]
            for member in range(head * group, (head + 1) * group):
                _score(query[row, member], cache[head], visible, scale, weights)
                _mix(cache[head], visible, weights, _soften(weights, len(visible)), out[row, member])


@kernel()
def _remember(key: Any, value: Any, slot: Any) -> None:
    for at in range(0, len(key), LANES):
        store(slot, at, _within_half_range(load(key, at)))
        store(slot, len(key) + at, _within_half_range(load(value, at)))


@kernel()
def _within_half_range(value: Any) -> Any:
    floor, flip = splat(-_HALF_MAX), splat(-1.0)
    return larger(floor, larger(floor, value) * flip) * flip


@kernel()
def _score(query: Any, cache: Any, visible: Any, scale: float, scores: Any) -> None:
    size = len(query)
    for index in range(len(visible)):
        upcoming = visible[min(index + _SLOTS_AHEAD, len(visible) - 1)] * 2 * size
        key = visible[index] * 2 * size
        even = odd = splat(0.0)
        for at in range(0, size, STRIP):
            prefetch(cache, upcoming + 2 * at)
            prefetch(cache, upcoming + 2 * at + _HALVES_PER_LINE)
            even = fma(load(query, at), load(cache, key + at), even)
            odd = fma(load(query, at + 8), load(cache, key + at + 8), odd)
            even = fma(load(query, at + 16), load(cache, key + at + 16), even)
            odd = fma(load(query, at + 24), load(cache, key + at + 24), odd)
        scores[index] = total(even + odd) * np.float32(scale)


@kernel()
def _soften(scores: Any, count: int) -> Any:
    """Turn scores into unnormalised weights, in place, and return their sum."""
    store(scores, count, splat(-np.inf))
    peak = splat(-np.inf)
    for at in range(0, count, LANES):
        peak = larger(peak, load(scores, at))
    peak, sums = splat(largest(peak)), splat(0.0)
    for at in range(0, count, LANES):
        weights = exp(load(scores, at) - peak)
        store(scores, at, weights)
        sums = sums + weights
    return total(sums)


@kernel()
def _mix(cache: Any, visible: Any, weights: Any, weight_sum: float, out: Any) -> None:
    size = len(out)
    inverse = splat(1 / weight_sum)
    for at in range(0, size, STRIP):
        first = second = third = fourth = splat(0.0)
        for index in range(len(visible)):
            weight, value = splat(weights[index]), (visible[index] * 2 + 1) * size + at
            first = fma(weight, load(cache, value), first)
            second = fma(weight, load(cache, value + 8), second)
            third = fma(weight, load(cache, value + 16), third)
            fourth = fma(weight, load(cache, value + 24), fourth)
        store(out, at, first * inverse)
        store(out, at + 8, second * inverse)
        store(out, at + 16, third * inverse)
        store(out, at + 24, fourth * inverse)
