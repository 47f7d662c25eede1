"""Bringing an accumulator onto the output's grid: accumulator * ratio, rounded as a runtime rounds it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .checked_int import wrap
from .dtypes import Array
from .errors import InputError
from .fixed_point import high_multiply, quantize_multiplier, round_half_away, rounding_shift

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

#: Each rounding rule, and who uses it.
ROUNDING_RULES = {
    "double": "rounds twice, after the multiply and after the shift: Micro, and LiteRT's reference kernels",
    "single": "rounds once, halves up: builds with TFLITE_SINGLE_ROUNDING",
    "float64": "multiplies in float64, halves away from zero: LiteRT's reference FULLY_CONNECTED",
    "wide": "rounds once with a 16-bit multiplier: 64-bit accumulators",
    "double_up": "rounds twice, halves up both times: LiteRT's optimized kernels",
    "xnnpack": "multiplies in float32, halves to even: XNNPACK, the default of LiteRT in Python",
}


def rescale(accumulator: ArrayLike, ratio: ArrayLike, rule: str = "double") -> Array:
    """accumulator * ratio as integers, by one of `ROUNDING_RULES`."""
    a = np.asarray(accumulator, np.int64)
    if rule == "float64":
        return round_half_away(a * np.asarray(ratio, np.float64)).clip(-(2**62), 2**62).astype(np.int64)
    if rule == "xnnpack":
        return np.asarray(np.rint(a.astype(np.float32) * np.asarray(ratio, np.float32))).astype(np.int64)
    return multiply_by_quantized(a, *quantize_multiplier(ratio), rule)


def multiply_by_quantized(
    accumulator: ArrayLike, multiplier: ArrayLike, shift: ArrayLike, rule: str = "double"
) -> Array:
    """accumulator * multiplier / 2**31 * 2**shift: upstream's MultiplyByQuantizedMultiplier."""
    a, m, e = (np.asarray(value, np.int64) for value in (accumulator, multiplier, shift))
    right = np.maximum(-e, 0)
    if rule == "double":
        return rounding_shift(multiply_step(a, m, e), right)
    if rule == "double_up":
        return np.asarray((multiply_step(a, m, e) + ((1 << right) >> 1)) >> right)
    if rule == "single":
        return np.asarray((a * m + (1 << (30 - e))) >> (31 - e))
    if rule == "wide":
        short = np.minimum((m + 2**15) >> 16, 32767)
        return wrap(np.asarray((a * short + (1 << (14 - e))) >> (15 - e)), 32)
    raise InputError(f"{rule!r} is not a rounding rule. Use one of {list(ROUNDING_RULES)}.")


def multiply_step(accumulator: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """The first of the two roundings. A positive shift is applied before it, and wraps in int32."""
    return high_multiply(wrap(np.asarray(accumulator, np.int64) << np.maximum(shift, 0), 32), multiplier)


class FoldedRescale:
    """The "double" rule for 8-bit outputs with bias, zero point and clamp, as one multiply-add in float64.

    For a right shift of n, rounding twice equals floor(a * M / 2**(31 + n) + 1/2 + 1/2**(n + 1)), less
    1/2**n inside the floor when a < 0. That is the same number, six times sooner. Use it only if `exact`.

    Args:
        ratio, bias: One per channel.
        reach: Per channel, a bound on the magnitude of the sums, to which the bias is added.
        bounds: The lowest and the highest output code.
        pixels: How many pixels a row of sums holds. NumPy is slow to repeat a short row of constants.
    """

    def __init__(
        self,
        ratio: Array,
        bias: Array,
        reach: Array,
        zero_point: int,
        bounds: tuple[float, float],
        pixels: int = 1,
    ) -> None:
        multiplier, shift = quantize_multiplier(ratio)
        # Codes are lifted to 0..255, where the cast to uint8, which truncates, is the floor.
        self._lift = 128 if bounds[0] < 0 else 0
        self._bounds = np.float64(bounds[0] + self._lift), np.float64(bounds[1] + self._lift)
        self._zero = zero_point + self._lift + 0.5
        self._has_negatives = bounds[0] < zero_point  # after a ReLU they all clamp anyway
        slope, nudge = np.ldexp(multiplier, shift - 31), np.where(shift < 0, np.ldexp(1.0, shift), 0.0)
        constants = np.array([slope, bias * slope + (self._zero + nudge / 2), nudge])
        self._row = tuple(np.tile(constants[: 2 + self._has_negatives], pixels))

        def literal(sums: Array, at: Array) -> Array:
            codes = multiply_by_quantized(sums + bias[at], multiplier[at], shift[at]) + zero_point
            return np.asarray(codes.clip(*bounds) + self._lift)

        self.exact = bool(np.all(np.ldexp(reach + np.abs(bias), np.maximum(shift, 0)) < 2**31))  # no wrapping
        # float64 holds every step exactly for sums of up to 22 bits, and larger ones clamp, unless the ratio
        # is tiny or the bias huge. Such channels are tried at their ends, then on both sides of each step
        # between. Both forms only ever rise, so that covers every sum.
        at = np.flatnonzero((shift < -13) | (np.abs(bias) >= 2**19))
        if self.exact and len(at):
            ends = np.array([-reach[at], reach[at]])
            first, last = codes = literal(ends, at)
            self.exact = np.array_equal(self._apply(ends, *constants[:, at]), codes)
            steps = (first + np.arange(1, (last - first).max() + 1)[:, None])[:, first < last]
            at = at[first < last]
            sums = (steps - constants[1, at] + nudge[at] * (steps < self._zero)) / slope[at]
            sums = np.array([sums - 1, sums, sums + 1]).round().clip(-reach[at], reach[at]).astype(np.int64)
            self.exact &= np.array_equal(self._apply(sums, *constants[:, at]), literal(sums, at))

    def __call__(self, sums: Array) -> Array:
        """The low byte of each code, as uint8. The last axis of `sums` is one row of pixels."""
        codes = self._apply(sums, *self._row)
        if self._lift:
            codes ^= 128
        return codes

    def _apply(self, sums: Array, slope: Array, offset: Array, nudge: Array | None = None) -> Array:
        values = sums.astype(np.float64)
        values *= slope
        values += offset
        if self._has_negatives and nudge is not None:
            values -= (values < self._zero) * nudge
        return np.asarray(values.clip(*self._bounds, out=values).astype(np.uint8))
