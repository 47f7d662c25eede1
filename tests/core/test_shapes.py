"""Offsets and broadcasting against NumPy; windows against counting."""

from itertools import product

import numpy as np
import pytest

from tflviz.core import InputError, NotFoundError, RuntimeShape, Window, broadcast_shapes


@pytest.mark.parametrize("dims", [(), (5,), (2, 3, 4), (1, 3, 1, 2, 2, 2)])
def test_offsets_are_numpys(dims):
    shape, array = RuntimeShape(dims), np.zeros(dims, np.int8)
    assert (len(shape), shape.flat_size, shape.strides) == (array.ndim, array.size, array.strides)
    for offset, index in enumerate(np.ndindex(dims)):
        assert shape.offset(index) == shape.offset(*index) == offset
        assert shape.index_at(offset) == index


@pytest.mark.parametrize("index", [(2, 0), (0, -1), (0,), (0, 0, 0)])
def test_an_index_outside_the_shape(index):
    with pytest.raises(NotFoundError, match=r"\[2, 3\]"):
        RuntimeShape([2, 3]).offset(index)


@pytest.mark.parametrize(("dims", "offset"), [([2, 3], 6), ([2, 3], -1), ([2, 0], 0)])
def test_an_offset_outside_the_shape(dims, offset):
    with pytest.raises(NotFoundError):
        RuntimeShape(dims).index_at(offset)


def test_broadcasting_is_numpys():
    shapes = [shape for rank in range(4) for shape in product((0, 1, 3), repeat=rank)]
    for a, b in product(shapes, shapes):
        try:
            expected = np.broadcast_shapes(a, b)
        except ValueError:
            with pytest.raises(InputError, match="neither is 1"):
                broadcast_shapes(a, b)
        else:
            assert broadcast_shapes(a, b) == expected


def test_windows_agree_with_counting():
    for size, kernel, stride, dilation in product(range(1, 12), range(1, 6), range(1, 5), range(1, 4)):
        starts = range(0, size, stride)
        placements = [[start + tap * dilation for tap in range(kernel)] for start in starts]
        valid, same = (Window(size, kernel, stride, dilation, padding) for padding in ("VALID", "SAME"))
        inside = [cells for cells in placements if cells[-1] < size]
        assert [list(valid.taps(i)) for i in range(valid.output)] == inside

        overhang, (before, after) = max(placements[-1][-1] - (size - 1), 0), same.pads
        assert before + after == overhang and after - before in (0, 1)
        assert [[cell + before for cell in same.taps(i)] for i in range(same.output)] == placements


def test_valid_never_pads_even_when_the_kernel_does_not_fit():
    assert Window(2, 5).output == 0
    assert Window(2, 5).pads == Window(9, 3, 2).pads == (0, 0)


def test_the_keyword_models_first_layer():
    rows, columns = Window(49, 10, 2, padding="SAME"), Window(10, 4, 2, padding="SAME")
    assert (rows.output, rows.pads, columns.output, columns.pads) == (25, (4, 5), 5, (1, 1))


@pytest.mark.parametrize(
    "window", [Window(5, 0), Window(5, 3, 0), Window(5, 3, 1, 0), Window(5, 3, padding="FULL")]
)
def test_impossible_windows(window):
    with pytest.raises(InputError):
        _ = window.output
