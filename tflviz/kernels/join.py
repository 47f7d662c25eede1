"""Operators that join tensors, or take one apart."""

from __future__ import annotations

import numpy as np

from tflviz.core import Array, round_half_away

from .contract import Node, Operand, Prepared
from .movement import (
    USUAL,
    axis_of,
    grid,
    per_sample,
    replaced,
    require_one_grid,
    require_one_type,
    require_rank,
)
from .registry import kernel


@kernel(
    "CONCATENATION",
    micro="float32 int8 int16 int32 int64 bool",
    litert=f"{USUAL} bool float16 uint32 int4",
    pattern="layout",
)
def concatenation(op: Node) -> Prepared:
    """The inputs end to end along one axis."""
    first, y = op.input(), op.output()
    parts = [op.input(position) for position in range(len(op.inputs))]
    activation = op.option("fused_activation_function", "NONE")
    op.require(activation == "NONE", f"it takes no fused {activation}. Make that a separate operator")
    op.require(len(parts) <= 10, f"Micro joins at most 10 tensors, not {len(parts)}. Join in steps", "micro")
    require_rank(op, first, 6, on="micro")
    require_one_type(op, y, *parts)
    if y.dtype == "int8":
        require_one_grid(op, y, *parts)
    if y.dtype == "int16":
        op.require(not any(x.zero_point for x in (y, *parts)), "int16 tensors need the zero point 0")
    reads = range(len(parts))
    if (
        op.runtime == "litert"
        and op.option("axis") == 0
        and all(not x.rank and x.value is not None for x in parts)
    ):
        return Prepared([(len(parts),)], lambda *arrays: np.stack(arrays, 1), reads, batched=True)
    axis = axis_of(op, op.option("axis"), first.rank)
    for x in parts:
        fits = x.rank == first.rank and replaced(x.shape, axis) == replaced(first.shape, axis)
        op.require(fits, f"{x} and {first} may differ only on axis {axis}")
    rescaled = y.dtype == "uint8" and any(grid(x) != grid(y) for x in parts)

    def joined(*arrays: Array) -> Array:
        if rescaled and arrays[0].dtype == np.uint8:  # element numbers only move
            arrays = tuple(_on_grid(codes, x, y) for codes, x in zip(arrays, parts, strict=True))
        return np.concatenate(per_sample(arrays), axis + 1)

    shape = replaced(first.shape, axis, sum(x.shape[axis] for x in parts))
    return Prepared([shape], joined, reads, batched=True)


def _on_grid(codes: Array, x: Operand, y: Operand) -> Array:
    """uint8 codes of x as codes of y. LiteRT does this one rescale in float32."""
    if grid(x) == grid(y):
        return codes
    ratio = np.float32(x.scale) * (np.float32(1) / np.float32(y.scale))
    real = codes.astype(np.float32) * ratio + np.float32(-x.zero_point) * ratio
    return np.asarray((round_half_away(real) + y.zero_point).clip(0, 255), np.uint8)
