"""Operators that keep every value and change their order."""

from __future__ import annotations

from .contract import Node, Prepared
from .movement import USUAL, axis_of, integers, require_constant, require_inputs, require_rank
from .registry import kernel


@kernel("TRANSPOSE", micro="float32 int8 int16", litert=f"{USUAL} bool float16 int4", pattern="layout")
def transpose(op: Node) -> Prepared:
    """Output axis k is input axis permutation[k]."""
    require_inputs(op, 2)
    x = op.input()
    require_rank(op, x, 5 if op.runtime == "micro" else 8)
    require_constant(op, 1, "permutation")
    given = integers(op, 1, "permutation", rank=1)
    op.require(min(given, default=0) >= 0, f"Micro takes no negative axes, as in {given}", on="micro")
    order = [axis_of(op, axis, x.rank) for axis in given]
    op.require(sorted(order) == list(range(x.rank)), f"{given} does not name each axis of {x} once")
    axes = (0, *(axis + 1 for axis in order))
    shape = tuple(x.shape[axis] for axis in order)
    return Prepared([shape], lambda values: values.transpose(axes).copy(), batched=True)
