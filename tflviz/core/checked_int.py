"""Integers of a fixed width that remember whether they ever overflowed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import total_ordering
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from .dtypes import Array, DataType, TypeLike, as_type, integer_range
from .errors import InputError, SizeError

Integers = TypeVar("Integers", int, Array)


def wrap(value: Integers, bits: int, signed: bool = True) -> Integers:
    """Keep the low `bits` bits, as a C cast does: 200 in 8 signed bits is -56."""
    exact: Any = value
    if not isinstance(value, int):  # NumPy would compute in the array's own type, which may be too narrow
        exact = value.astype(np.uint64 if bits == 64 and not signed else np.int64, copy=False)
        if bits >= 64:
            return exact.copy()  # type: ignore[no-any-return]
    lowest, _ = integer_range(bits, signed)
    wrapped: Integers = ((exact - lowest) & ((1 << bits) - 1)) + lowest
    return wrapped


def common_type(a: TypeLike, b: TypeLike) -> DataType:
    """The type of `a + b`, by the rules of C++'s std::common_type."""
    types = as_type(a), as_type(b)
    if types[0] is types[1]:
        return types[0]
    promoted = [DataType.INT32 if kind.bits < 32 else kind for kind in types]
    return max(promoted, key=lambda kind: (kind.bits, not kind.is_signed))  # unsigned wins a tie


@total_ordering
class CheckedInt:
    """A value that wraps as C's does, and an overflow flag that stays set through later arithmetic.

    Without a type, a NumPy integer keeps its own, and a Python int is typed like a C literal:
    int32 if it fits, then int64.
    """

    __slots__ = ("dtype", "overflow", "value")
    __array_ufunc__ = None  # so that `np.int8(1) + checked` comes to us
    value: int
    overflow: bool
    dtype: DataType

    def __init__(self, value: SupportsIndex = 0, dtype: TypeLike | None = None, overflow: bool = False):
        if not isinstance(value, CheckedInt | int | np.integer):
            raise InputError(f"CheckedInt holds integers, not {value!r}. Round it and pass an int.")
        exact = operator.index(value)
        self.dtype = _type_of(value) if dtype is None else as_type(dtype)
        if not self.dtype.is_integer or self.dtype.bits < 8:
            raise InputError(f"CheckedInt takes the integer types of 8 to 64 bits, not {self.dtype}.")
        self.value = wrap(exact, self.dtype.bits, self.dtype.is_signed)
        self.overflow = overflow or self.value != exact or (isinstance(value, CheckedInt) and value.overflow)

    def checked(self) -> int:
        """The value, or a `SizeError` if it ever overflowed: upstream's Status()."""
        if self.overflow:
            raise SizeError(
                f"the arithmetic overflowed, leaving {self.value} in {self.dtype}. Use a wider type."
            )
        return self.value

    def _apply(self, operation: Callable[[int, int], int], other: SupportsIndex) -> CheckedInt:
        right = CheckedInt(other)
        exact = operation(self.value, right.value)
        return CheckedInt(exact, common_type(self.dtype, right.dtype), self.overflow or right.overflow)

    def __add__(self, other: SupportsIndex) -> CheckedInt:
        return self._apply(operator.add, other)

    def __sub__(self, other: SupportsIndex) -> CheckedInt:
        return self._apply(operator.sub, other)

    def __mul__(self, other: SupportsIndex) -> CheckedInt:
        return self._apply(operator.mul, other)

    def __truediv__(self, other: SupportsIndex) -> CheckedInt:
        """C's division, toward zero. Dividing by 0, or lowest by -1, flags and gives the maximum."""
        kind = common_type(self.dtype, CheckedInt(other).dtype)
        a, b = CheckedInt(self, kind), CheckedInt(other, kind)
        lowest, highest = kind.range
        if b.value == 0 or (a.value, b.value) == (lowest, -1):
            return CheckedInt(highest, kind, overflow=True)
        return a._apply(divide_toward_zero, b)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(other) - self

    def __rtruediv__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(other) / self

    # A compound assignment computes in the common type, then converts back to the left side's.
    def __iadd__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(self + other, self.dtype)

    def __isub__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(self - other, self.dtype)

    def __imul__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(self * other, self.dtype)

    def __itruediv__(self, other: SupportsIndex) -> CheckedInt:
        return CheckedInt(self / other, self.dtype)

    # Comparisons are exact across signedness, unlike C's, where -1 < 1u is false.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, CheckedInt | int | np.integer) and self.value == operator.index(other)

    def __lt__(self, other: SupportsIndex) -> bool:
        return self.value < operator.index(other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __index__(self) -> int:
        return self.value

    def __bool__(self) -> bool:
        return self.value != 0

    def __repr__(self) -> str:
        return f"CheckedInt({self.value}, '{self.dtype}'{', overflow=True' if self.overflow else ''})"


def divide_toward_zero(a: Integers, b: Any) -> Integers:
    """C's integer division: -7 / 2 is -3, where Python's -7 // 2 is -4."""
    quotient: Integers = abs(a) // abs(b) * (1 - 2 * ((a < 0) != (b < 0)))
    return quotient


def _type_of(value: CheckedInt | int | np.integer) -> DataType:
    if not isinstance(value, int):
        return as_type(value.dtype)
    if -(2**31) <= value < 2**31:
        return DataType.INT32
    return DataType.INT64 if value < 2**63 else DataType.UINT64
