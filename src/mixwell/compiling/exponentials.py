"""The exponential and the logarithm in single precision, written so that a loop over them runs in vectors."""

import math

import numpy as np

from mixwell.compiling import inlined

_single = np.float32
_MANTISSA_BITS, _BIAS = 23, 127
_LOG_2 = math.log(2)
_EXP_SERIES = tuple(_single(1 / math.factorial(power)) for power in range(7, -1, -1))
_ATANH_SERIES = tuple(_single(2 / power) for power in (9, 7, 5, 3, 1))
_ROOT_HALF_BITS = int(_single(0.5**0.5).view(np.int32))


@inlined
def exp32(value: np.float32) -> np.float32:
    """Of a value clipped to -87..87."""
    value = min(max(value, _single(-87)), _single(87))
    exponent = np.floor(value * _single(1 / _LOG_2) + _single(0.5))
    rest, total = value - exponent * _single(_LOG_2), _single(0)
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    return total * np.int32((np.int32(exponent) + _BIAS) << _MANTISSA_BITS).view(np.float32)


@inlined
def log32(value: np.float32) -> np.float32:
    """Of a positive value that is not subnormal."""
    bits = _single(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    ratio, total = (mantissa - _single(1)) / (mantissa + _single(1)), _single(0)
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    return total * ratio + _single(np.int32(exponent)) * _single(_LOG_2)
