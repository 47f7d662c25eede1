"""What the operators that only move values have in common.

Their functions do not look at the values, so an explanation can run them on element numbers to see where
each output came from. Most are batched: axis k of the tensor is axis k + 1 of the array.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflviz.core import Array

from .contract import Node, Operand

USUAL = "float32 int8 uint8 int16 int32 int64"


def integers(op: Node, position: int, what: str, types: str = "int32", rank: int | None = None) -> list[int]:
    """The values of an input that holds sizes, axes or the like, in memory order."""
    x = op.input(position)
    op.require(str(x.dtype) in types.split(), f"its {what} must be {' or '.join(types.split())}, not {x}")
    op.require(rank in (None, x.rank), f"its {what} must have rank {rank}, not {x}")
    op.require(x.size <= 1 << 16, f"its {what} cannot be as large as {x}")
    return [int(value) for value in op.value(position).ravel().tolist()]


def require_constant(op: Node, position: int, what: str) -> None:
    """Micro plans its memory once, so it wants in the file whatever decides a shape."""
    reason = f"Micro needs its {what} to be a constant. Convert with fixed input sizes, batch size included"
    op.require(op.input(position).is_constant, reason, on="micro")


def require_rank(op: Node, x: Operand, most: int, least: int = 0, on: str | None = None) -> None:
    op.require(least <= x.rank <= most, f"it takes from {least} to {most} axes, not {x}", on)


def require_inputs(op: Node, *counts: int) -> None:
    wanted = " or ".join(map(str, counts))
    op.require(len(op.inputs) in counts, f"it takes {wanted} inputs, not {len(op.inputs)}")


def require_one_type(op: Node, *operands: Operand) -> None:
    for x in operands:
        op.require(x.dtype is operands[0].dtype, f"{x} must have the type of {operands[0]}")


def require_one_grid(op: Node, *operands: Operand, on: str | None = None) -> None:
    for x in operands:
        op.require(
            grid(x) == grid(operands[0]),
            f"it copies codes, so {x} needs the scale and zero point of {operands[0]}. QUANTIZE it first",
            on,
        )


def grid(x: Operand) -> tuple[float, int]:
    """The scale and zero point as the runtimes compare them: zeros if there are none."""
    return (float(x.quantization.scales[0]), int(x.quantization.zero_points[0])) if x.quantization else (0, 0)


def axis_of(op: Node, axis: int, rank: int) -> int:
    """An axis counted from the front; -1 is the last."""
    op.require(-rank <= axis < rank, f"there is no axis {axis} among {rank}")
    return axis % rank


def replaced(shape: Sequence[int], axis: int, *sizes: int) -> tuple[int, ...]:
    """A shape with these sizes, or none, in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def per_sample(arrays: Sequence[Array]) -> Sequence[Array]:
    """The arrays with equally long sample axes: one that all samples share is repeated."""
    count = max(map(len, arrays))
    return [x if len(x) == count else x.repeat(count, 0) for x in arrays]


def select(axis: int, part: slice | int) -> tuple[slice | int, ...]:
    """The index that takes `part` of one axis of a tensor, for every sample."""
    return (*[np.s_[:]] * (axis + 1), part)
