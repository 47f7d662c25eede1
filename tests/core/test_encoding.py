"""Bytes and elements, against ml_dtypes and bytes written out in full."""

import struct

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tflviz.core import InputError, as_numbers, decode, encode


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_every_bit_pattern_of_the_small_floats(dtype):
    bits = np.arange(2**16, dtype=np.uint16) if dtype == "bfloat16" else np.arange(256, dtype=np.uint8)
    with np.errstate(invalid="ignore"):  # signalling NaNs
        expected = bits.view(getattr(ml_dtypes, dtype)).astype(np.float32)
    assert_array_equal(as_numbers(decode(bits.tobytes(), dtype, bits.shape), dtype), expected, strict=True)


@pytest.mark.parametrize(("dtype", "bits"), [("int4", 4), ("uint4", 4), ("int2", 2)])
def test_every_byte_of_the_packed_types(dtype, bits):
    fields = np.uint8([(byte >> low) % 2**bits for byte in range(256) for low in range(0, 8, bits)])
    expected = fields.view(getattr(ml_dtypes, dtype)).astype(np.int64)
    assert decode(bytes(range(256)), dtype, expected.shape).tolist() == expected.tolist()
    assert encode(expected, dtype) == bytes(range(256))


@pytest.mark.parametrize(
    ("dtype", "values", "data"),
    [
        ("int4", [1, -2, -8], b"\xe1\x08"),
        ("int16", [[1], [-2]], b"\x01\x00\xfe\xff"),
        ("float32", 1.0, b"\x00\x00\x80\x3f"),
        ("bool", [True, False], b"\x01\x00"),
        ("complex64", [1 + 2j], struct.pack("<2f", 1, 2)),
        ("int8", [], b""),
        ("string", [b"ab\0", b"", b"c"], struct.pack("<5i", 3, 20, 23, 23, 24) + b"ab\0c"),
    ],
)
def test_known_bytes(dtype, values, data):
    assert encode(np.array(values, object if dtype == "string" else None), dtype) == data
    assert decode(data, dtype, np.shape(values)).tolist() == values


def test_decoding_does_not_copy():
    data = bytearray(4)
    decode(data, "int16", [2])[1] = 0x0102
    assert data == b"\0\0\x02\x01"


def test_the_byte_count_must_be_exact():
    with pytest.raises(InputError, match="takes 8 bytes, not 7"):
        decode(bytes(7), "int32", [2])


@pytest.mark.parametrize("header", [(), (2, 12, 13), (1, 13, 12), (1, -4, 13), (1, 12, 99), (1, 0, 13)])
def test_damaged_strings(header):
    with pytest.raises(InputError, match="strings"):
        decode(struct.pack(f"<{len(header)}i", *header) + b"a", "string", [1])
