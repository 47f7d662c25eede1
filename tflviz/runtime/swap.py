"""Running somebody's own function in place of a kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflviz.core import Array, InputError
from tflviz.kernels import Operand, Step


def run_swapped(function: Callable[..., Any], step: Step, inputs: Sequence[Array | None]) -> list[Array]:
    """Call `function(op, *inputs)` on copies, and hold its result to the output's shape and type."""
    result = function(step.node, *(x if x is None else x.copy() for x in inputs))
    outputs = step.node.outputs
    results = result if len(outputs) != 1 and isinstance(result, list | tuple) else [result]
    whose = f"your {step.node.name}, at operator {step.operator.index},"
    if len(results) != len(outputs):
        raise InputError(f"{whose} returned {len(results)} arrays. Return a list of {len(outputs)}.")
    return [_stored(np.asarray(values), y, whose)[None] for values, y in zip(results, outputs, strict=True)]


def _stored(values: Array, y: Operand, whose: str) -> Array:
    if values.dtype.kind not in "biufc" or (y.settled and values.shape != y.shape):
        raise InputError(f"{whose} returned {values.dtype} {list(values.shape)}. Return the values of {y}.")
    stored = values.astype(y.dtype.numpy)
    if y.dtype.is_integer and not np.array_equal(stored, values):
        wrong = values[stored != values].flat[0]
        raise InputError(
            f"{whose} returned {wrong}, which {y.dtype} cannot hold. Round and clamp the result."
        )
    return stored
