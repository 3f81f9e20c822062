"""Attention over a slot table, reading half-precision keys and values where they lie."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from uarcs.engine.attention import Layout, Rotation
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
_UNTURNED = (np.empty((0, 0, 0), np.float32),) * 2


def attend(
    heads: Tensor, rotation: Rotation, cache: Tensor, layout: Layout, scale: float, window: int
) -> Tensor:
    cos, sin = (rotation[0].numpy(), rotation[1].numpy()) if rotation else _UNTURNED
    halves = cache.numpy().view(np.uint16)
    return torch.from_numpy(_attend(heads.contiguous().numpy(), cos, sin, halves, *layout, scale, window))


@kernel(parallel=True)
def _attend(
    heads: Any,
    cos: Any,
    sin: Any,
    cache: Any,
    slots: Any,
    row_starts: Any,
    positions: Any,
    scale: float,
    window: int,
) -> Any:
    rows, shared = len(heads), len(cache)
    queries, longest = heads.shape[1] - 2 * shared, 0
    for position in positions:
        longest = max(longest, position + 1)
    for row in prange(rows):
        for head in range(queries + shared if len(cos) else 0):
            _turn(heads[row, head], cos[0, row], sin[0, row])
        for head in range(shared):
            slot = cache[head, slots[row_starts[row] + positions[row]]]
            _remember(heads[row, queries + head], heads[row, queries + shared + head], slot)
    group, out = queries // shared, np.empty((rows, queries, heads.shape[2]), np.float32)
    # Head by head, so that a prefix that many rows share comes from memory once.
    for task in prange(shared * rows * group):
        weights = np.empty(longest + LANES, np.float32)
        head, row = np.intp(task) // (rows * group), np.intp(task) // group % rows
        member, end = head * group + np.intp(task) % group, row_starts[row] + positions[row] + 1
        visible = slots[max(row_starts[row], end - window) : end]
        _score(heads[row, member], cache[head], visible, scale, weights)
        _mix(cache[head], visible, weights, _soften(weights, len(visible)), out[row, member])
    return out


@kernel()
def _turn(head: Any, cos: Any, sin: Any) -> None:
    half = len(head) // 2
    for at in range(0, half, LANES):
        low, high = load(head, at), load(head, half + at)
        store(head, at, low * load(cos, at) - high * load(sin, at))
        store(head, half + at, high * load(cos, at) + low * load(sin, at))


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
