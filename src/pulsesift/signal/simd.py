"""Fixed-length vectors for Numba kernels.

The hot loops need saturating sums, narrow integers and byte shuffles, which the compiler does not find by
itself. These are plain LLVM vectors, so they compile to whatever the processor has. Arrays must be
C-contiguous, offsets count elements of the flattened array, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)
_literal_intrinsic = intrinsic(prefer_literal=True)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, target: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), target.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    seed = builder.insert_element(empty, context.cast(builder, value, value_type, vector.dtype), _INT32(0))
    return _shuffle(builder, seed, empty, [0] * vector.lanes)


def _llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on the type of its last operand."""
    vector = operands[-1].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [operand.type for operand in operands]),
        f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
    )
    return builder.call(function, operands, fastmath=("reassoc",) if name.endswith("fadd") else ())


@_literal_intrinsic
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = context.get_value_type(vector)
        return builder.load(_address(context, builder, array, args[0], args[1], target), align=1)

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def store_uncached(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write one whole, aligned cache line straight to memory, without fetching it first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], address, align=64).set_metadata(
            "nontemporal", builder.module.add_metadata([_INT32(1)])
        )

    return types.void(array, types.intp, vector), emit


@intrinsic
def finish_uncached_stores(typing: Any) -> Any:
    """Make what `store_uncached` wrote visible to other threads."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit


@intrinsic
def holds_floats(typing: Any, array: Any) -> Any:
    """Known when compiling, so that a branch on it costs nothing."""
    is_float = isinstance(array.dtype, types.Float)
    return types.boolean(array), lambda context, *_: context.get_constant(types.boolean, is_float)


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line of one element. An offset outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.intp), emit


@_literal_intrinsic
def splat(typing: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], vector.dtype, vector)

    return vector(vector.dtype, dtype, lanes), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Lane by lane, as a C cast: floats truncate and integers wrap."""
    result = Vector(dtype.instance_type, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector == result:
            return args[0]
        if vector.is_float:
            cast = builder.fptosi
        elif result.is_float:
            cast = builder.sitofp if vector.dtype.signed else builder.uitofp
        elif result.dtype.bitwidth < vector.dtype.bitwidth:
            cast = builder.trunc
        else:
            cast = builder.sext if vector.dtype.signed else builder.zext
        return cast(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


def _lanewise(on_floats: Any, on_integers: Any) -> Callable[..., Any]:
    """Code for an operation on two vectors, or on a vector and a scalar in either order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        operands = (
            _broadcast(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True)
        )
        return (on_floats if vector.is_float else on_integers)(builder, *operands)

    return emit


def _vector_among(left: Any, right: Any) -> Vector | None:
    return next((operand for operand in (left, right) if isinstance(operand, Vector)), None)


def _binary(on_floats: Any, on_integers: Any) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return left(left, right), _lanewise(on_floats, on_integers)

    return operation


def _operator(symbol: Any, float_name: str, on_integers: Any) -> None:
    def on_floats(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, float_name)(left, right, flags=("contract",))

    type_callable(symbol)(lambda context: lambda left, right: _vector_among(left, right))
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *operands)(_lanewise(on_floats, on_integers))


_operator(operator.add, "fadd", ir.IRBuilder.add)
_operator(operator.sub, "fsub", ir.IRBuilder.sub)
_operator(operator.mul, "fmul", ir.IRBuilder.mul)
_operator(operator.truediv, "fdiv", None)
_operator(operator.xor, "", ir.IRBuilder.xor)

# On floats, both give their second operand where either is NaN.
maximum = _binary(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b),
    lambda builder, a, b: _llvm(builder, "smax", a.type, a, b),
)
minimum = _binary(
    lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b),
    lambda builder, a, b: _llvm(builder, "smin", a.type, a, b),
)
add_saturating = _binary(None, lambda builder, a, b: _llvm(builder, "sadd.sat", a.type, a, b))


def _average_unsigned(builder: Any, left: Any, right: Any) -> Any:
    """The mean of the lanes taken as unsigned numbers, rounded up: one instruction on most processors."""
    wide = ir.VectorType(_INT32, left.type.count)
    one = ir.Constant(wide, [1] * wide.count)
    summed = builder.add(builder.add(builder.zext(left, wide), builder.zext(right, wide)), one)
    return builder.trunc(builder.lshr(summed, one), left.type)


average_unsigned = _binary(None, _average_unsigned)


@intrinsic
def where_below(typing: Any, tested: Any, limit: Any, value: Any) -> Any:
    """`value` in the float lanes where `abs(tested) < limit`, and zero elsewhere and where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = _llvm(builder, "fabs", args[0].type, args[0])
        below = builder.fcmp_ordered("<", size, _broadcast(context, builder, args[1], limit, tested))
        kept = _broadcast(context, builder, args[2], value, tested)
        return builder.select(below, kept, ir.Constant(kept.type, None))

    return tested(tested, limit, value), emit


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, _, args: _llvm(builder, "sqrt", args[0].type, args[0])


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        return _llvm(builder, "vector.reduce.fadd", element, element(0), args[0])

    return vector.dtype(vector), emit


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest of a signed integer vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, "vector.reduce.smax", args[0].type.element, args[0])

    return vector.dtype(vector), emit


@intrinsic
def lane_of(typing: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda context, builder, _, args: builder.extract_element(*args)


@intrinsic
def transpose_square(
    typing: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> Any:
    """Copy 16 x 16 elements with rows and columns swapped. Strides are the distances between rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        row_type = context.get_value_type(Vector(source.dtype, 16))

        def row_address(array_type: Any, array: Any, first: Any, step: Any, row: int) -> Any:
            offset = builder.add(first, builder.mul(step, step.type(row)))
            return _address(context, builder, array_type, array, offset, row_type)

        rows = [builder.load(row_address(source, args[0], args[1], args[2], n), align=1) for n in range(16)]
        halves = [[first + lane // 2 + 16 * (lane % 2) for lane in range(16)] for first in (0, 8)]
        for _ in range(4):  # Four perfect shuffles of sixteen rows are a transposition.
            rows = [_shuffle(builder, rows[n], rows[n + 8], half) for n in range(8) for half in halves]
        for n, row in enumerate(rows):
            builder.store(row, row_address(target, args[3], args[4], args[5], n), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit
