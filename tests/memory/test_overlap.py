"""Each overlap rule in the real Micro, with the output exactly its lead below the input."""

import numpy as np
import pytest

from tests.kernels.harness import random_inputs
from tests.oracles import real_run
from tflviz import Builder, Quantization
from tflviz.core import Window
from tflviz.kernels import REGISTRY, prepare
from tflviz.memory import offline
from tflviz.memory.overlap import lead

SHAPE = 2, 5, 6, 8
GRIDS = {"int8": Quantization(0.05, 3), "int16": Quantization(2.0**-12, 0)}
FIXED_OUTPUTS = {
    ("LOGISTIC", "int8"): Quantization(1 / 256, -128),
    ("SOFTMAX", "int8"): Quantization(1 / 256, -128),
    ("TANH", "int8"): Quantization(1 / 128, 0),
    **{(name, "int16"): Quantization(2.0**-15, 0) for name in ("LOGISTIC", "SOFTMAX", "TANH")},
}
BINARY = ("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB")


def weights(rng, b, shape, dtype, channels):
    if dtype == "float32":
        return [
            b.constant(rng.normal(0, 1, shape).astype(np.float32)),
            b.constant(np.ones(channels, np.float32)),
        ]
    bias = np.ones(channels, np.int32 if dtype == "int8" else np.int64)
    return [
        b.constant(rng.integers(-127, 128, shape, np.int8), Quantization(0.002, 0)),
        b.constant(bias, Quantization(0.002 * GRIDS[dtype].scale, 0)),
    ]


def windowed(rng, b, name, x, dtype):
    size, stride, padding = rng.integers(1, 4, 2), rng.integers(1, 3, 2), str(rng.choice(["SAME", "VALID"]))
    dilation = rng.integers(1, 3, 2) if "CONV" in name else [1, 1]
    sides = [
        Window(*map(int, axis), padding).output
        for axis in zip(SHAPE[1:3], size, stride, dilation, strict=True)
    ]
    options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
    if "POOL" in name:
        return b.op(name, [x], [2, *sides, 8], filter_height=size[0], filter_width=size[1], **options)
    options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    if name == "CONV_2D":
        channels = int(rng.integers(2, 20))
        shape = channels, *size, 8
    else:
        options["depth_multiplier"] = int(rng.integers(1, 4))
        channels = 8 * options["depth_multiplier"]
        shape = 1, *size, channels
    return b.op(name, [x, *weights(rng, b, shape, dtype, channels)], [2, *sides, channels], **options)


def one_operator(rng, name, dtype):
    b = Builder()
    x = b.input(SHAPE, dtype, GRIDS.get(dtype))
    if name in BINARY:
        y = b.op(name, [x, b.input(SHAPE[rng.integers(4) :], dtype, GRIDS.get(dtype))], SHAPE)
    elif name.endswith("_2D"):
        y = windowed(rng, b, name, x, dtype)
    elif name == "FULLY_CONNECTED":
        units = int(rng.integers(2, 14))
        y = b.op(name, [x, *weights(rng, b, (units, 8), dtype, units)], [60, units])
    elif name.startswith("PAD"):
        pads = rng.integers(0, 3, (4, 2), np.int32)
        y = b.op(name, [x, b.constant(pads)], SHAPE + pads.sum(axis=1))
    elif name == "TRANSPOSE":
        order = rng.permutation(4).tolist()
        y = b.op(name, [x, b.constant(order)], [SHAPE[axis] for axis in order])
    elif name == "SLICE":
        y = b.op(name, [x, b.constant([0, 0, 0, 0]), b.constant([2, 4, 6, 7])], [2, 4, 6, 7])
    elif name == "STRIDED_SLICE":
        y = b.op(
            name, [x, b.constant([0, 0, 0, 0]), b.constant(SHAPE), b.constant([1, 2, 1, 1])], [2, 3, 6, 8]
        )
    elif name == "DEPTH_TO_SPACE":
        y = b.op(name, [x], [2, 10, 12, 2], block_size=2)
    elif name in ("CAST", "DEQUANTIZE", "QUANTIZE"):
        other = {"CAST": "int32", "DEQUANTIZE": "float32"}.get(name, "int16" if dtype == "int8" else "int8")
        y = b.op(name, [x], SHAPE, other, GRIDS.get(other))
    else:
        options = {"SOFTMAX": {"beta": 1.0}, "LEAKY_RELU": {"alpha": 0.3}}.get(name, {})
        y = b.op(name, [x], SHAPE, dtype, FIXED_OUTPUTS.get((name, dtype)), **options)
    return b.build(y)


def result(model, inputs, distance=None):
    """Micro's output bytes, with the input `distance` above the output. On x86 any alignment will do."""
    if distance is not None:
        model = offline.with_offsets(model, {(0, model.outputs[0]): 4096, (0, 0): 4096 + distance}, "")
    return real_run("micro", model, *inputs, keep=False)[model.outputs[0]].tobytes()


@pytest.mark.parametrize("name", [r.builtin for r in REGISTRY.values() if r.overlap not in (None, "same")])
def test_the_lead_is_enough(name):
    rng, tried = np.random.default_rng(0), 0
    for dtype in ["float32", "int8", "int16"] * (2 if name.endswith("_2D") else 1):
        model = one_operator(rng, name, dtype)
        if prepare(model, "micro").errors() or (name, dtype) == (
            "RSQRT",
            "int8",
        ):  # which stops at a negative
            continue
        inputs = random_inputs(rng, model)
        if name in ("DIV", "RSQRT") and dtype != "float32":
            inputs = [np.maximum(x, 5) for x in inputs]
        needed, tried = lead(prepare(model, "micro").graph().steps[0], 0), tried + 1
        assert result(model, inputs, needed) == result(model, inputs), dtype
    assert tried


@pytest.mark.parametrize(
    "name",
    [
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "AVERAGE_POOL_2D",
        "FULLY_CONNECTED",
        "PAD",
        "TRANSPOSE",
        "DEPTH_TO_SPACE",
        "NEG",
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_one_element_less_corrupts_the_result(name, seed):
    rng = np.random.default_rng(seed)
    model = one_operator(rng, name, "float32")
    inputs, needed = random_inputs(rng, model), lead(prepare(model, "micro").graph().steps[0], 0)
    assert result(model, inputs, needed - 4) != result(model, inputs)


def test_a_broadcast_input_and_a_reduction_get_no_lead():
    b = Builder()
    x, row = b.input([4, 8]), b.input([8])
    total = b.op("ADD", [x, row], [4, 8])
    add, mean = prepare(b.build(b.op("MEAN", [total, b.constant([1])], [4])), "micro").graph().steps
    assert [lead(add, x), lead(add, row), lead(mean, total)] == [0, None, None]
