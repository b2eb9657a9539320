"""A SIMD vector type for Numba kernels, which LLVM maps onto the registers that the processor has.

LLVM's auto-vectoriser keeps a 64-wide sum in memory, and does not vectorise a floating-point maximum. With this type
the sum stays in registers, and each lane adds in source order, so every processor gives the same bits.
A comparison returns a mask: an integer with one bit for each lane.

Numba's cache does not detect edits to this file, so each file that uses it holds its hash in `SIMD_SHA256`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH, HALF_WIDTH, TILE_WIDTH = 64, 32, 16  # in lanes

_INT32, _INT64, _BIT_VECTOR = ir.IntType(32), ir.IntType(64), ir.VectorType(ir.IntType(1), WIDTH)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.width))


def _make_intrinsic(infer_type: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Return an intrinsic of one to three arguments, with type `infer_type(*types)` and code `emit(builder, *values)`.

    `emit` receives an array as a pointer to its first element, so offsets index the flattened array.
    """

    def resolve_types(*argument_types: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                context.make_array(type_)(context, builder, value).data if isinstance(type_, types.Array) else value
                for type_, value in zip(argument_types, values, strict=True)
            ]
            result = emit(builder, *operands)
            return context.get_dummy_value() if signature.return_type == types.void else result

        return infer_type(*argument_types)(*argument_types), generate_code

    by_arity = (
        lambda _, x: resolve_types(x),
        lambda _, x, y: resolve_types(x, y),
        lambda _, x, y, z: resolve_types(x, y, z),
    )
    return intrinsic(by_arity[emit.__code__.co_argcount - 2])


def _emit_pointer(builder: Any, data: Any, offset: Any, width: int = WIDTH) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), ir.VectorType(data.type.pointee, width).as_pointer())


def _emit_shuffle(builder: Any, x: Any, y: Any, lane_indices: list[int]) -> Any:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(_INT32, len(lane_indices)), lane_indices))


def _emit_splat(builder: Any, value: Any, width: int) -> Any:
    vector = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined), value, _INT32(0))
    return _emit_shuffle(builder, vector, vector, [0] * width)


def _emit_call(builder: Any, name: str, return_type: Any, arguments: list) -> Any:
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _emit_masked_load(builder: Any, data: Any, offset: Any, mask: Any) -> Any:
    pointer = _emit_pointer(builder, data, offset)
    vector = pointer.type.pointee
    arguments = [pointer, _INT32(4), _emit_lane_flags(builder, mask), ir.Constant(vector, [float("-inf")] * WIDTH)]
    return _emit_call(builder, f"llvm.masked.load.v{WIDTH}{vector.element.intrinsic_name}.p0", vector, arguments)


def _emit_lane_flags(builder: Any, mask: Any) -> Any:
    """Expand a mask to one flag a lane. Only AVX-512 has mask registers, so each lane tests a copy of the mask."""
    halves = builder.bitcast(mask, ir.VectorType(_INT32, 2))
    copies = _emit_shuffle(builder, halves, halves, [lane // 32 for lane in range(WIDTH)])
    bits = ir.Constant(copies.type, [1 << lane % 32 for lane in range(WIDTH)])
    return builder.icmp_unsigned("==", builder.and_(copies, bits), bits)


def _emit_transpose(builder: Any, tile: Any, target: Any, stride: Any) -> None:
    indices = range(TILE_WIDTH)
    rows = [builder.load(_emit_pointer(builder, tile, _INT64(i * HALF_WIDTH), TILE_WIDTH), align=4) for i in indices]
    for bit in (1, 2, 4, 8):  # swap this bit of the row index with that of the column index
        upper = [TILE_WIDTH + j - bit if j & bit else j for j in indices]
        lower = [TILE_WIDTH + j if j & bit else j + bit for j in indices]
        rows = [_emit_shuffle(builder, rows[i & ~bit], rows[i | bit], lower if i & bit else upper) for i in indices]
    for i, row in enumerate(rows):
        builder.store(row, _emit_pointer(builder, target, builder.mul(stride, _INT64(i)), TILE_WIDTH), align=4)


def _emit_prefetch(builder: Any, data: Any, offset: Any) -> None:
    pointer = builder.bitcast(builder.gep(data, [offset]), ir.IntType(8).as_pointer())
    # The three constants mean: for reading, into every cache level, as data.
    _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, _INT32(0), _INT32(3), _INT32(1)])


def _make_comparison(comparison: str) -> Any:
    return _make_intrinsic(
        lambda *_: types.int64, lambda builder, x, y: builder.bitcast(builder.fcmp_ordered(comparison, x, y), _INT64)
    )


def _make_extremum(comparison: str) -> tuple[Any, Any]:
    """Return the lane-wise maximum (or minimum) of two vectors, and its reduction over one vector.

    If the second vector is narrower, the first is reduced to that width.
    """

    def reduce_width(builder: Any, x: Any, width: int) -> Any:
        while (half := x.type.count // 2) >= width:
            halves = (_emit_shuffle(builder, x, x, list(range(start, start + half))) for start in (0, half))
            x = emit_lanewise(builder, *halves)
        return x

    def emit_lanewise(builder: Any, x: Any, y: Any) -> Any:
        x = reduce_width(builder, x, y.type.count)
        return builder.select(builder.fcmp_ordered(comparison, x, y), x, y)

    def emit_reduction(builder: Any, x: Any) -> Any:
        return builder.extract_element(reduce_width(builder, x, 1), _INT32(0))

    return _make_intrinsic(lambda x, y: y, emit_lanewise), _make_intrinsic(lambda x: x.dtype, emit_reduction)


def _make_constructors(width: int) -> tuple[Any, Any]:
    """Return `splat(value)` and `load(array, offset)` for vectors of `width` lanes."""
    return (
        _make_intrinsic(lambda value: Vector(value, width), lambda builder, value: _emit_splat(builder, value, width)),
        _make_intrinsic(
            lambda array, _: Vector(array.dtype, width),
            lambda builder, data, offset: builder.load(_emit_pointer(builder, data, offset, width), align=4),
        ),
    )


splat, load = _make_constructors(WIDTH)
splat_half, load_half = _make_constructors(HALF_WIDTH)
# The first 16 lanes. A running extremum of that width leaves AVX2 some free registers.
truncate = _make_intrinsic(
    lambda x: Vector(x.dtype, TILE_WIDTH), lambda builder, x: _emit_shuffle(builder, x, x, list(range(TILE_WIDTH)))
)
to_float64 = _make_intrinsic(
    lambda x: Vector(types.float64), lambda builder, x: builder.fpext(x, ir.VectorType(ir.DoubleType(), WIDTH))
)
# load_masked(array, offset, mask) reads only the lanes in the mask. The others are -inf.
load_masked = _make_intrinsic(lambda array, *_: Vector(array.dtype), _emit_masked_load)
store = _make_intrinsic(
    lambda *_: types.void,
    lambda builder, data, offset, x: builder.store(x, _emit_pointer(builder, data, offset, x.type.count), align=4),
)
prefetch = _make_intrinsic(lambda *_: types.void, _emit_prefetch)
# transpose(source, target, stride) transposes a 16 × 16 tile. The row stride is 32 in `source`.
transpose = _make_intrinsic(lambda *_: types.void, _emit_transpose)
where = _make_intrinsic(
    lambda _, x, y: x, lambda builder, mask, x, y: builder.select(builder.bitcast(mask, _BIT_VECTOR), x, y)
)
greater, equal = _make_comparison(">"), _make_comparison("==")
maximum, reduce_max = _make_extremum(">")
minimum, reduce_min = _make_extremum("<")
count_bits = _make_intrinsic(lambda mask: mask, lambda builder, mask: builder.ctpop(mask))
find_first_bit = _make_intrinsic(lambda mask: mask, lambda builder, mask: builder.cttz(mask, ir.IntType(1)(0)))
_add = _make_intrinsic(lambda x, y: x, lambda builder, x, y: builder.fadd(x, y))
_multiply = _make_intrinsic(lambda x, y: x, lambda builder, x, y: builder.fmul(x, y))
overload(operator.add)(lambda x, y: (lambda x, y: _add(x, y)) if isinstance(x, Vector) else None)
overload(operator.mul)(lambda x, y: (lambda x, y: _multiply(x, y)) if isinstance(x, Vector) else None)
