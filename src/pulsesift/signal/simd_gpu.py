"""The vector operations that a GPU lacks, as LLVM code that gives the same bits as the processor's.

A GPU thread has no vectors. Floats are taken lane by lane, and bytes four to a 32-bit word.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

_BYTE, _WORD, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_SIGNS, _DIGITS = 0x80808080, 0x7F7F7F7F


def is_gpu(builder: Any) -> bool:
    return builder.module.triple.startswith("nvptx")


def holds_words(vector_type: Any) -> bool:
    return vector_type.element == _BYTE and vector_type.count % 4 == 0


def as_words(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(_WORD, vector.type.count // 4))


def call_libdevice(builder: Any, name: str, *operands: Any) -> Any:
    """Apply a function of CUDA's mathematical library to each lane."""
    result = ir.Constant(operands[0].type, ir.Undefined)
    kind = ir.FunctionType(result.type.element, [result.type.element] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"__nv_{name}")
    for lane in map(_WORD, range(result.type.count)):
        value = builder.call(function, [builder.extract_element(operand, lane) for operand in operands])
        result = builder.insert_element(result, value, lane)
    return result


def load_bytes(builder: Any, address: Any) -> Any:
    """A vector from any address. It reads the aligned words around it, up to four bytes further."""
    vector_type = address.type.pointee
    skew = builder.and_(builder.ptrtoint(address, _LONG), _LONG(3))
    first = builder.gep(builder.bitcast(address, _BYTE.as_pointer()), [builder.neg(skew)])
    first = builder.bitcast(first, _WORD.as_pointer())
    result = ir.Constant(ir.VectorType(_WORD, vector_type.count // 4), ir.Undefined)
    words = [
        builder.zext(builder.load(builder.gep(first, [_LONG(n)]), align=4), _LONG)
        for n in range(result.type.count + 1)
    ]
    for n in range(result.type.count):
        pair = builder.or_(words[n], builder.shl(words[n + 1], _LONG(32)))
        word = builder.trunc(builder.lshr(pair, builder.mul(skew, _LONG(8))), _WORD)
        result = builder.insert_element(result, word, _WORD(n))
    return builder.bitcast(result, vector_type)


class _Words:
    """A vector of words in the making, with Python's operators."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _emit(self, name: str, other: "_Words | int") -> "_Words":
        kind = self.value.type
        operand = other.value if isinstance(other, _Words) else ir.Constant(kind, [other] * kind.count)
        return _Words(self.builder, getattr(self.builder, name)(self.value, operand))

    __add__ = functools.partialmethod(_emit, "add")
    __sub__ = functools.partialmethod(_emit, "sub")
    __mul__ = functools.partialmethod(_emit, "mul")
    __and__ = functools.partialmethod(_emit, "and_")
    __or__ = functools.partialmethod(_emit, "or_")
    __xor__ = functools.partialmethod(_emit, "xor")
    __rshift__ = functools.partialmethod(_emit, "lshr")
    __invert__ = functools.partialmethod(_emit, "xor", -1)


def _bytewise(formula: Callable[[Any, Any], Any]) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        result = formula(*(_Words(builder, as_words(builder, operand)) for operand in (left, right)))
        return builder.bitcast(result.value, left.type)

    return emit


def _where_negative(tested: Any, chosen: Any, other: Any) -> Any:
    return other ^ ((chosen ^ other) & ((tested & _SIGNS) >> 7) * 0xFF)


@_bytewise
def add_saturating(a: Any, b: Any) -> Any:
    wrapped = ((a & _DIGITS) + (b & _DIGITS)) ^ ((a ^ b) & _SIGNS)
    return _where_negative(~(a ^ b) & (a ^ wrapped), ((a & _SIGNS) >> 7) + _DIGITS, wrapped)


@_bytewise
def subtract(a: Any, b: Any) -> Any:
    return ((a | _SIGNS) - (b & _DIGITS)) ^ (~(a ^ b) & _SIGNS)


@_bytewise
def average_unsigned(a: Any, b: Any) -> Any:
    return (a | b) - (((a ^ b) >> 1) & _DIGITS)


@_bytewise
def maximum(a: Any, b: Any) -> Any:
    digits_reach = (a | _SIGNS) - (b & _DIGITS)
    return _where_negative((~a & b) | (~(a ^ b) & digits_reach), a, b)


@_bytewise
def exclusive_or(a: Any, b: Any) -> Any:
    return a ^ b
