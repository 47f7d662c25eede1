"""Greedy placement: one buffer at a time, each into a gap between those that live at the same time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from tflviz.core import DEFAULT_TENSOR_ALIGNMENT, Array, align_up

#: From a size and the gaps, each from `floors[i]` up to `ceilings[i]`, to an offset. The last has no top.
Fit = Callable[[int, Array, Array], int]


def first_fit(size: int, floors: Array, ceilings: Array) -> int:
    """Micro's rule: the lowest gap that is large enough."""
    fitting = np.flatnonzero(ceilings - floors[:-1] >= size)
    return int(floors[fitting[0] if len(fitting) else -1])


def best_fit(size: int, floors: Array, ceilings: Array) -> int:
    """LiteRT's rule: the tightest gap that is large enough."""
    starts = floors + -floors % DEFAULT_TENSOR_ALIGNMENT
    choice, tightest = align_up(int(floors[-1]), DEFAULT_TENSOR_ALIGNMENT), None
    for gap in np.flatnonzero(ceilings - starts[:-1] >= size):
        # LiteRT measures a gap after aligning its start, but remembers its size from before.
        if tightest is None or ceilings[gap] - starts[gap] < tightest:
            choice, tightest = int(starts[gap]), ceilings[gap] - floors[gap]
    return choice


def place(
    sizes: Array,
    first: Array,
    last: Array,
    order: Iterable[int],
    fit: Fit,
    pinned: Mapping[int, int] | None = None,
) -> Array:
    """Each buffer's offset. Those in `pinned` go where it says, and then the rest are fitted in `order`."""
    offsets, placed = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), bool)
    for index, offset in (pinned or {}).items():
        offsets[index], placed[index] = offset, True
    for index in order:
        if placed[index]:
            continue
        rivals = np.flatnonzero(placed & (first <= last[index]) & (last >= first[index]))
        rivals = rivals[np.argsort(offsets[rivals], kind="stable")]
        floors = np.zeros(len(rivals) + 1, np.int64)
        np.maximum.accumulate(offsets[rivals] + sizes[rivals], out=floors[1:])
        offsets[index], placed[index] = fit(int(sizes[index]), floors, offsets[rivals]), True
    return offsets
