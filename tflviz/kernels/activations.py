"""RELU and its relatives."""

from __future__ import annotations

from functools import partial

import numpy as np

from tflviz.core import Array, Quantization, quantize_multiplier, rounding_shift, saturate

from .contract import Node, Prepared
from .elementwise import require_symmetric, unary
from .quantize import CodesToCodes
from .registry import kernel
from .stages import ACTIVATION_BOUNDS, activation_range, centre, clamp

_activation = partial(kernel, pattern="elementwise", overlap=True)


@_activation("RELU", micro="float32 int8 int16", litert="float32 int8 uint8 int16")
@_activation("RELU6", micro="float32 int8 int16", litert="float32 int8 uint8 int16")
@_activation("RELU_N1_TO_1", litert="float32 int8 uint8")
@_activation("RELU_0_TO_1", litert="float32 int8 uint8")
def relu(op: Node) -> Prepared:
    """Hold x between two bounds."""
    x, y = op.input(), op.output()
    real = ACTIVATION_BOUNDS.get(op.name, (0.0, 1.0))
    if x.dtype.is_float:
        return unary(op, lambda values: clamp(values, real, y.dtype))
    if op.name == "RELU6" and not op.choices.relu6_rescales:
        low, high = Quantization(x.scale, x.zero_point).quantize(real, x.dtype).tolist()
        return unary(op, lambda codes: clamp(codes, (low, high), y.dtype))
    require_symmetric(op, x, y)
    return unary(op, stages := CodesToCodes(op, activation_range(op, real)), stages)


@_activation("HARD_SWISH", micro="float32 int8", litert="float32 int8 uint8")
def hard_swish(op: Node) -> Prepared:
    """x times a gate that rises from 0 at x = -3 to 1 at x = 3. Codes are worked on in 16 bits."""
    x, y = op.input(), op.output()
    if x.dtype.is_float:
        return unary(op, lambda values: values * (values + 3).clip(0, 6) / 6)
    fine_scale = np.dtype(op.choices.hard_swish_ratio_type).type(x.scale) / 128
    to_output, output_shift = _multiplier16(fine_scale / y.scale)
    to_gate, gate_shift = _multiplier16(fine_scale / (3 / 32768))
    op.require(output_shift <= 0, "its input's scale is 128 times its output's, or more")
    op.require(
        min(output_shift, gate_shift) > -16 and gate_shift < 32, "its scales are beyond 16-bit arithmetic"
    )

    def compute(codes: Array) -> Array:
        fine = 128 * centre(codes, x)
        if gate_shift > 0:
            gate = saturate(2 * _multiply16(saturate(fine << (gate_shift - 1), 16), to_gate), 16)
        else:
            gate = rounding_shift(_multiply16(fine, to_gate), -gate_shift)
        gated = ((gate + 32768) >> 1) * _multiply16(fine, to_output)
        steps = rounding_shift(np.sign(gated) * (np.abs(gated) >> 15), -output_shift)
        return clamp(steps + y.zero_point, y.dtype.range, y.dtype)

    return unary(op, compute)


def _multiplier16(ratio: float) -> tuple[int, int]:
    multiplier, shift = map(int, quantize_multiplier(ratio))
    return min((multiplier + 2**15) >> 16, 32767), shift


def _multiply16(a: Array, b: int) -> Array:
    return (a * b + 2**14) >> 15
