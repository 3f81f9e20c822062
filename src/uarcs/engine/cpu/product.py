"""The exact product of 8-bit activations and weights. `quantise` explains why 16-bit sums suffice."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from uarcs.engine.cpu.quantise import GROUP, WEIGHT_OFFSET, Quantised, quantise_rows
from uarcs.engine.cpu.simd import kernel
from uarcs.engine.cpu.tile import LINE, PANEL, TILE_ROWS, multiply_tile

_GROUP_LINES = GROUP * PANEL // LINE


class Packed(NamedTuple):
    panels: NDArray[np.uint8]
    scales: NDArray[np.float32]


def bytes_needed(shapes: list[tuple[int, int]]) -> int:
    """For matrices of these outputs and widths: a byte for each weight and four for each output's scale."""
    return sum(-(-outputs // PANEL) * PANEL * (width + 4) for outputs, width in shapes)


def lay_out(memory: NDArray[np.uint8], shapes: list[tuple[int, int]]) -> Iterator[Packed]:
    for outputs, width in shapes:
        own, memory = np.split(memory, [bytes_needed([(outputs, width)])])
        panels, scales = np.split(own, [len(own) // (width + 4) * width])
        yield Packed(panels.reshape(-1, PANEL * width), scales.view(np.float32))


def pack(weights: Quantised, into: Packed, first_output: int) -> None:
    into.scales[first_output : first_output + len(weights.scales)] = weights.scales
    _interleave(weights.values.view(np.uint32), into.panels[first_output // PANEL :].view(np.uint32))


@kernel()
def project(rows: Any, signs: Any, epsilon: float, panels: Any, scales: Any) -> Any:
    """Quantise `rows` and multiply them by packed weights, whose outputs are padded to whole panels."""
    out = np.empty((len(rows), len(scales)), np.float32)
    _multiply(quantise_rows(rows, signs, epsilon, False), panels, scales, out)
    return out


@kernel(parallel=True)
def _interleave(quads: Any, panels: Any) -> None:
    for panel in prange(-(-len(quads) // PANEL)):
        for output in range(min(PANEL, len(quads) - panel * PANEL)):
            for quad in range(quads.shape[1]):
                offset_bytes = quads[panel * PANEL + output, quad] ^ (WEIGHT_OFFSET * 0x01010101)
                panels[panel, quad * PANEL + output] = offset_bytes


@kernel(parallel=True)
def _multiply(activations: Any, panels: Any, panel_scales: Any, out: Any) -> None:
    # A parallel loop takes arrays, not tuples of them.
    values, scales, offsets, totals = activations
    rows, size = len(values), panels.shape[1]
    tiles = -(-rows // TILE_ROWS)
    # Each tile fetches its share of the next panel, so memory is read while the arithmetic runs.
    lines = -(-_GROUP_LINES // max(tiles, 1))
    share = lines * LINE * offsets.shape[1]
    lead = size if tiles > 1 else 4096
    for panel in prange(len(panels)):
        arrays = (values, scales, offsets, totals, panels, panel_scales, out)
        for row in range(0, rows, TILE_ROWS):
            fetched = row // TILE_ROWS * share
            place = (row, np.intp(panel), lead + fetched, lines if fetched < size else 0)
            multiply_tile(min(rows - row, TILE_ROWS), arrays, place)
