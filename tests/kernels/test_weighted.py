"""CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV and FULLY_CONNECTED against both runtimes."""

import numpy as np
import pytest

import tflviz
from tests.kernels.harness import (
    assert_matches,
    assert_refused,
    random_inputs,
    random_quantization,
    random_values,
)
from tests.oracles import RUNTIMES, real_run
from tflviz.core import Quantization, Window
from tflviz.kernels import REGISTRY
from tflviz.model import Builder

OPERATORS = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]
FORMS = [(name, form) for name in OPERATORS for form in REGISTRY[name, None].litert]


def random_geometry(rng, name):
    """Input, weight and output shapes that fit together, and the options."""
    batch, depth, units = (int(rng.integers(1, n)) for n in (3, 9, 9))
    if name == "FULLY_CONNECTED":
        keep, depth = bool(rng.integers(2)), int(rng.integers(1, 80))
        options = {"keep_num_dims": keep, "asymmetric_quantize_inputs": bool(rng.integers(2))}
        return (batch, 5, depth), (units, depth), (batch, 5, units) if keep else (batch * 5, units), options
    padding = str(rng.choice(["SAME", "VALID"]))
    dilations = [1, 1] if name == "TRANSPOSE_CONV" else rng.integers(1, 3, 2).tolist()
    rows, columns = (
        Window(int(rng.integers(7, 13)), *rng.integers(1, 4, 2).tolist(), d, padding) for d in dilations
    )
    options = {"padding": padding, "stride_h": rows.stride, "stride_w": columns.stride}
    large, small, kernel = ((getattr(rows, n), getattr(columns, n)) for n in ("size", "output", "kernel"))
    if name == "TRANSPOSE_CONV":
        return (batch, *small, depth), (units, *kernel, depth), (batch, *large, units), options
    options |= {"dilation_h_factor": rows.dilation, "dilation_w_factor": columns.dilation}
    if name == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"] = times = int(rng.choice([1, 1, 2, 3]))
        return (batch, *large, depth), (1, *kernel, depth * times), (batch, *small, depth * times), options
    groups = int(rng.choice([1, 1, 2, 3]))
    return (
        (batch, *large, depth * groups),
        (units * groups, *kernel, depth),
        (batch, *small, units * groups),
        options,
    )


def random_layer(rng, name, form, bias_type=None, weight_zero_point=0, **changes):
    dtype, _, weight_type = form.partition("*")
    weight_type, axis = weight_type or dtype, 3 if name == "DEPTHWISE_CONV_2D" else 0
    x_shape, w_shape, y_shape, options = random_geometry(rng, name)
    options["fused_activation_function"] = str(rng.choice(["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]))
    channels, weights = y_shape[-1], random_values(rng, w_shape, weight_type)
    x_grid, y_grid, w_grid, b_grid = (
        random_quantization(rng, dtype),
        random_quantization(rng, dtype),
        None,
        None,
    )
    bias = random_values(rng, channels, "float32")
    if weight_type != "float32":
        # Scales that spread the outputs over the range, but for a tiny one and a huge one.
        typical = 2.0 ** -round(
            np.log2(np.sqrt(weights.size / channels) * (8 if weight_type == "int4" else 128))
        )
        per_channel = dtype != "uint8" and (rng.random() < 0.7 or dtype == "float32")
        scales = typical * np.where(rng.random(channels) < 0.3, 1, rng.uniform(0.5, 2, channels))
        scales[1:] *= rng.choice([1, 1, 1, 1, 2.0**-9, 1e-7, 200], channels - 1)
        zero_point = int(rng.integers(100, 156)) if dtype == "uint8" else weight_zero_point
        w_grid = Quantization(
            scales if per_channel and not weight_zero_point else scales[0], zero_point, axis
        )
        if dtype != "uint8":
            np.moveaxis(weights, axis, 0)[rng.random(channels) < 0.1] = 0  # dead channels
    if x_grid:
        b_grid = Quantization(x_grid.scale * w_grid.scales)
        bias = (
            (bias / b_grid.scales)
            .clip(-(2**30), 2**30)
            .astype(bias_type or ("int64" if dtype == "int16" else "int32"))
        )
    b = Builder()
    inputs = [
        b.input(x_shape, dtype, x_grid),
        b.constant(weights, w_grid, weight_type),
        b.constant(bias, b_grid),
    ]
    if bias_type == "none" or (
        name != "CONV_2D"
        and not bias_type
        and rng.random() < 0.2
        and (name, dtype) != ("DEPTHWISE_CONV_2D", "float32")
    ):
        inputs.pop()
    if name == "TRANSPOSE_CONV":
        inputs = [b.constant(list(y_shape)), inputs[1], inputs[0], *inputs[2:]]
    return b.build(b.op(name, inputs, y_shape, dtype, y_grid, **options | changes))


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_random_layers_match(name, form, seeds=range(8)):
    ran = set()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        model = random_layer(rng, name, form)
        runtimes = RUNTIMES if form in REGISTRY[name, None].micro else ["litert"]
        ran.update(assert_matches(model, *random_inputs(rng, model), runtimes=runtimes))
    assert ran == set(runtimes)
