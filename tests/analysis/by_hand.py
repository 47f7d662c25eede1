"""A quantized convolution as a student might write it, with a switch for each usual mistake."""

import math

import numpy as np

RAMP = ((np.arange(490) * 7) % 41 + 63).astype(np.int8)


def convolve(model, op, x, *mistakes):
    """A SAME or VALID int8 CONV_2D with a fused ReLU at the zero point, if any. Uses none of our kernels."""
    operator = model.operators[op]
    data, weights, bias, out = (model.tensors[i] for i in (*operator.inputs, operator.outputs[0]))
    w, zero, out_zero = (
        weights.array().astype(np.int64),
        data.quantization.zero_point,
        out.quantization.zero_point,
    )
    stride, x = operator.options["stride_h"], x.reshape(data.shape[1:]).astype(np.int64)
    pads = []
    for axis, name in (0, "extra padding row on top"), (1, "extra padding column on the left"):
        total = max((out.shape[axis + 1] - 1) * stride + w.shape[axis + 1] - x.shape[axis], 0)
        first = name in mistakes or "extra padding on top and on the left" in mistakes
        pads.append((total // 2, total - total // 2)[:: -1 if first else 1])
    if "padded with 0" in mistakes:
        x = np.pad(x, [*pads, (0, 0)]) - zero
    elif "input zero point subtracted in 8 bits" in mistakes:
        x = np.pad(x.astype(np.int8) - np.int8(zero), [*pads, (0, 0)]).astype(np.int64)
    else:
        sign = (
            0
            if "input zero point forgotten" in mistakes
            else -1
            if "input zero point added" in mistakes
            else 1
        )
        x = np.pad(x - sign * zero, [*pads, (0, 0)])
    w = w[:, ::-1, ::-1] if "kernel flipped" in mistakes else w
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[1:3], (0, 1))[::stride, ::stride]
    total = np.einsum("rcihw,ohwi->rco", windows, w)
    total = total.astype(np.int8).astype(np.int64) if "summed in 8 bits" in mistakes else total
    total = total + (0 if "bias forgotten" in mistakes else bias.array())
    total = total.astype(np.int16).astype(np.int64) if "summed in 16 bits" in mistakes else total

    ratios = data.quantization.scale * weights.quantization.scales.astype(float) / out.quantization.scale
    ratios = ratios[:1] if "one scale for all channels" in mistakes else ratios
    if "rounded once" in mistakes:
        steps = np.round(total * ratios)
    elif "truncated" in mistakes:
        steps = np.trunc(total * ratios)
    elif "truncated after adding the zero point" in mistakes:
        steps = np.trunc(total * ratios + out_zero) - out_zero
    else:
        fractions, shifts = np.array([math.frexp(ratio) for ratio in ratios]).T
        high = (total * np.round(fractions * 2**31).astype(np.int64) + 2**30) >> 31
        steps = np.sign(high) * np.floor(np.abs(high) * 2.0**shifts + 0.5)
    codes = steps.astype(np.int64) + (0 if "output zero point forgotten" in mistakes else out_zero)
    if "not clamped" in mistakes:
        return codes
    return (codes if "wrapped, not clamped" in mistakes else codes.clip(-128, 127)).astype(np.int8)
