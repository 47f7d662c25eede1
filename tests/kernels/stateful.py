"""Help for testing operators that remember."""

import numpy as np

import tflviz
from tests.kernels.harness import assert_same, random_inputs, random_values
from tests.oracles import real_runs
from tflviz.core import Quantization, as_type


def weights(rng, builder, shape, dtype):
    """A constant whose real values are around ±0.3, so that few sums saturate."""
    if dtype == "float32":
        return builder.constant(rng.normal(0, 0.3, shape).astype(np.float32))
    highest, exponent = as_type(dtype).range[1], rng.uniform(-2, 0)
    scale = 2.0 ** (round(exponent) if rng.random() < 0.3 else exponent) / (highest + 1)
    return builder.constant(random_values(rng, shape, dtype).clip(-highest, highest), Quantization(scale))


def assert_state_lasts(rng, model, runtimes, count=4, **options):
    """One interpreter follows the real one through several invocations, and starts over when it is reset."""
    runs = [random_inputs(rng, model) for _ in range(count)]
    for runtime in runtimes:
        expected = real_runs(runtime, model, runs, keep=False, **options)
        interpreter = tflviz.Interpreter(model, runtime=runtime)
        interpreter.allocate_tensors()
        for turn in [*range(count), 0]:
            if turn == 0:
                interpreter.reset_all_variables()
            for index, x in zip(model.inputs, runs[turn], strict=True):
                interpreter.set_tensor(index, x)
            interpreter.invoke()
            for index, real in expected[turn].items():
                assert_same(interpreter.get_tensor(index), real, f"invocation {turn} on {runtime}")
