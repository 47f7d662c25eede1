"""What one layer loses to quantization, summed over any number of samples, and the likely cause."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tflviz.core import Array, printable
from tflviz.kernels import Operand
from tflviz.kernels.registry import resolve
from tflviz.model import Operator

from .calibration import by_channel
from .pairing import constant_values, to_real

BINS = 128  # of the histogram, which covers the range and half as much again on each side
HEALTHY_DB = 30  # an error of 3%. Rounding to 8 bits usually leaves 35 to 45 dB.
#: The specification fixes these operators' output ranges, so calibration is not to blame for them.
FIXED_RANGE = {"SOFTMAX", "LOGISTIC", "TANH", "L2_NORMALIZATION"}
PICKS = {
    "SELECT",
    "SELECT_V2",
    "MINIMUM",
    "MAXIMUM",
    "MAX_POOL_2D",
}  # each output is one of the input's codes


def decibels(signal: float, noise: float) -> float:
    """`sqnr_db`, from sums of squares."""
    if not noise:
        return math.inf
    return 10 * math.log10(signal / noise) if signal / noise > 0 else -math.inf


def percent(db: float) -> str:
    """A ratio in decibels as the error's size against the signal's: 40 dB is 1%."""
    share = 100 * 10 ** (-max(db, -60) / 20)
    return "over 1,000%" if share > 1000 else f"{share:.0f}%" if share >= 10 else f"{share:.2g}%"


def energy(values: Array, channels: int = 1) -> Array:
    """The sum of squares in each channel, which is the last axis."""
    rows = values.reshape(-1, channels)
    sums = np.einsum("ij,ij->j", rows, rows).astype(np.float64)
    return np.asarray(sums if np.isfinite(sums).all() else np.square(rows, dtype=np.float64).sum(axis=0))


class Tally:
    """Running sums for one tensor. Its size does not depend on how many samples were added."""

    def __init__(self, y: Operand) -> None:
        self.y, grid = y, y.quantization
        self.channels = y.shape[-1] if y.rank > 1 and y.settled else 1
        self.signal, self.added = np.zeros(self.channels), np.zeros(self.channels)
        self.noise = self.clipping = self.rounding = self.from_input = 0.0
        self.later_signal = self.later_noise = 0.0  #: At the next layer with weights, from this one's error.
        self.count = self.clipped = 0
        self.inherited: float | None = None
        self.low, self.high = math.inf, -math.inf
        self.grid = grid if grid and y.dtype.is_integer and not grid.per_channel else None
        self.range = self.grid.real_range(y.dtype) if self.grid else None
        self.seen = np.zeros(1 << y.dtype.bits if self.grid and y.dtype.bits <= 16 else 0, bool)
        self.histogram = np.zeros(BINS, np.int64)

    def add(self, real: Array, stored: Array, nearest: Array, own_error: Array) -> None:
        """`real` is the float model's tensor, `stored` the other's, and `nearest` the best it could be."""
        error, rounding = to_real(self.y, stored) - real, nearest - real
        if not (finite := np.isfinite(real)).all():  # such as a mask's -inf, which no error can be a share of
            real, error, rounding, own_error = (
                np.where(finite, x, 0) for x in (real, error, rounding, own_error)
            )
        self.signal += energy(real, self.channels)
        self.added += energy(own_error, self.channels)
        self.noise += energy(error, self.channels).sum()
        self.count += real.size
        low, high = float(real.min()), float(real.max())
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.grid is None or self.range is None:
            return
        (first, last), lost = self.range, 0.0
        if low < first or high > last:
            beyond = rounding[self.grid.saturated(real, self.y.dtype)]
            self.clipped, lost = self.clipped + beyond.size, energy(beyond).sum()
        self.clipping += lost
        self.rounding += max(energy(rounding, self.channels).sum() - lost, 0)
        if self.seen.size:
            self.seen[stored.reshape(-1)] = True  # a negative code counts from the end
        places = (real - np.float32(first)) * np.float32(BINS / 2 / (last - first)) + BINS // 4
        self.histogram += np.bincount(
            np.fmin(np.fmax(places, 0), BINS - 1).astype(np.intp).ravel(), minlength=BINS
        )

    @property
    def power(self) -> float:
        """The mean square that errors are measured against."""
        return self.inherited or float(self.signal.sum()) / max(self.count, 1)

    def inherit(self, inputs: Sequence[Tally]) -> None:
        """Of values that are zero but for float rounding, any error is a huge share. Use the inputs' size."""
        fed = min((x.power for x in inputs), default=0)
        if self.power < 1e-10 * min(fed, 100):
            self.inherited = fed

    @property
    def filled(self) -> float:
        """The share of the tensor's range that the float values, and zero, span."""
        assert self.range is not None
        return float((max(self.high, 0) - min(self.low, 0)) / (self.range[1] - self.range[0]))

    @property
    def is_too_wide(self) -> bool:
        return self.range is not None and 0 < self.filled < 1 / 6


class Weights(NamedTuple):
    """How a layer's weights came through quantization."""

    sqnr_db: float
    excess: float  #: The error's energy, as a multiple of the most that rounding can cause.
    channel: int | None  #: With one scale for all channels, the one that is left the fewest codes.
    reach: float  #: That channel's largest weight, in steps.

    @classmethod
    def of(cls, op: Operator, stored: Operand, original: Operand) -> Weights:
        real, grid = constant_values(original), stored.quantization
        signal, noise = float(energy(real)[0]), float(energy(constant_values(stored) - real)[0])
        if grid is None or not stored.dtype.is_integer:
            return cls(decibels(signal, noise), noise / (signal * 1e-5 or 1), None, math.inf)
        most = real.size * float(np.square(grid.scales, dtype=np.float64).mean()) / 4
        axis = -1 if op.name in ("DEPTHWISE_CONV_2D", "BATCH_MATMUL") else 0
        reach = np.abs(by_channel(real.reshape(stored.shape), axis)).max(axis=1) / grid.scales[0]
        if grid.per_channel or len(reach) < 2 or not reach.any():
            return cls(decibels(signal, noise), noise / (most or 1), None, math.inf)
        channel = int(np.where(reach > 0, reach, np.inf).argmin())
        return cls(decibels(signal, noise), noise / (most or 1), channel, float(reach[channel]))


class Layer:
    """One operator of the quantized model, beside the float model. More decibels mean less error."""

    def __init__(
        self, op: Operator, float_tensor: int, tally: Tally, weights: Weights | None, source: Tally | None,
        fed_by: Sequence[Tally],
    ) -> None:  # fmt: skip
        """`source` is the model's input, if this layer reads it and so answers for its rounding."""
        self.operator, self.name, self._op = op.index, op.name, op
        self.tensor, self.float_tensor = tally.y.info.index, float_tensor
        tally.inherit(fed_by)
        #: The float values cancel, as in the mean of centred ones. Errors are then a share of the input.
        self.cancels = tally.inherited is not None
        signal, added = tally.power * tally.count, float(tally.added.sum())
        self.sqnr_db = decibels(signal, tally.noise)  #: With the error of all earlier layers.
        self.added_db = decibels(signal, added)  #: With this layer's alone, fed the float model's values.
        later = decibels(tally.later_signal, tally.later_noise)
        #: What its error becomes in the next layer with weights, if that makes it over three times larger.
        self.magnified_db = later if -math.inf < later < min(self.added_db - 10, HEALTHY_DB) else None
        self.count = tally.count
        #: How many values lie beyond the range. A probability of 1, which is stored as 255/256, does not.
        self.clipped = 0 if op.name in FIXED_RANGE else tally.clipped
        self.saturated = self.clipped / tally.count  #: The share of values beyond the range.
        self.range, self.float_range = tally.range, (tally.low, tally.high)
        self.codes = tally.seen.size or None  #: How many the type has.
        self.codes_used = int(np.count_nonzero(tally.seen)) if self.codes else None
        #: `added_db` for each channel; NaN for one that the float model leaves at zero.
        self.channel_db = np.where(
            (tally.signal > 0) & (not self.cancels), 10 * np.log10(tally.signal / tally.added), np.nan
        )
        lossy = np.nan_to_num(self.channel_db, nan=np.inf, posinf=np.inf)
        self.worst_channel = int(lossy.argmin()) if len(lossy) > 1 and lossy.min() < np.inf else None
        self.weights_db = weights.sqnr_db if weights else None
        from_input = source is not None and source.range is not None and tally.from_input > added / 2
        self._shown = source if source and from_input else tally
        cause = self._cause(tally, weights, added, fed_by)
        #: "clipping", "outlier", "per-tensor weights", "uneven channels", "different weights",
        #: "mismatched scales", "overflow", "rounding" or "exact".
        self.cause = cause[0]
        self.explanation = cause[1]  #: The same in sentences, with its numbers and a cure.

    @property
    def harm_db(self) -> float:
        """What layers are ranked by: `added_db`, unless the next layer magnifies the error."""
        return self.added_db if self.magnified_db is None else self.magnified_db

    @property
    def is_faulty(self) -> bool:
        """Whether it adds more error than is usual, for a reason that can be mended."""
        return self.harm_db < HEALTHY_DB and self.cause != "rounding"

    @property
    def title(self) -> str:
        return f"operator {self.operator} ({printable(self.name, 40)})"

    def histogram(self) -> Spread | None:
        """The float values over the range that `explanation` speaks of; None for a float tensor."""
        if self._shown.range is None:
            return None
        low, high = self._shown.range
        edges = np.linspace(low - (high - low) / 2, high + (high - low) / 2, BINS + 1)
        whose = "output" if self._shown.y.info.index == self.tensor else "input"
        return Spread(edges, self._shown.histogram, (low, high), (self._shown.low, self._shown.high), whose)

    def _cause(
        self, tally: Tally, weights: Weights | None, added: float, fed_by: Sequence[Tally]
    ) -> tuple[str, str]:
        if not added:
            return "exact", "It adds no error."
        if not math.isfinite(added):
            return "overflow", "It gives infinity or NaN where the float model does not. Keep it in float32."
        shown, poor = self._shown, self.harm_db < HEALTHY_DB
        whose = "Its" if shown is tally else "The model's input's"
        own = added if shown is tally else shown.clipping + shown.rounding
        calibrated = shown.range is not None and (shown is not tally or self.name not in FIXED_RANGE)
        if calibrated and shown.clipping > own / 3 and (words := _clipping(shown, whose)):
            return (
                "clipping",
                f"{words} {'Calibrate with data like these inputs.' if poor else 'That is mild.'}",
            )
        from_weights = shown is tally and tally.clipping + tally.rounding < added / 2
        copies = resolve(self._op).pattern == "layout" or self.name in PICKS
        grids = {x.grid for x in (*fed_by, tally)}
        if poor and from_weights and copies and len(grids - {None}) > 1:
            return "mismatched scales", (
                "It copies codes unchanged, but its input and output have different scales or zero points, "
                "so their meaning changes. That is the converter's fault: try another version of it."
            )
        if weights and from_weights and weights.excess > 2:
            return "different weights", (
                f"Its weights differ from the float model's by {percent(weights.sqnr_db)}, which is more "
                "than rounding. Was one of the two trained further, or were the weights clipped?"
            )
        if weights and poor and weights.reach < 16 and (from_weights or self.magnified_db is not None):
            return "per-tensor weights", (
                f"Its weights are quantized per-tensor: all channels share one scale, on which the largest "
                f"weight of channel {weights.channel} is {weights.reach:.2g} steps. Quantize per channel."
            )
        if (
            calibrated
            and poor
            and not (from_weights or self.cancels)
            and (words := _outlier(shown, whose, self.added_db))
        ):
            return "outlier", words
        if self.magnified_db is not None and self.worst_channel is not None and calibrated:
            return "uneven channels", (
                f"Its channels differ in size but share one range, so channel {self.worst_channel} is off by "
                f"{percent(self.channel_db[self.worst_channel])}. Even them out, or use 16-bit activations."
            )
        where = "of its output" if shown is tally else "of the model's input"
        if from_weights:
            where = "of its weights and within its arithmetic" if weights else "within its arithmetic"
        cure = "More bits, or training with quantization, would help." if poor else "That much is normal."
        return "rounding", f"The error is rounding {where}. {cure}"

    def __repr__(self) -> str:
        return f"{self.title}: {self.sqnr_db:.1f} dB, {self.added_db:.1f} dB alone. {self.explanation}"


class Spread(NamedTuple):
    """A histogram of float values. The first and last bins also hold everything further out."""

    edges: Array
    counts: Array
    range: Sequence[float]  #: What the quantized tensor can hold.
    float_range: Sequence[float]
    whose: str  #: "output", or "input" for the model's.


def _clipping(tally: Tally, whose: str) -> str | None:
    assert tally.range is not None
    first, last = tally.range
    reach, end = (tally.high, last) if tally.high - last > first - tally.low else (tally.low, first)
    if abs(reach - end) < 2 * (last - first) / 255:
        return None
    return (
        f"{whose} range is too narrow, so there is clipping (saturation): {tally.clipped:,} of "
        f"{tally.count:,} values lie beyond it. The float model reaches {reach:.4g}, and the range ends at "
        f"{end:.4g}."
    )


def times(tally: Tally) -> str:
    """How many times wider the range is than the values."""
    return f"{1 / tally.filled:,.0f}" if tally.filled > 1e-6 else f"{1 / tally.filled:.0e}"


def _outlier(tally: Tally, whose: str, added_db: float) -> str | None:
    assert tally.range is not None
    covers = "{} range is {:.4g} to {:.4g}".format(whose, *tally.range)
    if tally.is_too_wide:
        culprit = "a wrong or wrongly scaled sample in the representative data"
        if tally.filled < 1e-6:
            culprit = "a huge constant nearby, such as an attention mask of -1e9"
        return (
            f"{covers}, {times(tally)} times wider than the float values, which lie between "
            f"{tally.low:.4g} and {tally.high:.4g}. An outlier in calibration does that: look for {culprit}."
        )
    typical = math.sqrt(tally.signal.sum() / tally.count)
    if added_db < 20 and max(tally.high, -tally.low) > 30 * typical > 0:
        return (
            f"{covers}, stretched by a few outliers: a typical value is {typical:.2g}. Bound them, as "
            "ReLU6 does, or use 16-bit activations."
        )
    return None
