"""Operators that put a border around a tensor."""

from __future__ import annotations

import numpy as np

from tflviz.core import Array

from .contract import Node, Prepared
from .movement import (
    USUAL,
    integers,
    require_constant,
    require_inputs,
    require_one_grid,
    require_one_type,
    require_rank,
)
from .registry import kernel

MICRO, LITERT = "float32 int8 int16 int32", f"{USUAL} bool float16"


def _paddings(op: Node, types: str) -> list[tuple[int, int]]:
    """How many cells go before and after each axis."""
    x, table = op.input(), op.input(1)
    op.require(table.shape == (x.rank, 2), f"it needs two paddings for each axis of {x}, not {table}")
    sizes = integers(op, 1, "paddings", types)
    op.require(min(sizes, default=0) >= 0, f"its paddings {sizes} must not be negative")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


@kernel("PAD", micro=MICRO, litert=LITERT, pattern="layout", overlap=True)
@kernel("PADV2", micro=MICRO, litert=LITERT, pattern="layout", overlap=True)
def pad(op: Node) -> Prepared:
    """A border of the third input's value, or else of real zero, whose code is the zero point."""
    require_inputs(op, 2, 3)
    x, y, constant = op.input(), op.output(), op.optional(2)
    require_rank(op, x, 5)
    require_constant(op, 1, "paddings")
    pads = _paddings(op, "int32" if op.runtime == "micro" else "int32 int64 int16 int8")
    shape = tuple(before + size + after for size, (before, after) in zip(x.shape, pads, strict=True))
    inside = (..., *(slice(before, before + size) for size, (before, _) in zip(x.shape, pads, strict=True)))
    if op.runtime == "micro":
        quantized = x.dtype == "int8"
    else:
        quantized = x.dtype == "uint8" or (x.dtype in ("int8", "int16") and x.quantization is not None)
    zero = y.zero_point if quantized else 0
    if constant:
        require_one_type(op, x, constant)
        op.require(constant.size == 1, f"it pads with one value, not with {constant}")
        if quantized:
            require_one_grid(op, y, constant)
    elif zero:
        op.require(y.dtype.range[0] <= zero <= y.dtype.range[1], f"{y} cannot hold its zero point {zero}")

    def padded(values: Array, fill: Array | None = None) -> Array:
        result = np.empty((max(len(values), 1 if fill is None else len(fill)), *shape), values.dtype)
        if fill is None:
            result.fill(zero)
        else:
            result[...] = fill.reshape(-1, *[1] * len(shape))
        result[inside] = values
        return result

    return Prepared([shape], padded, reads=(0, 2) if constant else (0,), batched=True)
