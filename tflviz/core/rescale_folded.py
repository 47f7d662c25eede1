"""The "double" rule of `rescale.py`, folded for speed. Property tests hold the two equal.

For a right shift of n, rounding twice equals (a * M + 2**30 + 2**(30 + n) - [a < 0] * 2**31) >> (31 + n).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .dtypes import Array
from .fixed_point import quantize_multiplier
from .rescale import multiply_by_quantized

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def double_rounding(multiplier: ArrayLike, shift: ArrayLike) -> Callable[[Array], Array]:
    """That formula in int64, for outputs of any width."""
    left, right = np.maximum(shift, 0, dtype=np.int64), np.maximum(np.negative(shift), 0, dtype=np.int64)
    factor, bits, grows = np.asarray(multiplier, np.int64), np.asarray(right + 31), left.any()
    halves = np.asarray(2**30 + ((1 << right) >> 1 << 31))
    # The second rounding takes 1 from negative values. Their high bits are all set, so `&` makes it -2**31.
    signs = np.where(right > 0, np.int64(-(2**31)), 0)

    def multiply(sums: Array) -> Array:
        if grows:
            sums = (sums << left).astype(np.int32).astype(np.int64)
        values: Array = sums * factor
        values += halves
        values += sums & signs
        values >>= bits
        return values

    return multiply


class FoldedRescale:
    """That formula as one multiply-add in float64, with bias, zero point and clamp, for 8-bit outputs.

    Use it only if `exact`.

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
        # A cast truncates, which is the floor only above 0. So signed codes are lifted, by a whole byte.
        self._lift = 256 if bounds[0] < 0 else 0
        self._bounds = np.array(bounds[0] + self._lift, np.int32), np.array(bounds[1] + self._lift, np.int32)
        self._zero = zero_point + self._lift + 0.5
        self._has_negatives = bounds[0] < zero_point  # after a ReLU they all clamp anyway
        slope, nudge = np.ldexp(multiplier, shift - 31), np.where(shift < 0, np.ldexp(1.0, shift), 0.0)
        constants = np.array([slope, bias * slope + (self._zero + nudge / 2), nudge])
        self._row = tuple(np.tile(constants[: 2 + self._has_negatives], pixels))

        def literal(sums: Array, at: Array) -> Array:
            codes = multiply_by_quantized(sums + bias[at], multiplier[at], shift[at]) + zero_point
            return np.asarray(codes.clip(*bounds) + self._lift, np.int32)

        largest = np.ldexp(reach + np.abs(bias), np.maximum(shift, 0)) + self._zero + 1
        self.exact = bool(np.all(largest < 2**31)) and self._zero < 384  # no wrapping, and a sane zero point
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

    def __call__(self, sums: Array, dtype: DTypeLike) -> Array:
        """The codes as `dtype`, whose one byte drops the lift. The last axis of `sums` is a row of pixels."""
        return self._apply(sums, *self._row).astype(dtype)

    def _apply(self, sums: Array, slope: Array, offset: Array, nudge: Array | None = None) -> Array:
        values = sums.astype(np.float64)
        values *= slope
        values += offset
        if self._has_negatives and nudge is not None:
            negatives = (values < self._zero).astype(np.float64)
            values -= np.multiply(negatives, nudge, out=negatives)
        codes = values.astype(np.int32)
        return codes.clip(*self._bounds, out=codes)
