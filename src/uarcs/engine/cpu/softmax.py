"""Attention's inner loops, for one query or for four that read the same slots. Both sum in the same order."""

from typing import Any

import numpy as np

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

STRIP = 32
"""Channels handled at once. A head's size must be a multiple of this."""
_HALVES_PER_LINE = 32
_SLOTS_AHEAD = 12
_BLOCK = 64


@kernel()
def score(query: Any, cache: Any, visible: Any, scale: float, scores: Any) -> None:
    size = len(query)
    for index in range(len(visible)):
        key, sums = _fetch(cache, visible, index, size), splat(0.0)
        for at in range(0, size, STRIP):
            for part in range(0, STRIP, LANES):
                sums = fma(load(query, at + part), load(cache, key + at + part), sums)
        scores[index] = total(sums) * np.float32(scale)


@kernel()
def score_four(
    heads: Any, places: Any, cache: Any, visible: Any, scale: float, scores: Any, first: int
) -> None:
    size, factor = heads.shape[2], np.float32(scale)
    queries = (heads[places[0]], heads[places[1]], heads[places[2]], heads[places[3]])
    for index in range(len(visible)):
        key = _fetch(cache, visible, index, size)
        a = b = c = d = splat(0.0)
        for at in range(0, size, STRIP):
            for part in range(0, STRIP, LANES):
                keys = load(cache, key + at + part)
                a, b = fma(load(queries[0], at + part), keys, a), fma(load(queries[1], at + part), keys, b)
                c, d = fma(load(queries[2], at + part), keys, c), fma(load(queries[3], at + part), keys, d)
        place = np.uintp(first + index)
        scores[0, place], scores[1, place] = total(a) * factor, total(b) * factor
        scores[2, place], scores[3, place] = total(c) * factor, total(d) * factor


@kernel()
def _fetch(cache: Any, visible: Any, index: int, size: int) -> Any:
    """Where a slot's key lies. A later slot is fetched meanwhile."""
    upcoming = visible[np.uintp(min(index + _SLOTS_AHEAD, len(visible) - 1))] * 2 * size
    for at in range(0, size, STRIP):
        prefetch(cache, upcoming + 2 * at)
        prefetch(cache, upcoming + 2 * at + _HALVES_PER_LINE)
    return visible[np.uintp(index)] * 2 * size


@kernel()
def soften(scores: Any, count: int) -> None:
    """Turn scores into weights that sum to 1, in place."""
    store(scores, count, splat(-np.inf))
    peak = splat(-np.inf)
    for at in range(0, count, LANES):
        peak = larger(peak, load(scores, at))
    peak, sums = splat(largest(peak)), splat(0.0)
    for at in range(0, count, LANES):
        # Far smaller weights would make subnormal products, which are slow.
        weights = exp(larger(load(scores, at) - peak, splat(-40.0)))
        store(scores, at, weights)
        sums = sums + weights
    inverse = splat(1 / total(sums))
    for at in range(0, count, LANES):
        store(scores, at, load(scores, at) * inverse)


@kernel()
def mix(cache: Any, visible: Any, weights: Any, out: Any) -> None:
    """Add the weighted values to `out`."""
    size = len(out)
    # Four running sums hide the latency of an addition. Where only two are left, they are computed twice.
    for at in range(0, size, 4 * LANES):
        other = min(at + 2 * LANES, size - 2 * LANES)
        a, b = _load_pair(out, at), _load_pair(out, other)
        for index in range(len(visible)):
            value = (visible[index] * 2 + 1) * size
            a = _add(a, weights[index], _load_pair(cache, value + at))
            b = _add(b, weights[index], _load_pair(cache, value + other))
        _store_pair(out, at, *a)
        _store_pair(out, other, *b)


@kernel()
def mix_four(cache: Any, visible: Any, weights: Any, first: int, out: Any, places: Any) -> None:
    size = out.shape[2]
    outs = (out[places[0]], out[places[1]], out[places[2]], out[places[3]])
    # In blocks, so that the passes over a block's channels find it in the nearest cache.
    for start in range(0, len(visible), _BLOCK):
        for at in range(0, size, 2 * LANES):
            a, b = _load_pair(outs[0], at), _load_pair(outs[1], at)
            c, d = _load_pair(outs[2], at), _load_pair(outs[3], at)
            for index in range(start, min(start + _BLOCK, len(visible))):
                values = _load_pair(cache, (visible[np.uintp(index)] * 2 + 1) * size + at)
                place = np.uintp(first + index)
                a, b = _add(a, weights[0, place], values), _add(b, weights[1, place], values)
                c, d = _add(c, weights[2, place], values), _add(d, weights[3, place], values)
            _store_pair(outs[0], at, *a)
            _store_pair(outs[1], at, *b)
            _store_pair(outs[2], at, *c)
            _store_pair(outs[3], at, *d)


@kernel()
def _add(sums: Any, weight: float, values: Any) -> Any:
    return fma(splat(weight), values[0], sums[0]), fma(splat(weight), values[1], sums[1])


@kernel()
def _load_pair(array: Any, at: int) -> Any:
    return load(array, at), load(array, at + LANES)


@kernel()
def _store_pair(array: Any, at: int, low: Any, high: Any) -> None:
    store(array, at, low)
    store(array, at + LANES, high)
