"""A float32 vector type for numba, whose own vectoriser handles neither halves nor shuffles.

Offsets count elements from the start of a C-contiguous array of any rank, and are not checked.
A uint16 array holds half-precision floats.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable


def has(feature: str) -> bool:
    """Of the processor that numba compiles for, which also names the results that it keeps."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


WIDE = has("avx512vnni")
LANES = 16 if WIDE else 8
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
FLOATS = ir.VectorType(ir.FloatType(), LANES)
_HALVES = ir.VectorType(ir.HalfType(), LANES)
INTS = ir.VectorType(I32, LANES)


def kernel[Function: Callable[..., Any]](parallel: bool = False) -> Callable[[Function], Function]:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    return numba.njit(cache=True, nogil=True, parallel=parallel, error_model="numpy")  # type: ignore[no-any-return]


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], _intrinsic(prefer_literal=True)(definition))


class _Vector(types.Type):  # type: ignore[misc]
    pass


vector = _Vector(f"float32x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def broadcast(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0))
    return shuffle(builder, single, [0] * lanes)


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def read(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    bytes_at = builder.bitcast(pointer, I8.as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), bytes_at, I32(0), I32(2), I32(1))


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda left, right: vector if left == right == vector else None)
    lower_builtin(symbol, _Vector, _Vector)(
        lambda _c, builder, _s, args: getattr(builder, instruction)(*args)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        pointer = address(context, builder, array, *args)
        if array.dtype == types.uint16:
            return builder.fpext(read(builder, pointer, _HALVES), FLOATS)
        return read(builder, pointer, FLOATS)

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _s: Any, args: Any) -> None:
        lanes = args[2]
        if array.dtype == types.uint16:
            lanes = builder.fptrunc(lanes, _HALVES)
        elif array.dtype == types.int8:
            lanes = builder.trunc(builder.fptosi(lanes, INTS), ir.VectorType(I8, LANES))
        write(builder, address(context, builder, array, *args[:2]), lanes)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _s: Any, args: Any) -> None:
        emit_prefetch(builder, address(context, builder, array, *args))

    return types.void(array, types.intp), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return vector(types.float32), lambda _c, builder, _s, args: broadcast(builder, args[0])


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    return types.float32(vector, types.intp), lambda _c, builder, _s, args: builder.extract_element(*args)


@intrinsic
def swap(_: Any, value: Any, distance: Any) -> Any:
    """Exchange lanes that lie `distance` apart, a literal power of two."""
    lanes = [index ^ distance.literal_value for index in range(LANES)]
    return vector(vector, distance), lambda _c, builder, _s, args: shuffle(builder, args[0], lanes)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.fma.v{LANES}f32", FLOATS, *args)

    return vector(vector, vector, vector), emit


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return vector(vector, vector), emit


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    return vector(vector), lambda _c, builder, _s, args: call_llvm(
        builder, f"llvm.fabs.v{LANES}f32", FLOATS, *args
    )


@intrinsic
def nearest(_: Any, value: Any) -> Any:
    return vector(vector), lambda _c, builder, _s, args: call_llvm(
        builder, f"llvm.rint.v{LANES}f32", FLOATS, *args
    )


@intrinsic
def _two_to_the(_: Any, whole: Any) -> Any:
    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        exponent = builder.add(builder.fptosi(args[0], INTS), ir.Constant(INTS, 127))
        return builder.bitcast(builder.shl(exponent, ir.Constant(INTS, 23)), FLOATS)

    return vector(vector), emit


@kernel()
def total(value: Any) -> Any:
    if WIDE:
        value = value + swap(value, 8)
    value = value + swap(value, 4)
    value = value + swap(value, 2)
    return lane(value + swap(value, 1), 0)


@kernel()
def largest(value: Any) -> Any:
    if WIDE:
        value = larger(value, swap(value, 8))
    value = larger(value, swap(value, 4))
    value = larger(value, swap(value, 2))
    return lane(larger(value, swap(value, 1)), 0)


@kernel()
def exp(value: Any) -> Any:
    """e to a power of at most 0, to seven digits; never below e**-80."""
    value = larger(value, splat(-80.0))
    whole = nearest(value * splat(1.4426950408889634))
    rest = fma(whole, splat(-0.6931471805599453), value)
    series = splat(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fma(series, rest, splat(coefficient))
    return series * _two_to_the(whole)
