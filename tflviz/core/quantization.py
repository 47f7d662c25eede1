"""The map between real numbers and integer codes: real = scale * (code - zero_point)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .dtypes import Array, TypeLike, as_type
from .errors import InputError
from .fixed_point import round_half_away

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Quantization:
    """One scale and zero point for a whole tensor, or one of each per channel along `axis`."""

    __slots__ = ("axis", "scales", "zero_points")
    scales: Array  #: Always a flat float32 array, as in the file.
    zero_points: Array  #: Always a flat int64 array of the same length.
    axis: int

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0) -> None:
        self.scales = np.array(scale, np.float32).reshape(-1)
        points = np.array(zero_point, np.int64).reshape(-1)
        if len(points) not in (1, len(self.scales)) or not len(self.scales):
            raise InputError(f"{len(self.scales)} scales need one zero point or one each, not {len(points)}.")
        self.zero_points = points.repeat(len(self.scales) // len(points))
        self.scales.flags.writeable = self.zero_points.flags.writeable = False
        self.axis = axis

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> Any:
        """The real distance between neighbouring codes: a float, or an array if per channel."""
        return self.scales if self.per_channel else float(self.scales[0])

    @property
    def zero_point(self) -> Any:
        """The code that means 0.0: an int, or an array if per channel."""
        return self.zero_points if self.per_channel else int(self.zero_points[0])

    def codes(self, real: ArrayLike) -> Array:
        """The nearest codes before any clamping, as float64. The runtimes divide in float32, so we do."""
        if not np.all((self.scales > 0) & np.isfinite(self.scales)):
            raise InputError(f"cannot quantize with {self}: a scale must be a positive number.")
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.asarray(real, np.float32)
            scale, zero_point = self._lined_up_with(values)
            return np.asarray(round_half_away(values / scale).astype(np.float64) + zero_point)

    def quantize(self, real: ArrayLike, dtype: TypeLike = "int8") -> Array:
        """Real values as codes: divide, round halves away from zero, add the zero point, clamp."""
        codes, kind = self.codes(real), as_type(dtype)
        if np.isnan(codes).any():
            raise InputError("NaN has no integer code. Replace it first, for example with np.nan_to_num.")
        lowest, highest = kind.range
        stored = np.asarray(codes.clip(lowest, math.nextafter(highest + 1, 0))).astype(kind.numpy)
        # float64 cannot hold 2**63 - 1, so the last code of a 64-bit type is put in as an integer.
        return np.where(codes >= highest, highest, stored) if kind.bits == 64 else stored

    def saturated(self, real: ArrayLike, dtype: TypeLike = "int8") -> Array:
        """Which values lie beyond the last code, so that `quantize` clamps them."""
        codes, (lowest, highest) = self.codes(real), as_type(dtype).range
        return np.asarray((codes < lowest) | (codes > highest))

    def dequantize(self, codes: ArrayLike) -> Array:
        """Codes as float32 real values."""
        values = np.asarray(codes)
        scale, zero_point = self._lined_up_with(values)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((values.astype(np.int64) - zero_point).astype(np.float32) * scale)

    def real_range(self, dtype: TypeLike = "int8") -> tuple[Any, Any]:
        """The real values of the lowest and the highest code."""
        lowest, highest = as_type(dtype).range
        return (lowest - self.zero_point) * self.scale, (highest - self.zero_point) * self.scale

    def _lined_up_with(self, values: Array) -> tuple[Array, Array]:
        if not self.per_channel:
            return self.scales.reshape(()), self.zero_points.reshape(())
        if not -values.ndim <= self.axis < values.ndim or values.shape[self.axis] != len(self.scales):
            raise InputError(
                f"{len(self.scales)} scales do not fit axis {self.axis} of {list(values.shape)}."
            )
        shape = [1] * values.ndim
        shape[self.axis] = -1
        return self.scales.reshape(shape), self.zero_points.reshape(shape)

    def _key(self) -> tuple[bytes, bytes, int]:
        return self.scales.tobytes(), self.zero_points.tobytes(), self.axis if self.per_channel else 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantization) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        if not self.per_channel:
            return f"Quantization(scale={self.scale:.6g}, zero_point={self.zero_point})"
        span = f"{self.scales.min():.3g} to {self.scales.max():.3g}"
        return f"Quantization({len(self.scales)} scales from {span}, axis={self.axis})"
