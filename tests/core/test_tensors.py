"""Owned arrays (array.h), typed views (tensor_ctypes.h) and free-standing tensors (util.h)."""

import array
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tflviz.core import (
    Allocation,
    DataType,
    InputError,
    LimitError,
    RawTensor,
    SizeError,
    build_array,
    build_tensor,
    equal_arrays,
    is_resource_or_variant,
    tensor_data,
    tensor_shape,
    to_int_array,
)


@pytest.mark.parametrize(
    ("built", "expected"),
    [
        (build_array(3), np.int32([0, 0, 0])),
        (build_array(0), np.int32([])),
        (build_array([]), np.int32([])),
        (build_array(2, "float32"), np.float32([0, 0])),
        (build_array(None, size=2), np.int32([0, 0])),
        (build_array([1, 2, 3], size=2), np.int32([1, 2])),
        (build_array((1.5, 2)), np.float32([1.5, 2])),
        (build_array(range(3)), np.int32([0, 1, 2])),
        (build_array(array.array("f", [0.5])), np.float32([0.5])),
        (build_array([2.7, -2.7, -0.5], "int32"), np.int32([2, -2, 0])),
        (build_array([2**32 + 5, 2**31], "int32"), np.int32([5, -(2**31)])),
        (build_array([2**24 + 1], "float32"), np.float32([2**24])),
        (to_int_array([4, 5, 6], 2), np.int32([4, 5])),
    ],
)
def test_build_array(built, expected):
    assert_array_equal(built, expected, strict=True)


@pytest.mark.parametrize("original", [np.int32([1, 2]), np.float32([1, 2])])
def test_a_copy_is_independent(original):
    copy = build_array(original)
    assert_array_equal(copy, original, strict=True)
    assert not np.shares_memory(copy, original)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (-1, {}),
        (2.5, {}),
        ([1], {"size": 2}),
        ([1], {"dtype": "int8"}),
        ([[1, 2]], {}),
        ([[1], [2, 3]], {}),
        (["a"], {}),
        ([np.nan], {"dtype": "int32"}),
        ([2.0**31], {"dtype": "int32"}),
    ],
)
def test_arrays_that_cannot_be_built(values, options):
    with pytest.raises(InputError):
        build_array(values, **options)


def test_huge_sizes_are_refused_before_allocating():
    with pytest.raises(LimitError):
        build_array(2**40)
    with pytest.raises(LimitError):
        build_tensor("int8", [2**20, 2**20])


def test_equal_arrays():
    assert equal_arrays(build_array([1, 2]), [1, 2]) and equal_arrays(build_array(0), [])
    assert not any(equal_arrays(a, b) for a, b in [([1, 2], [1]), ([1, 2], [1, 3]), (None, [])])


def test_a_blank_tensor():
    blank = build_tensor()
    assert (blank.dtype, blank.shape, blank.allocation) == (DataType.NO_TYPE, (), Allocation.NONE)
    assert (blank.nbytes, blank.buffer_handle, tensor_data(blank)) == (0, -1, None)


@pytest.mark.parametrize("allocation", Allocation)
def test_only_heap_tensors_come_with_memory(allocation):
    if allocation in (Allocation.ARENA_RW, Allocation.ARENA_RW_PERSISTENT):
        with pytest.raises(InputError, match="arena"):
            build_tensor("int16", [2, 3], allocation)
        return
    tensor = build_tensor("int16", build_array([2, 3]), allocation.value)
    assert (tensor.shape, tensor.nbytes, tensor.allocation) == ((2, 3), 12, allocation)
    assert (tensor.name, tensor.quantization, tensor.is_variable) == ("", None, False)
    assert (tensor.memory is not None) == (allocation in (Allocation.DYNAMIC, Allocation.PERSISTENT_RO))


@pytest.mark.parametrize(("dtype", "dims"), [("int8", None), ("int8", [-1]), ("string", [1]), (None, [1])])
def test_a_tensor_needs_a_size(dtype, dims):
    with pytest.raises(SizeError):
        build_tensor(dtype, dims)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "int32", "int64", "bool"])
def test_a_typed_view_writes_through(dtype):
    tensor = build_tensor(dtype, [2, 3])
    tensor_data(tensor, dtype)[1, 2] = 1
    assert bytes(tensor.memory) == np.array([0, 0, 0, 0, 0, 1], dtype).tobytes()
    assert tensor_data(tensor).dtype == dtype
    assert tensor_data(None, dtype) is None


def test_a_view_of_a_constant_is_read_only_and_converts_nothing():
    constant = RawTensor(DataType.FLOAT32, (1, 1), Allocation.MMAP_RO, memoryview(struct.pack("<f", 1.0)))
    assert tensor_data(constant, "int32").tolist() == [[0x3F800000]]
    assert tensor_data(constant, "uint8").tolist() == [0, 0, 0x80, 0x3F]
    with pytest.raises(ValueError, match="read-only"):
        tensor_data(constant)[0] = 2
    with pytest.raises(InputError, match="whole number of int64"):
        tensor_data(constant, "int64")


def test_a_view_of_packed_values_shows_their_bytes():
    assert tensor_data(build_tensor("int4", [3, 3])).shape == (5,)


def test_tensor_shape():
    assert tensor_shape(build_tensor("int8", [2, 3])) == (2, 3)
    assert len(tensor_shape(None)) == len(tensor_shape(build_tensor("int8", []))) == 0


def test_resources_and_variants():
    handles = {
        kind for kind in DataType if is_resource_or_variant(RawTensor(kind, (), Allocation.NONE, None))
    }
    assert handles == {DataType.RESOURCE, DataType.VARIANT}
