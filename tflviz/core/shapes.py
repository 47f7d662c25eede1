"""Shapes: where an element lies in memory, how two shapes broadcast, and how a window slides."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

from .errors import InputError, NotFoundError

Shape: TypeAlias = tuple[int, ...]


class RuntimeShape(tuple[int, ...]):
    """A tensor's sizes, outermost first. Its `len()` is the rank. The last axis is adjacent in memory."""

    def __new__(cls, dims: Iterable[int] = ()) -> RuntimeShape:
        return super().__new__(cls, (int(size) for size in dims))

    @property
    def flat_size(self) -> int:
        """The number of elements; a scalar has one."""
        return math.prod(self)

    @property
    def strides(self) -> Shape:
        """How many elements one step along each axis skips."""
        return tuple(math.prod(self[axis + 1 :]) for axis in range(len(self)))

    def offset(self, *index: int | Sequence[int]) -> int:
        """The position in memory, in elements, of `offset(0, 2, 1)` or `offset((0, 2, 1))`."""
        at = [int(i) for part in index for i in (part if isinstance(part, Iterable) else [part])]
        if len(at) != len(self) or not all(0 <= i < size for i, size in zip(at, self, strict=True)):
            raise NotFoundError(f"shape {list(self)} has no element {at}. Each axis counts from 0.")
        return sum(i * stride for i, stride in zip(at, self.strides, strict=True))

    def index_at(self, offset: int) -> Shape:
        """The index of the element at this position in memory."""
        if not 0 <= offset < self.flat_size:
            raise NotFoundError(
                f"shape {list(self)} has {self.flat_size} elements, so none at offset {offset}."
            )
        return tuple(offset // stride % size for stride, size in zip(self.strides, self, strict=True))

    def __repr__(self) -> str:
        return f"RuntimeShape({list(self)})"


def broadcast_shapes(a: Sequence[int], b: Sequence[int]) -> Shape:
    """Line both up at the last axis; sizes must be equal, or one of them 1, which is then repeated."""
    result = []
    for back, (left, right) in enumerate(zip_longest(reversed(a), reversed(b), fillvalue=1), start=1):
        if left != right and 1 not in (left, right):
            raise InputError(
                f"shapes {list(a)} and {list(b)} do not broadcast: on axis {-back}, "
                f"{left} and {right} differ and neither is 1."
            )
        result.append(right if left == 1 else left)
    return tuple(reversed(result))


class Window(NamedTuple):
    """A window that slides along one axis of `size` cells."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    padding: str = "VALID"

    @property
    def span(self) -> int:
        """Cells from the first tap to the last."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def output(self) -> int:
        """How many positions the window takes."""
        if min(self.kernel, self.stride, self.dilation) < 1 or self.padding not in ("SAME", "VALID"):
            raise InputError(
                f"kernel, stride and dilation must be 1 or more, and padding SAME or VALID: {self}."
            )
        if self.padding == "SAME":
            return -(-self.size // self.stride)
        return max((self.size - self.span) // self.stride + 1, 0)

    @property
    def pads(self) -> tuple[int, int]:
        """Cells of padding before and after. An odd one goes after, so SAME is not symmetric."""
        total = max((self.output - 1) * self.stride + self.span - self.size, 0) if self.output else 0
        return total // 2, total - total // 2

    def taps(self, position: int) -> range:
        """The input cells that one output reads. Those outside 0..size-1 are padding."""
        first = position * self.stride - self.pads[0]
        return range(first, first + self.span, self.dilation)
