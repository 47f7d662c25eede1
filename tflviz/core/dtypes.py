"""The element types of a tensor."""

from __future__ import annotations

from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from .errors import InputError, SizeError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class DataType(Enum):
    """An element type. `DataType("int8")` finds one by name, and `str()` gives the name back."""

    bits: int  #: Bits per element; 0 where elements have no fixed size.
    numpy: np.dtype[Any]  #: The NumPy type of one unpacked element; raw bits where NumPy has no such type.

    NO_TYPE = "no_type", 0, "V0"
    FLOAT32 = "float32", 32, "float32"
    FLOAT16 = "float16", 16, "float16"
    FLOAT64 = "float64", 64, "float64"
    BFLOAT16 = "bfloat16", 16, "uint16"
    FLOAT8_E4M3FN = "float8_e4m3fn", 8, "uint8"
    FLOAT8_E5M2 = "float8_e5m2", 8, "uint8"
    INT2 = "int2", 2, "int8"
    INT4 = "int4", 4, "int8"
    INT8 = "int8", 8, "int8"
    INT16 = "int16", 16, "int16"
    INT32 = "int32", 32, "int32"
    INT64 = "int64", 64, "int64"
    UINT4 = "uint4", 4, "uint8"
    UINT8 = "uint8", 8, "uint8"
    UINT16 = "uint16", 16, "uint16"
    UINT32 = "uint32", 32, "uint32"
    UINT64 = "uint64", 64, "uint64"
    BOOL = "bool", 8, "bool"
    COMPLEX64 = "complex64", 64, "complex64"
    COMPLEX128 = "complex128", 128, "complex128"
    STRING = "string", 0, "object"
    RESOURCE = "resource", 0, "int32"
    VARIANT = "variant", 0, "object"

    def __new__(cls, name: str, bits: int = 0, numpy: str = "") -> DataType:
        member = object.__new__(cls)
        member._value_, member.bits, member.numpy = name, bits, np.dtype(numpy)
        return member

    def __str__(self) -> str:
        return str(self._value_)

    def __repr__(self) -> str:
        return str(self._value_)

    def __eq__(self, other: object) -> bool:
        """A type equals its name and NumPy's type of that name, so `dtype == np.int8` means what it says."""
        if isinstance(other, (np.dtype, type)):
            other = np.dtype(other).name
        return self is other or (isinstance(other, str) and other == self._value_)

    def __hash__(self) -> int:
        return hash(self._value_)

    @property
    def is_integer(self) -> bool:
        return str(self).startswith(("int", "uint"))

    @property
    def is_float(self) -> bool:
        return "float" in str(self)

    @property
    def is_signed(self) -> bool:
        return not str(self).startswith(("uint", "bool"))

    @property
    def range(self) -> tuple[int, int]:
        """The lowest and the highest value of an integer type."""
        if not self.is_integer:
            raise InputError(f"{self} is not an integer type. Use one such as int8.")
        return integer_range(self.bits, self.is_signed)


TypeLike: TypeAlias = DataType | str | np.dtype[Any] | type


def as_type(dtype: TypeLike) -> DataType:
    """The `DataType` for a member, a name such as "int8", or a NumPy type."""
    if isinstance(dtype, DataType):
        return dtype
    try:
        return DataType(dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name)
    except (ValueError, TypeError):
        raise InputError(f"{dtype!r} is not a data type. Use one of {list(DataType)}.") from None


def integer_range(bits: int, signed: bool = True) -> tuple[int, int]:
    """The lowest and the highest integer that `bits` bits hold in two's complement."""
    lowest = -(1 << bits - 1) if signed else 0
    return lowest, lowest + (1 << bits) - 1


def size_of_type(dtype: TypeLike) -> int:
    """Bytes per element. As upstream, the packed types (int4, int2) count as 1."""
    kind = as_type(dtype)
    if not kind.bits:
        raise SizeError(f"elements of type {kind} have no fixed size. Only numbers and bool have one.")
    return max(kind.bits // 8, 1)


def widen(dtype: TypeLike) -> DataType:
    """The integer type with twice the bits, which holds the product of any two values."""
    kind = as_type(dtype)
    if not can_widen(kind):
        raise InputError(f"{kind} has no wider type. Only the 8, 16 and 32-bit integers widen.")
    return DataType(f"{'int' if kind.is_signed else 'uint'}{2 * kind.bits}")


def can_widen(dtype: TypeLike) -> bool:
    """Whether `widen` has an answer for this type."""
    return as_type(dtype).is_integer and as_type(dtype).bits in (8, 16, 32)
