"""The innermost loop of the 8-bit product, as LLVM IR, so that the running sums stay in registers."""

from functools import partial
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types

from uarcs.engine.cpu import simd
from uarcs.engine.cpu.quantise import GROUP
from uarcs.engine.cpu.simd import FLOATS, I8, I16, I32, I64, INTS, LANES, WIDE, intrinsic

VNNI = "vpdpbusd" if WIDE else "{vex} vpdpbusd" if simd.has("avxvnni") else None
"""Sums byte products straight into 32 bits, with the same result as the 16-bit route."""
TILE_ROWS = 8 if WIDE else 4
"""Each row has two running sums, and together they fill half of the registers."""
PANEL = 2 * LANES
"""Outputs whose weights are interleaved, four columns at a time, so that they are read as one stream."""
LINE = 64
_ZERO = I64(0)
_BYTES, _SHORTS = ir.VectorType(I8, 4 * LANES), ir.VectorType(I16, 2 * LANES)


@intrinsic
def multiply_tile(_: Any, rows: Any, arrays: Any, place: Any) -> Any:
    """Multiply up to `TILE_ROWS` rows by a panel. Each group prefetches `lines` lines, `lead` bytes on."""

    def emit(context: Any, builder: Any, _s: Any, args: Any) -> None:
        unpacked = [
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(arrays, cgutils.unpack_tuple(builder, args[1]), strict=True)
        ]
        for count in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", args[0], I64(count))):
                _emit_tile(builder, count, unpacked, *cgutils.unpack_tuple(builder, args[2]))

    return types.void(types.intp, arrays, types.UniTuple(types.intp, 4)), emit


def _emit_tile(
    builder: Any, rows: int, arrays: Any, first_row: Any, panel: Any, lead: Any, lines: Any
) -> None:
    values, scales, offsets, totals, panels, panel_scales, out = arrays
    indices = [builder.add(first_row, I64(row)) for row in range(rows)]
    cells = [(row, half) for row in indices for half in range(2)]
    at, everywhere = partial(_element, builder), partial(_four_bytes_everywhere, builder)

    starts = [everywhere(at(totals, row), INTS) if VNNI else INTS(None) for row, _ in cells]
    wide = [cgutils.alloca_once_value(builder, start) for start in starts]
    with cgutils.for_range(builder, builder.extract_value(offsets.shape, 1)) as group:
        with cgutils.for_range(builder, lines) as line:
            ahead = builder.add(builder.mul(group.index, lines), line.index)
            simd.emit_prefetch(builder, builder.gep(at(panels, panel, ahead, LINE), [lead]))
        if VNNI:
            sums = [builder.load(slot) for slot in wide]
        else:
            sums = [everywhere(at(offsets, row, group.index, 4), _SHORTS) for row, _ in cells]
        for quad in range(GROUP // 4):
            weights = at(panels, panel, group.index, GROUP * PANEL)
            halves = [
                simd.read(builder, builder.gep(weights, [I64((2 * quad + half) * _BYTES.count)]), _BYTES)
                for half in range(2)
            ]
            for number, row in enumerate(indices):
                four = everywhere(builder.gep(at(values, row, group.index, GROUP), [I64(4 * quad)]), _BYTES)
                for cell, half in enumerate(halves, 2 * number):
                    sums[cell] = add_products(builder, sums[cell], half, four)
        for slot, running in zip(wide, sums, strict=True):
            if not VNNI:
                widened = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.wd", INTS, running, _SHORTS(1))
                running = builder.add(builder.load(slot), widened)
            builder.store(running, slot)

    for (row, half), slot in zip(cells, wide, strict=True):
        column = builder.add(builder.mul(panel, I64(PANEL)), I64(half * LANES))
        own_scales = simd.read(builder, at(panel_scales, column), FLOATS)
        scale = builder.fmul(everywhere(at(scales, row), FLOATS), own_scales)
        simd.write(
            builder, at(out, row, column, 4), builder.fmul(builder.sitofp(builder.load(slot), FLOATS), scale)
        )


def _element(builder: Any, array: Any, row: Any, index: Any = _ZERO, stride: int = 0) -> Any:
    row_start = builder.mul(row, builder.extract_value(array.strides, 0))
    offset = builder.add(row_start, builder.mul(index, I64(stride)))
    return builder.gep(builder.bitcast(array.data, I8.as_pointer()), [offset])


def _four_bytes_everywhere(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.bitcast(simd.broadcast(builder, simd.read(builder, pointer, I32)), kind)


def add_products(builder: Any, running: Any, unsigned: Any, signed: Any) -> Any:
    # As assembly, because LLVM would postpone the additions until the products no longer fit in registers.
    binding.initialize_native_asmparser()
    if VNNI:
        signature, registers = (
            ir.FunctionType(INTS, [INTS, _BYTES, _BYTES]),
            "=v,0,v,v" if WIDE else "=x,0,x,x",
        )
        return builder.asm(signature, f"{VNNI} $3, $2, $0", registers, [running, unsigned, signed], True)
    pairs = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, unsigned, signed)
    return builder.asm(
        ir.FunctionType(_SHORTS, [_SHORTS] * 2), "vpaddw $2, $1, $0", "=x,0,x", [running, pairs], True
    )
