"""Attention over a slot table, reading half-precision keys and values where they lie."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from uarcs.engine.attention import Layout, Rotation
from uarcs.engine.cpu.simd import LANES, kernel, larger, load, splat, store
from uarcs.engine.cpu.softmax import mix, mix_four, score, score_four, soften

_HALF_MAX = 65504.0
_BUNDLE = 4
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
    group, out = queries // shared, np.zeros((rows, queries, heads.shape[2]), np.float32)
    bundles = -(-rows * group // _BUNDLE)
    # Head by head, so that a prefix that many rows share comes from memory once.
    for task in prange(shared * bundles):
        weights = np.empty((_BUNDLE, longest + LANES), np.float32)
        head, first = np.intp(task) // bundles, np.intp(task) % bundles * _BUNDLE
        _attend_bundle(
            heads,
            cache[head],
            (slots, row_starts, positions),
            head,
            group,
            first,
            scale,
            window,
            weights,
            out,
        )
    return out


@kernel()
def _attend_bundle(
    heads: Any,
    cache: Any,
    layout: Any,
    head: int,
    group: int,
    first: int,
    scale: float,
    window: int,
    weights: Any,
    out: Any,
) -> None:
    """Up to four queries of one key head, counted by row and then by member. They read together the stretch
    that all of them see. Each still sums in one order, so its result does not depend on the others."""
    slots, row_starts, positions = layout
    count = min(_BUNDLE, len(heads) * group - first)
    table, begin, end = (
        slots[row_starts[first // group] :],
        0,
        positions[first // group] + 1 if count > 2 else 0,
    )
    for row in range(first // group, (first + count - 1) // group + 1):
        begin = max(begin, positions[row] + 1 - window)
        end = _common_length(table, slots[row_starts[row] :], min(end, positions[row] + 1))
    places = (
        _place(group, head, first),
        _place(group, head, first + min(1, count - 1)),
        _place(group, head, first + min(2, count - 1)),
        _place(group, head, first + count - 1),
    )
    together = table[begin:end]
    score_four(heads, places, cache, together, scale, weights, begin)
    for number in range(count):
        row, member = places[number]
        own, lowest, start, stop = _stretches(layout, row, window, begin, end)
        query, scores = heads[row, member], weights[number]
        score(query, cache, own[lowest:start], scale, scores[lowest:])
        score(query, cache, own[stop:], scale, scores[stop:])
        soften(scores[lowest:], len(own) - lowest)
        mix(cache, own[lowest:start], scores[lowest:], out[row, member])
    if count < _BUNDLE:
        weights[-1, begin:end] = weights[count - 1, begin:end]
    mix_four(cache, together, weights, begin, out, places)
    for number in range(count):
        row, member = places[number]
        own, _, _, stop = _stretches(layout, row, window, begin, end)
        mix(cache, own[stop:], weights[number, stop:], out[row, member])


@kernel()
def _place(group: int, head: int, number: int) -> Any:
    return number // group, head * group + number % group


@kernel()
def _stretches(layout: Any, row: int, window: int, begin: int, end: int) -> Any:
    """A row's slots, the first that it sees, and the start and stop of those that its bundle shares."""
    slots, row_starts, positions = layout
    lowest = max(positions[row] + 1 - window, 0)
    start, stop = (begin, end) if begin < end else (lowest, lowest)
    return slots[row_starts[row] : row_starts[row] + positions[row] + 1], lowest, start, stop


@kernel()
def _common_length(one: Any, other: Any, most: int) -> int:
    """Two walks through the page tree never meet again once they part."""
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (middle, most) if one[middle - 1] == other[middle - 1] else (least, middle - 1)
    return least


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
