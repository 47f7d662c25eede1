"""Time `explain`, its picture and `first_difference`.   python benchmarks/explain.py [MODEL ...]"""

import sys
import time
from functools import partial

import numpy as np

import tflviz
from tflviz.views.display import picture_of


def milliseconds(function, repeats=3):
    """The least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(1000 * (time.process_time() - start))
    return min(times)


def measure(model):
    rng = np.random.default_rng(0)
    inputs = [rng.random(model.tensors[i].shape, np.float32) for i in model.inputs]
    trace = tflviz.run(model, *inputs)
    other = tflviz.run(model, *inputs, choices={"rounding": "xnnpack"})
    middles = [(op.index, trace[op.outputs[0]].size // 2) for op in model.operators]

    def draw(*element):
        return picture_of(trace.explain(*element)).markup

    print(f"{model.name} ({len(middles)} operators)")
    for name, function in ("explain", trace.explain), ("explain and draw", draw):
        times = [milliseconds(partial(function, *element)) for element in middles]
        print(f"  {name}: median {np.median(times):.1f} ms, worst {max(times):.1f} ms")
    print(f"  first_difference, none: {milliseconds(lambda: trace.first_difference(trace)):.1f} ms")
    print(
        f"  first_difference and its cause: {milliseconds(lambda: str(trace.first_difference(other))):.1f} ms"
    )


if __name__ == "__main__":
    for model in map(tflviz.load, sys.argv[1:]) if sys.argv[1:] else [tflviz.sample("mobile_int8")]:
        measure(model)
