"""Types, counts and byte sizes: the helpers of util.h."""

import numpy as np
import pytest

from tflviz import core
from tflviz.core import (
    DataType,
    InputError,
    SizeError,
    as_type,
    bytes_required,
    checked_num_elements,
    combine_hashes,
    multiply_and_check_overflow,
    size_of_type,
)

SIZES = {
    1: "uint8 bool int8 int4 int2 uint4 float8_e4m3fn float8_e5m2",
    2: "int16 float16 uint16 bfloat16",
    4: "float32 int32 uint32",
    8: "int64 complex64 float64 uint64",
    16: "complex128",
}
UNSIZED = ["no_type", "string", "resource", "variant"]


def test_every_type_has_upstreams_size():
    expected = {name: size for size, names in SIZES.items() for name in names.split()}
    assert {str(kind): size_of_type(kind) for kind in DataType if kind not in UNSIZED} == expected


@pytest.mark.parametrize("name", UNSIZED)
def test_some_types_have_no_size(name):
    with pytest.raises(SizeError, match=name):
        size_of_type(name)
    with pytest.raises(SizeError, match=name):
        bytes_required(name, [2])


def test_a_type_can_be_named_in_several_ways():
    assert {as_type(way) for way in (DataType.INT8, "int8", np.int8, np.dtype("i1"))} == {DataType.INT8}
    assert str(DataType.INT8) == f"{DataType.INT8}" == "int8" == DataType.INT8
    assert np.int8 == DataType.INT8 == np.zeros(1, np.int8).dtype == DataType.INT8
    assert np.int8 != DataType.INT4 != np.dtype("int8") and np.uint16 != DataType.BFLOAT16


@pytest.mark.parametrize("wrong", ["int7", "", 3, None, np.dtype("U4")])
def test_an_unknown_type_lists_the_known_ones(wrong):
    with pytest.raises(InputError, match="bfloat16"):
        as_type(wrong)


def test_ranges():
    assert [as_type(name).range for name in ("int2", "int4", "uint4")] == [(-2, 1), (-8, 7), (0, 15)]
    for name in ("int8", "uint16", "int64", "uint64"):
        assert as_type(name).range == (np.iinfo(name).min, np.iinfo(name).max)
    with pytest.raises(InputError, match="not an integer"):
        _ = DataType.FLOAT32.range


def test_only_the_8_to_32_bit_integers_widen():
    wider = {f"{sign}int{bits}": f"{sign}int{2 * bits}" for sign in ("", "u") for bits in (8, 16, 32)}
    assert {str(kind): str(core.widen(kind)) for kind in DataType if core.can_widen(kind)} == wider
    with pytest.raises(InputError, match="no wider"):
        core.widen("int64")


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_a_product_may_reach_the_last_size_but_not_pass_it(bits):
    half = 2 ** (bits // 2)
    assert multiply_and_check_overflow(half - 1, half + 1, bits) == 2**bits - 1
    assert multiply_and_check_overflow(0, 2**bits - 1, bits) == 0
    for a, b in [(half, half), (2**bits, 0), (-1, 1)]:
        with pytest.raises(SizeError, match=f"{bits}-bit"):
            multiply_and_check_overflow(a, b, bits)


def test_there_is_no_48_bit_machine():
    with pytest.raises(InputError, match="size_bits"):
        bytes_required("int8", [1], size_bits=48)


@pytest.mark.parametrize(
    ("dims", "count"),
    [([], 1), ([2, 3, 4], 24), ([0, 2**31 - 1, 2**31 - 1, 5], 0), (np.int32([65536, 65536]), 2**32)],
)
def test_element_counts(dims, count):
    assert checked_num_elements(dims) == count


def test_a_tensor_can_be_counted():
    assert checked_num_elements(core.build_tensor("int8", [2, 5])) == 10


@pytest.mark.parametrize(
    ("dims", "cause"),
    [(None, "no shape"), ([2, -1], "axis 1"), ([0, -1], "negative"), ([2**31 - 1] * 3 + [0], "overflows")],
)
def test_counts_that_fail(dims, cause):
    with pytest.raises(SizeError, match=cause):
        checked_num_elements(dims)
    with pytest.raises(SizeError, match=cause):
        bytes_required("int8", dims)


def test_narrowing_to_int_looks_only_at_the_final_count():
    assert checked_num_elements([58254, 48, 48, 16], as_int=True) == 2_147_475_456
    assert checked_num_elements([2**20, 2**20, 0], as_int=True) == 0
    with pytest.raises(SizeError, match="2,147,512,320"):
        checked_num_elements([58255, 48, 48, 16], as_int=True)


@pytest.mark.parametrize(
    ("dtype", "dims", "size"),
    [
        ("float32", [], 4),
        ("int16", [2, 3], 12),
        ("int4", [3, 3], 5),
        ("uint4", [4], 2),
        ("int2", [5], 2),
        ("int2", [0], 0),
    ],
)
def test_bytes_required(dtype, dims, size):
    assert bytes_required(dtype, dims) == size


def test_bytes_can_overflow_where_the_count_does_not():
    assert checked_num_elements([2**15, 2**15], 32) == 2**30
    assert bytes_required("float32", [2**15, 2**15]) == 2**32
    with pytest.raises(SizeError, match="wrap to 0"):
        bytes_required("float32", [2**15, 2**15], size_bits=32)


def test_combined_hashes_depend_on_order():
    assert [combine_hashes(h) for h in ([], [0], [1, 2])] == [0, 0x9E3779B97F4A7800, 0x1836AEEB3E555B83]
    assert combine_hashes([2, 1]) != combine_hashes([1, 2])
    assert combine_hashes([1], size_bits=32) == 0x7F4A7801


def test_alignment():
    assert core.DEFAULT_TENSOR_ALIGNMENT == 64
    assert [core.align_up(offset, 16) for offset in (0, 1, 16, 17)] == [0, 16, 16, 32]


def test_name_prefixes_are_case_sensitive():
    assert all(map(core.is_flex_op, ["Flex", "FlexAddV2"]))
    assert not any(map(core.is_flex_op, [None, "", "Fle", "flexAdd", "MyFlex"]))
    assert all(map(core.is_validation_subgraph, ["VALIDATION:", "VALIDATION:main"]))
    assert not any(map(core.is_validation_subgraph, [None, "", "VALIDATION", "validation:main"]))
