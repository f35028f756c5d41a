"""Arithmetic on sixteen float32 values at once, as portable LLVM vector code.

Numba vectorises neither logarithms nor loops over many rows that might overlap. Nothing here checks bounds.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from mixwell.compiling import inlined
from mixwell.compiling.vectors import INT32, VectorType, fold, load_and_store, repeat

N_LANES = 16

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), N_LANES), ir.VectorType(INT32, N_LANES)
_MANTISSA_BITS = 23
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


LANES = VectorType(_FLOATS)
load, store = load_and_store(LANES)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == LANES:
        return value
    return repeat(builder, context.cast(builder, value, kind, types.float32), N_LANES)


@intrinsic
def zeros(typing: Any) -> Any:
    return LANES(), lambda *_: _FLOATS(None)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, in double precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return fold(builder, builder.fpext(args[0], ir.VectorType(ir.DoubleType(), N_LANES)), builder.fadd)

    return types.float64(LANES), emit


@intrinsic
def _split(typing: Any, lanes: Any) -> Any:
    """Write positive numbers as mantissa * 2**exponent, with the mantissa within a factor sqrt(2) of 1."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, shift = builder.bitcast(args[0], _INTS), _INTS(_MANTISSA_BITS)
        exponent = builder.ashr(builder.sub(bits, _INTS(_ROOT_HALF_BITS)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        return context.make_tuple(
            builder, signature.return_type, [mantissa, builder.sitofp(exponent, _FLOATS)]
        )

    return types.UniTuple(LANES, 2)(LANES), emit


@inlined
def log(lanes: Any) -> Any:
    """The natural logarithm of positive numbers, by the series for artanh, to float32 precision."""
    mantissa, exponent = _split(lanes)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square = z * z
    return z * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))) + exponent * math.log(2.0)


def _define(operation: Any, instruction: str) -> None:
    """Let an operator combine lanes with lanes, or with a number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = (_as_lanes(context, builder, *each) for each in zip(args, signature.args, strict=True))
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return LANES(left, right), emit

    @overload(operation, strict=False, jit_options={"forceinline": True, "no_cfunc_wrapper": True})
    def _(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if LANES in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
