"""The exact product of 8-bit activations and weights. `quantise` explains why 16-bit sums suffice."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import prange
from numba.core import cgutils, types
from numpy.typing import NDArray

from uarcs.engine.cpu import simd
from uarcs.engine.cpu.quantise import GROUP, WEIGHT_OFFSET, Quantised
from uarcs.engine.cpu.simd import I8, I16, I32, I64, LANES, intrinsic, kernel

PANEL = 16
"""Outputs whose weights are interleaved, four columns at a time, so that they are read as one stream."""
_TILE_ROWS = 4
_LINE = 64
_GROUP_LINES = GROUP * PANEL // _LINE
_BYTES, _SHORTS, _INTS = ir.VectorType(I8, 32), ir.VectorType(I16, 16), ir.VectorType(I32, LANES)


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


def multiply(activations: Quantised, weights: Packed) -> NDArray[np.float32]:
    out = np.empty((len(activations.values), len(weights.scales)), np.float32)
    _multiply(*activations, *weights, out)
    return out


@kernel(parallel=True)
def _interleave(quads: Any, panels: Any) -> None:
    for panel in prange(-(-len(quads) // PANEL)):
        for output in range(min(PANEL, len(quads) - panel * PANEL)):
            for quad in range(quads.shape[1]):
                offset_bytes = quads[panel * PANEL + output, quad] ^ (WEIGHT_OFFSET * 0x01010101)
                panels[panel, quad * PANEL + output] = offset_bytes


@kernel(parallel=True)
def _multiply(values: Any, scales: Any, offsets: Any, panels: Any, panel_scales: Any, out: Any) -> None:
    rows = len(values)
    tiles = -(-rows // _TILE_ROWS)
    # Each tile fetches its share of the next panel, so memory is read while the arithmetic runs.
    lines = -(-_GROUP_LINES // max(tiles, 1))
    share = lines * _LINE * offsets.shape[1]
    size = panels.shape[1]
    lead = size if tiles > 1 else 4096
    for panel in prange(len(panels)):
        for tile in range(tiles):
            row = tile * _TILE_ROWS
            fetch = lines if tile * share < size else 0
            place = (row, np.intp(panel), lead + tile * share, fetch)
            if rows - row >= 4:
                _tile(4, values, scales, offsets, panels, panel_scales, out, place)
            elif rows - row == 3:
                _tile(3, values, scales, offsets, panels, panel_scales, out, place)
            elif rows - row == 2:
                _tile(2, values, scales, offsets, panels, panel_scales, out, place)
            else:
                _tile(1, values, scales, offsets, panels, panel_scales, out, place)


@intrinsic
def _tile(
    _: Any,
    rows: Any,
    values: Any,
    scales: Any,
    offsets: Any,
    panels: Any,
    panel_scales: Any,
    out: Any,
    place: Any,
) -> Any:
    """Multiply `rows` (a literal) rows by one panel, with every running sum in a register."""
    arrays = (values, scales, offsets, panels, panel_scales, out)

    def emit(context: Any, builder: Any, _s: Any, args: Any) -> None:
        views = [
            context.make_array(kind)(context, builder, a) for kind, a in zip(arrays, args[1:7], strict=True)
        ]
        first_row, panel, lead, lines = cgutils.unpack_tuple(builder, args[7])

        def row_start(view: Any, index: Any) -> Any:
            stride = builder.extract_value(view.strides, 0)
            return builder.gep(builder.bitcast(view.data, I8.as_pointer()), [builder.mul(index, stride)])

        indices = [builder.add(first_row, I64(row)) for row in range(rows.literal_value)]
        sums = _emit_sums(
            builder,
            activations=[row_start(views[0], index) for index in indices],
            offsets=[row_start(views[2], index) for index in indices],
            weights=row_start(views[3], panel),
            groups=builder.extract_value(views[2].shape, 1),
            lead=lead,
            lines=lines,
        )
        for (row, half), slot in sums.items():
            column = builder.add(builder.mul(panel, I64(PANEL)), I64(half * LANES))
            row_scale = simd.broadcast(builder, builder.load(builder.gep(views[1].data, [indices[row]])))
            scale = builder.fmul(
                row_scale, simd.read(builder, builder.gep(views[4].data, [column]), simd.FLOATS)
            )
            target = builder.gep(row_start(views[5], indices[row]), [builder.mul(column, I64(4))])
            simd.write(builder, target, builder.fmul(builder.sitofp(builder.load(slot), simd.FLOATS), scale))

    return types.void(rows, *arrays, types.UniTuple(types.intp, 4)), emit


def _emit_sums(
    builder: Any, activations: list[Any], offsets: list[Any], weights: Any, groups: Any, lead: Any, lines: Any
) -> dict[tuple[int, int], Any]:
    """The loop over groups. Returns the 32-bit sums of each row and half of the panel."""

    def advance(pointer: Any, index: Any, stride: int) -> Any:
        return builder.gep(pointer, [builder.mul(index, I64(stride))])

    def four_bytes_everywhere(pointer: Any, kind: Any) -> Any:
        return builder.bitcast(simd.broadcast(builder, simd.read(builder, pointer, I32)), kind)

    cells = [(row, half) for row in range(len(activations)) for half in range(2)]
    wide = {cell: cgutils.alloca_once_value(builder, ir.Constant(_INTS, None)) for cell in cells}
    with cgutils.for_range(builder, groups) as group:
        ahead = builder.gep(advance(weights, builder.mul(group.index, lines), _LINE), [lead])
        with cgutils.for_range(builder, lines) as line:
            simd.emit_prefetch(builder, advance(ahead, line.index, _LINE))
        starts = [four_bytes_everywhere(advance(row, group.index, 4), _SHORTS) for row in offsets]
        narrow = {(row, half): starts[row] for row, half in cells}
        panel = advance(weights, group.index, GROUP * PANEL)
        for quad in range(GROUP // 4):
            halves = [
                simd.read(builder, advance(panel, I64(2 * quad + half), 32), _BYTES) for half in range(2)
            ]
            for row, start in enumerate(activations):
                four = four_bytes_everywhere(
                    advance(advance(start, group.index, GROUP), I64(quad), 4), _BYTES
                )
                for half in range(2):
                    pairs = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, halves[half], four)
                    narrow[row, half] = _add_in_order(builder, narrow[row, half], pairs)
        for cell in cells:
            ones = ir.Constant(_SHORTS, 1)
            widened = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.wd", _INTS, narrow[cell], ones)
            builder.store(builder.add(builder.load(wide[cell]), widened), wide[cell])
    return wide


def _add_in_order(builder: Any, running: Any, pairs: Any) -> Any:
    """Left to itself LLVM postpones the additions, and the products no longer fit in registers."""
    binding.initialize_native_asmparser()
    signature = ir.FunctionType(_SHORTS, [_SHORTS, _SHORTS])
    return builder.asm(signature, "vpaddw $2, $1, $0", "=x,0,x", [running, pairs], side_effect=True)
