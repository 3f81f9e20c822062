"""The innermost loop of the 8-bit product, as LLVM IR, so that the running sums stay in registers."""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types

from uarcs.engine.cpu import simd
from uarcs.engine.cpu.quantise import GROUP
from uarcs.engine.cpu.simd import I8, I16, I32, I64, LANES, intrinsic

PANEL = 16
"""Outputs whose weights are interleaved, four columns at a time, so that they are read as one stream."""
LINE = 64
_ZERO = I64(0)
_BYTES, _SHORTS, _INTS = ir.VectorType(I8, 32), ir.VectorType(I16, 16), ir.VectorType(I32, LANES)


@intrinsic
def multiply_tile(_: Any, rows: Any, arrays: Any, place: Any) -> Any:
    """Multiply `rows` (a literal) rows by a panel. Each group prefetches `lines` lines, `lead` bytes on."""

    def emit(context: Any, builder: Any, _s: Any, args: Any) -> None:
        values, scales, offsets, totals, panels, panel_scales, out = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(arrays, cgutils.unpack_tuple(builder, args[1]), strict=True)
        )
        first_row, panel, lead, lines = cgutils.unpack_tuple(builder, args[2])
        vnni = vnni_instruction(context.codegen().magic_tuple()[2].split(","))
        indices = [builder.add(first_row, I64(row)) for row in range(rows.literal_value)]
        cells = [(row, half) for row in indices for half in range(2)]

        def at(array: Any, row: Any, index: Any = _ZERO, stride: int = 0) -> Any:
            row_start = builder.mul(row, builder.extract_value(array.strides, 0))
            offset = builder.add(row_start, builder.mul(index, I64(stride)))
            return builder.gep(builder.bitcast(array.data, I8.as_pointer()), [offset])

        def four_bytes_everywhere(pointer: Any, kind: Any) -> Any:
            return builder.bitcast(simd.broadcast(builder, simd.read(builder, pointer, I32)), kind)

        starts = [four_bytes_everywhere(at(totals, row), _INTS) if vnni else _INTS(None) for row, _ in cells]
        wide = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, builder.extract_value(offsets.shape, 1)) as group:
            with cgutils.for_range(builder, lines) as line:
                ahead = builder.add(builder.mul(group.index, lines), line.index)
                simd.emit_prefetch(builder, builder.gep(at(panels, panel, ahead, LINE), [lead]))
            if vnni:
                sums = [builder.load(slot) for slot in wide]
            else:
                sums = [four_bytes_everywhere(at(offsets, row, group.index, 4), _SHORTS) for row, _ in cells]
            for quad in range(GROUP // 4):
                weights = at(panels, panel, group.index, GROUP * PANEL)
                halves = [
                    simd.read(builder, builder.gep(weights, [I64(quad * LINE + skip)]), _BYTES)
                    for skip in (0, 32)
                ]
                for number, row in enumerate(indices):
                    four = four_bytes_everywhere(
                        builder.gep(at(values, row, group.index, GROUP), [I64(4 * quad)]), _BYTES
                    )
                    for cell, half in enumerate(halves, 2 * number):
                        sums[cell] = add_products(builder, vnni, sums[cell], half, four)
            for slot, running in zip(wide, sums, strict=True):
                if not vnni:
                    widened = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.wd", _INTS, running, _SHORTS(1))
                    running = builder.add(builder.load(slot), widened)
                builder.store(running, slot)

        for (row, half), slot in zip(cells, wide, strict=True):
            column = builder.add(builder.mul(panel, I64(PANEL)), I64(half * LANES))
            row_scale = four_bytes_everywhere(at(scales, row), simd.FLOATS)
            scale = builder.fmul(row_scale, simd.read(builder, at(panel_scales, column), simd.FLOATS))
            simd.write(
                builder,
                at(out, row, column, 4),
                builder.fmul(builder.sitofp(builder.load(slot), simd.FLOATS), scale),
            )

    return types.void(rows, arrays, types.UniTuple(types.intp, 4)), emit


def vnni_instruction(features: list[str]) -> str | None:
    """VNNI sums byte products straight into 32 bits, with the same result as the 16-bit route."""
    if "+avxvnni" in features:
        return "{vex} vpdpbusd"
    return "vpdpbusd" if "+avx512vnni" in features and "+avx512vl" in features else None


def add_products(builder: Any, vnni: str | None, running: Any, unsigned: Any, signed: Any) -> Any:
    # As assembly, because LLVM would postpone the additions until the products no longer fit in registers.
    binding.initialize_native_asmparser()
    if vnni:
        signature = ir.FunctionType(_INTS, [_INTS, _BYTES, _BYTES])
        return builder.asm(signature, f"{vnni} $3, $2, $0", "=x,0,x,x", [running, unsigned, signed], True)
    pairs = simd.call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, unsigned, signed)
    return builder.asm(
        ir.FunctionType(_SHORTS, [_SHORTS] * 2), "vpaddw $2, $1, $0", "=x,0,x", [running, pairs], True
    )
