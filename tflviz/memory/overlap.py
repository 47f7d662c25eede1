"""How far an output may run over its own input, with Micro's reference kernels.

These kernels write one element at a time, in memory order. When output element k is computed, k
elements have been written, and they must end at or below the lowest byte that element k reads. So the
output must start `lead = max over k of (bytes written - lowest byte read)` below the input. Both terms
are sums over the axes of k, so the maximum is found one axis at a time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from tflviz.core import Shape, Window
from tflviz.kernels import Node, Step
from tflviz.kernels.windows import Windows

#: Along one output axis: pairs of a position and the lowest input element read there. Where that grows in
#: a straight line, the two ends are enough.
Reads = Iterable[tuple[int, int]]
LONGEST_AXIS = 1 << 14  # positions that we are willing to visit one by one


def lead(step: Step, position: int) -> int | None:
    """How many bytes below its input `position` the output must start; None if it may not overlap."""
    node = step.node
    if step.prepared is None or len(node.outputs) != 1:
        return None
    x, y = node.input(position), node.output()
    if min(x.dtype.bits, y.dtype.bits) < 8 or not x.size or not y.size:
        return None
    if (found := _reads(step, position)) is None:
        return None
    shape, axes = found
    written, read = y.dtype.bits // 8, x.dtype.bits // 8
    return sum(
        max(index * stride * written - lowest * read for index, lowest in axis)
        for stride, axis in zip(_strides(shape), axes, strict=True)
    )


def keeps_bytes(step: Step) -> bool:
    """Whether the output is the first input under another shape, so that the two may share one place."""
    return step.prepared is not None and step.operator.builtin == "RESHAPE"


def _reads(step: Step, position: int) -> tuple[Shape, Sequence[Reads]] | None:
    node, name = step.node, step.operator.builtin
    if position == 0 and name in ("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"):
        return _window_reads(node)
    return None


def _window_reads(node: Node) -> tuple[Shape, Sequence[Reads]] | None:
    x, y = node.input(), node.output()
    if node.name.endswith("CONV_2D"):
        windows = Windows(node, x.shape, *node.input(1).shape[1:3])
    else:
        windows = Windows(node, x.shape, node.option("filter_height"), node.option("filter_width"))
    if y.rank != 4 or max(y.shape[1:]) > LONGEST_AXIS:
        return None
    image, row, pixel, _ = _strides(x.shape)
    inputs, outputs = x.shape[3], y.shape[3]
    if node.name == "CONV_2D":  # every output channel starts again from the first input channel
        channels = _line(outputs, 0)
    else:
        channels = [(c, c * inputs // outputs) for c in range(outputs)]
    return y.shape, [
        _line(y.shape[0], image),
        _taps(windows.rows, row),
        _taps(windows.columns, pixel),
        channels,
    ]


def _taps(window: Window, stride: int) -> Reads:
    """The first tap of each window that is not in the padding."""
    starts = range(-window.pads[0], window.size, window.stride)[: window.output]
    return [
        (i, stride * (start if start >= 0 else start % window.dilation)) for i, start in enumerate(starts)
    ]


def _line(count: int, stride: int) -> Reads:
    return [(0, 0), (count - 1, (count - 1) * stride)]


def _strides(shape: Shape) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]
