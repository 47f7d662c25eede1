"""exp, 1/x, 1/sqrt(x), logistic and tanh with 32-bit integers alone, as gemmlowp computes them.

A number with W integer bits is stored as round(value * 2**(31 - W)). `high_multiply` of two such numbers
is their product, with the sum of their integer bits.
"""

from __future__ import annotations

import math

import numpy as np

from tflviz.core import INT32_MAX, Array, high_multiply, rounding_shift, saturate


def fixed(value: float, integer_bits: int = 0) -> int:
    """A real constant in fixed point."""
    return round(value * 2.0 ** (31 - integer_bits))


def leading_zeros(a: Array) -> Array:
    """The unused high bits of a 32-bit number that is not negative."""
    return np.asarray(32 - np.frexp(a)[1], np.int64)


def exp_of_negative(a: Array, integer_bits: int) -> Array:
    """exp(a) for a <= 0, with no integer bits: a series for the last quarter, a factor for each higher bit."""
    quarter = fixed(1 / 4, integer_bits)
    remainder = a % quarter - quarter  # from -1/4 up to 0
    t = (remainder << integer_bits) + fixed(1 / 8)
    t2 = high_multiply(t, t)
    t3, t4 = high_multiply(t2, t), high_multiply(t2, t2)
    series = t + rounding_shift(high_multiply(rounding_shift(t4, 2) + t3, fixed(1 / 3)) + t2, 1)
    centre = fixed(math.exp(-1 / 8))
    result = centre + high_multiply(centre, series)
    for power in range(-2, min(integer_bits, 5)):
        is_set = (remainder - a) & fixed(2.0**power, integer_bits)
        result = np.where(is_set, high_multiply(result, fixed(math.exp(-(2.0**power)))), result)
    if integer_bits > 5:
        result = np.where(a < fixed(-32, integer_bits), 0, result)
    return np.where(a == 0, INT32_MAX, result)


def two_over_one_plus(a: Array) -> Array:
    """2 / (1 + a) for a from 0 up to 1, with 2 integer bits: a straight line, then three Newton steps."""
    half = (a + 2**31) >> 1
    result = fixed(48 / 17, 2) + high_multiply(half, fixed(-32 / 17, 2))
    for _ in range(3):
        result = result + 4 * high_multiply(result, 2**29 - high_multiply(half, result))
    return result


def one_over_one_plus(a: Array) -> Array:
    """1 / (1 + a) for a from 0 up to 1, with no integer bits."""
    return np.asarray(np.minimum(2 * two_over_one_plus(a), INT32_MAX))


def reciprocal(a: Array, integer_bits: int) -> tuple[Array, Array]:
    """A fraction and a count of bits, so that 1 / a = fraction / 2**bits. Upstream's GetReciprocal."""
    headroom = leading_zeros(a)
    return one_over_one_plus((a << headroom) - 2**31), integer_bits - headroom


def inverse_sqrt(a: Array) -> tuple[Array, Array]:
    """1 / sqrt(a) of a whole number as a multiplier and a shift. Upstream's GetInvSqrtQuantizedMultiplierExp."""
    pairs = (leading_zeros(a) - 1) // 2 - 1  # shifting by pairs of bits keeps the root's shift whole
    normalized = np.where(pairs < 0, a >> 2, a << 2 * np.maximum(pairs, 0))
    half, root = rounding_shift(normalized >> 1, 1), np.asarray(fixed(1, 3))
    for _ in range(5):  # Newton: root = 1.5 * root - a / 2 * root**3
        cube = saturate(high_multiply(high_multiply(root, root), root) << 6)
        root = saturate((high_multiply(fixed(1.5, 3), root) - high_multiply(half, cube)) << 3)
    multiplier = high_multiply(root, fixed(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
    return np.where(a <= 1, INT32_MAX, multiplier), np.where(a <= 1, 0, np.minimum(pairs - 11, 0))


def logistic(a: Array, integer_bits: int) -> Array:
    """1 / (1 + exp(-a)), with no integer bits."""
    upper = one_over_one_plus(exp_of_negative(-np.abs(a), integer_bits))
    return np.where(a == 0, 2**30, np.where(a > 0, upper, INT32_MAX - upper))


def tanh(a: Array, integer_bits: int) -> Array:
    """2 / (1 + exp(-2a)) - 1, with no integer bits. Reading one more integer bit doubles a."""
    ratio = two_over_one_plus(exp_of_negative(-np.abs(a), integer_bits + 1))
    return np.asarray(np.sign(a) * saturate(4 * (ratio - 2**29)))
