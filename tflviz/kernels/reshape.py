"""Operators that give the same bytes another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .contract import Node, Prepared
from .movement import USUAL, integers, require_inputs
from .registry import kernel

EVERY = f"{USUAL} bool float16 float64 uint16 uint32 uint64 complex64"


def _viewed(shape: Sequence[int]) -> Prepared:
    return Prepared([tuple(shape)], lambda x: x.reshape(len(x), *shape), batched=True)


@kernel("RESHAPE", micro=EVERY, litert=f"{EVERY} string int4", pattern="layout", in_place="view")
def reshape(op: Node) -> Prepared:
    """The same values in the same order, under another shape. One size may be -1: whatever is left."""
    require_inputs(op, 1, 2)
    x, target = op.input(), op.optional(1)
    if op.choices.trusts_stored_shapes:
        wanted = list(op.output().shape)
    elif target and target.rank == 1 and target.dtype == "int32":
        wanted = integers(op, 1, "new shape")
    else:
        wanted = list(op.option("new_shape", None) or ())
        wanted = [] if wanted == [0] else wanted  # how old files spell a scalar
    op.require(wanted.count(-1) <= 1 and min(wanted, default=0) >= -1, f"{wanted} is not a shape")
    fixed = math.prod(size for size in wanted if size != -1)
    shape = [x.size // max(fixed, 1) if size == -1 else size for size in wanted]
    op.require(
        math.prod(shape) == x.size,
        f"its input {list(x.shape)} has {x.size:,} values, but its new shape {wanted} holds "
        f"{'a multiple of ' * (-1 in wanted)}{fixed:,}. That shape is part of the model: keep the input's "
        "size, or convert again for the size that you need",
    )
    return _viewed(shape)
