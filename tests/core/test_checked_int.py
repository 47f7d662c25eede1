"""CheckedInt against the compiled C++ class, and against Python's own integers."""

import json
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tflviz.core import CheckedInt, InputError, SizeError, common_type, divide_toward_zero, wrap

TYPES = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPOUND = {"+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv}
COMPARISONS = {"==": operator.eq, "<": operator.lt, ">": operator.gt}
COMPARISONS |= {"!=": operator.ne, "<=": operator.le, ">=": operator.ge}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def c_cast(exact, dtype):
    low_bytes = exact.to_bytes(32, "little", signed=True)[: np.dtype(dtype).itemsize]
    return int.from_bytes(low_bytes, "little", signed=not dtype.startswith("u"))


def values_of(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return st.sampled_from([low, low + 1, max(low, -1), 0, 1, high - 1, high]) | st.integers(low, high)


checked_ints = st.one_of([st.builds(CheckedInt, values_of(dtype), st.just(dtype)) for dtype in TYPES])


def state(number):
    return str(number.dtype), number.value, number.overflow


def test_every_row_from_the_cpp_class(shared):
    rows = [
        json.loads(line)
        for line in (shared / "reference/checked_int_vectors.jsonl").read_bytes().splitlines()
    ]
    assert len(rows) == 4809
    for row in rows:
        a, expected = CheckedInt(row["a"], row["a_type"]), (row["result_type"], row["value"], row["overflow"])
        if row["op"] == "convert":
            assert state(CheckedInt(a, row["result_type"])) == expected, row
            continue
        # The other side may also be a plain integer of that type.
        for b in (CheckedInt(row["b"], row["b_type"]), np.dtype(row["b_type"]).type(row["b"])):
            if row["op"] in COMPARISONS:
                assert COMPARISONS[row["op"]](a, b) is row["value"], row
            else:
                assert state((ARITHMETIC | COMPOUND)[row["op"]](a, b)) == expected, row


@seeded
@given(checked_ints, checked_ints, st.sampled_from("+-*"))
def test_arithmetic_wraps_the_exact_result_and_flags_a_change(a, b, symbol):
    exact, result = ARITHMETIC[symbol](a.value, b.value), ARITHMETIC[symbol](a, b)
    assert result.value == c_cast(exact, str(result.dtype))
    assert result.overflow == (result.value != exact)
    in_place = COMPOUND[symbol + "="](a, b)
    narrowed = c_cast(result.value, str(a.dtype))
    assert state(in_place) == (str(a.dtype), narrowed, result.overflow or narrowed != exact)


@seeded
@given(checked_ints, checked_ints)
def test_division_converts_first_and_truncates(a, b):
    dtype = str((a / b).dtype)
    x, y, highest = c_cast(a.value, dtype), c_cast(b.value, dtype), np.iinfo(dtype).max
    if y == 0 or Fraction(x, y) > highest:
        assert state(a / b) == (dtype, highest, True)
    else:
        assert state(a / b) == (dtype, math.trunc(Fraction(x, y)), (x, y) != (a.value, b.value))


@seeded
@given(checked_ints, checked_ints)
def test_comparisons_are_exact_across_signedness(a, b):
    for compare in COMPARISONS.values():
        assert compare(a, b) == compare(a, b.value) == compare(a.value, b) == compare(a.value, b.value)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("int8", "int8", "int8"),
        ("int8", "uint8", "int32"),
        ("uint16", "int16", "int32"),
        ("int32", "uint32", "uint32"),
        ("uint32", "int64", "int64"),
        ("int8", "uint64", "uint64"),
    ],
)
def test_common_type_follows_cpp(a, b, expected):
    assert common_type(a, b) == common_type(b, a) == expected


@pytest.mark.parametrize("symbol", ARITHMETIC)
def test_the_flag_survives_later_arithmetic(symbol):
    flagged, one = CheckedInt(257, "uint8"), CheckedInt(1, "uint8")
    assert state(flagged) == ("uint8", 1, True)
    assert ARITHMETIC[symbol](flagged, one).overflow and ARITHMETIC[symbol](one, flagged).overflow
    assert COMPOUND[symbol + "="](one, flagged).overflow and not one.overflow
    assert CheckedInt(flagged, "int64").overflow
    assert flagged == one  # comparisons ignore it


def test_plain_integers_are_typed_like_c_literals():
    assert state(CheckedInt()) == ("int32", 0, False)
    assert [CheckedInt(n).dtype for n in (2**31 - 1, 2**31, 2**63)] == ["int32", "int64", "uint64"]
    assert state(CheckedInt(127, "int8") + 1) == ("int32", 128, False)
    assert state(np.int8(1) + CheckedInt(127, "int8")) == ("int8", -128, True)
    assert state(5 - CheckedInt(7, "uint32")) == ("uint32", 2**32 - 2, True)
    assert state(-7 / CheckedInt(2)) == ("int32", -3, False)


def test_checked_gives_the_value_or_raises():
    assert (CheckedInt(46340) * 46340).checked() == 2_147_395_600
    with pytest.raises(SizeError, match="overflowed"):
        (CheckedInt(46341) * 46341).checked()


def test_it_acts_as_an_integer():
    assert "abc"[CheckedInt(1)] == "b" and int(CheckedInt(-3)) == -3 and not CheckedInt(256, "uint8")
    assert {CheckedInt(5, "int8")} == {5}
    assert repr(CheckedInt(200, "int8")) == "CheckedInt(-56, 'int8', overflow=True)"


@pytest.mark.parametrize("arguments", [(1.5,), ("1",), (1, "float32"), (1, "int4"), (1, "bool"), (1, "int7")])
def test_only_integers_are_accepted(arguments):
    with pytest.raises(InputError):
        CheckedInt(*arguments)


@pytest.mark.parametrize("source", TYPES)
@pytest.mark.parametrize("target", TYPES)
def test_wrap_is_the_c_cast_for_arrays_of_any_type(source, target):
    values = [np.iinfo(source).min, 0, 100, np.iinfo(source).max]
    wrapped = wrap(np.array(values, source), np.iinfo(target).bits, not target.startswith("u"))
    assert wrapped.tolist() == [c_cast(value, target) for value in values]


def test_division_of_arrays_truncates():
    assert divide_toward_zero(np.array([7, -7, 7, -7]), np.array([2, 2, -2, -2])).tolist() == [3, -3, -3, 3]
