"""Fixed-length vectors for Numba kernels.

The hot loops need saturating sums, narrow integers and byte shuffles, which the compiler does not find by
itself. These are plain LLVM vectors, so they compile to whatever the processor has. Arrays must be
C-contiguous, offsets count elements of the flattened array, and nothing checks bounds.

CUDA kernels use the same vectors and get the same bits, because the compiler has no say in rounding: only
`multiply_add` is fused, and `total` adds in a fixed order.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pulsesift.signal import simd_gpu
from pulsesift.signal.simd_gpu import is_gpu

_INT32 = ir.IntType(32)
_GPU_ALIGNMENT = 16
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
    result, lanes = context.get_value_type(vector), vector.lanes
    value = context.cast(builder, value, value_type, vector.dtype)
    if is_gpu(builder) and simd_gpu.holds_words(result):
        value, lanes = builder.mul(builder.zext(value, _INT32), _INT32(0x01010101)), lanes // 4
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    seed = builder.insert_element(empty, value, _INT32(0))
    return builder.bitcast(_shuffle(builder, seed, empty, [0] * lanes), result)


def _llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on the type of its last operand."""
    vector = operands[-1].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [operand.type for operand in operands]),
        f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
    )
    return builder.call(function, operands)


def _float_function(llvm_name: str, libdevice_name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        if is_gpu(builder):
            return simd_gpu.call_libdevice(builder, libdevice_name, *operands)
        return _llvm(builder, llvm_name, operands[0].type, *operands)

    return emit


def _loader(is_aligned: bool) -> Any:
    @_literal_intrinsic
    def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
        vector = Vector(array.dtype, lanes.literal_value)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target = context.get_value_type(vector)
            address = _address(context, builder, array, args[0], args[1], target)
            if not is_gpu(builder):
                return builder.load(address, align=1)
            if simd_gpu.holds_words(target):
                return simd_gpu.load_bytes(builder, address)
            return builder.load(address, align=_GPU_ALIGNMENT if is_aligned else array.dtype.bitwidth // 8)

        return vector(array, types.intp, lanes), emit

    return load


load = _loader(False)
load_aligned = _loader(True)
"""Faster on a GPU, where the address must then be a multiple of 16 bytes."""


@_literal_intrinsic
def sum_stretched(typing: Any, array: Any, block: Any, parts: Any, lanes: Any) -> Any:
    """For each `i` in the `block`-th vector: the sum over odd `part` of `array[round(i * part / parts)]`."""
    vector, count = Vector(array.dtype, lanes.literal_value), parts.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, terms = context.get_value_type(vector), []
        for part in range(1, count + 1, 2):
            offset = builder.mul(args[1], args[1].type(vector.lanes * part // count))
            values = builder.load(_address(context, builder, array, args[0], offset, target), align=1)
            order = [(lane * part + count // 2) // count for lane in range(vector.lanes)]
            terms.append(_shuffle(builder, values, values, order))
        return functools.reduce(builder.fadd, terms)

    return vector(array, types.intp, parts, lanes), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """On a GPU, the address must be a multiple of 16 bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[2]
        if is_gpu(builder) and simd_gpu.holds_words(value.type):
            value = simd_gpu.as_words(builder, value)
        address = _address(context, builder, array, args[0], args[1], value.type)
        builder.store(value, address, align=_GPU_ALIGNMENT if is_gpu(builder) else 1)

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
    """Code for an operation on vectors, any but one of which may be a scalar."""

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


def _operator(symbol: Any, on_floats: Any, on_integers: Any) -> None:
    type_callable(symbol)(lambda context: lambda left, right: _vector_among(left, right))
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *operands)(_lanewise(on_floats, on_integers))


def _or_in_words(plain: Any, in_words: Any) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return (in_words if is_gpu(builder) and simd_gpu.holds_words(left.type) else plain)(
            builder, left, right
        )

    return emit


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    # CUDA's compiler would fuse a plain product with the sum that follows it.
    return (
        simd_gpu.call_libdevice(builder, "fmul_rn", left, right)
        if is_gpu(builder)
        else builder.fmul(left, right)
    )


_operator(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_operator(operator.sub, ir.IRBuilder.fsub, _or_in_words(ir.IRBuilder.sub, simd_gpu.subtract))
_operator(operator.mul, _multiply, ir.IRBuilder.mul)
_operator(operator.truediv, ir.IRBuilder.fdiv, None)
_operator(operator.xor, None, _or_in_words(ir.IRBuilder.xor, simd_gpu.exclusive_or))


@intrinsic
def multiply_add(typing: Any, vector: Any, factor: Any, term: Any) -> Any:
    """`vector * factor + term`, rounded once, except on processors that are too old to do that."""
    return vector(vector, factor, term), _lanewise(_float_function("fmuladd", "fmaf_rn"), None)


def _choose(comparison: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.icmp_signed if isinstance(left.type.element, ir.IntType) else builder.fcmp_ordered
        return builder.select(compare(comparison, left, right), left, right)

    return emit


_larger_integers = _or_in_words(_choose(">"), simd_gpu.maximum)
# On floats, both give their second operand where either is NaN.
maximum = _binary(_choose(">"), _larger_integers)
minimum = _binary(_choose("<"), _choose("<"))
add_saturating = _binary(
    None,
    _or_in_words(lambda builder, a, b: _llvm(builder, "sadd.sat", a.type, a, b), simd_gpu.add_saturating),
)


def _average_unsigned(builder: Any, left: Any, right: Any) -> Any:
    """The mean of the lanes taken as unsigned numbers, rounded up: one instruction on most processors."""
    wide = ir.VectorType(_INT32, left.type.count)
    one = ir.Constant(wide, [1] * wide.count)
    summed = builder.add(builder.add(builder.zext(left, wide), builder.zext(right, wide)), one)
    return builder.trunc(builder.lshr(summed, one), left.type)


average_unsigned = _binary(None, _or_in_words(_average_unsigned, simd_gpu.average_unsigned))


@intrinsic
def where_below(typing: Any, tested: Any, limit: Any, value: Any) -> Any:
    """`value` in the float lanes where `abs(tested) < limit`, and zero elsewhere and where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = _float_function("fabs", "fabsf")(builder, args[0])
        below = builder.fcmp_ordered("<", size, _broadcast(context, builder, args[1], limit, tested))
        kept = _broadcast(context, builder, args[2], value, tested)
        return builder.select(below, kept, ir.Constant(kept.type, None))

    return tested(tested, limit, value), emit


@intrinsic
def keep_lanes(typing: Any, vector: Any, first: Any, stop: Any) -> Any:
    """The vector with zeros outside lanes `first` to `stop`, which may lie beyond its ends."""
    indices = Vector(types.int32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.Constant(context.get_value_type(indices), list(range(vector.lanes)))
        low, high = (_broadcast(context, builder, end, types.int32, indices) for end in args[1:])
        inside = builder.and_(builder.icmp_signed(">=", lanes, low), builder.icmp_signed("<", lanes, high))
        return builder.select(inside, args[0], ir.Constant(args[0].type, None))

    return vector(vector, types.int32, types.int32), emit


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    return vector(vector), _lanewise(_float_function("sqrt", "fsqrt_rn"), None)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (rest,) = args
            while half := rest.type.count // 2:
                halves = (_shuffle(builder, rest, rest, list(range(n, n + half))) for n in (0, half))
                rest = combine(builder, *halves)
            return builder.extract_element(rest, _INT32(0))

        return vector.dtype(vector), emit

    return reduce


total = _reduction(ir.IRBuilder.fadd)
"""The sum of a float vector's lanes."""
largest = _reduction(_larger_integers)
"""The largest of a signed integer vector's lanes."""


@intrinsic
def float_with_bits(typing: Any, bits: Any) -> Any:
    return types.float32(types.uint32), lambda context, builder, _, args: builder.bitcast(
        *args, ir.FloatType()
    )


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
