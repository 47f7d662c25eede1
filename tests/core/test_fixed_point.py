"""Fixed point, the rounding rules and quantization, against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tflviz.core import (
    INT32_MAX,
    INT32_MIN,
    InputError,
    Quantization,
    high_multiply,
    multiply_by_quantized,
    quantize_multiplier,
    rescale,
    round_half_away,
    rounding_shift,
    saturate,
)

RANDOM = np.random.default_rng(0)
EDGES = sorted({sign * 2**bit + step for sign in (1, -1) for bit in range(31) for step in (-1, 0, 1)})
INT32S = [INT32_MIN, INT32_MAX, *EDGES, *RANDOM.integers(INT32_MIN, INT32_MAX, 60).tolist()]
RATIOS = [2.0**-31, 2.0**-8, 0.25, 0.375, 0.5, 1 - 2.0**-33, 1.0, 1.5, *2 ** RANDOM.uniform(-30, 2, 25)]


def half_up(exact):
    return math.floor(exact + Fraction(1, 2))


def half_away(exact):
    return half_up(exact) if exact >= 0 else -half_up(-exact)


def exact_multiplier(ratio):
    shift = next(shift for shift in range(-40, 40) if ratio < 2.0**shift)
    multiplier = half_away(Fraction(ratio) * Fraction(2) ** (31 - shift))
    return (2**30, shift + 1) if multiplier == 2**31 else (multiplier, shift)


def exact_rescale(accumulator, ratio, rule):
    multiplier, shift = exact_multiplier(ratio)
    high = half_up(Fraction(accumulator * 2 ** max(shift, 0) * multiplier, 2**31))
    match rule:
        case "double":
            return half_away(Fraction(high, 2 ** max(-shift, 0)))
        case "double_up":
            return half_up(Fraction(high, 2 ** max(-shift, 0)))
        case "single":
            return half_up(Fraction(accumulator * multiplier, 2 ** (31 - shift)))
        case "wide":
            short = min(half_up(Fraction(multiplier, 2**16)), 32767)
            return half_up(Fraction(accumulator * short, 2 ** (15 - shift)))
        case "float64":
            return half_away(Fraction(accumulator * float(ratio)))
        case "xnnpack":  # Python's round() takes halves to even
            return round(float(np.float32(accumulator) * np.float32(ratio)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_half_away_on_both_sides_of_each_tie(dtype):
    ties = np.array([0.5, 1.5, 2.5, 2**22 + 0.5, 2**23 + 1], dtype)
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    assert round_half_away(values).tolist() == [half_away(Fraction(v)) for v in values.tolist()]
    assert round_half_away(dtype(np.inf)) == np.inf


def test_quantize_multiplier():
    multipliers, shifts = quantize_multiplier(RATIOS)
    assert list(zip(multipliers, shifts, strict=True)) == [exact_multiplier(ratio) for ratio in RATIOS]
    assert quantize_multiplier(2.0**-32) == (2**30, -31)
    assert quantize_multiplier(0.0) == quantize_multiplier(2.0**-33) == (0, 0)


def test_high_multiply_rounds_halves_up_and_saturates_once():
    for b in (INT32_MIN, -(2**30), -1, 2**30, 1_359_514_674, INT32_MAX):
        expected = [min(half_up(Fraction(a * b, 2**31)), INT32_MAX) for a in INT32S]
        assert high_multiply(np.int32(INT32S), np.int32(b)).tolist() == expected


def test_rounding_shift_rounds_halves_away():
    for bits in range(32):
        assert rounding_shift(np.int32(INT32S), bits).tolist() == [
            half_away(Fraction(a, 2**bits)) for a in INT32S
        ]


def test_saturate():
    assert saturate([-129, -128, 127, 128], 8).tolist() == [-128, -128, 127, 127]
    assert saturate([-(2**40), 2**31]).tolist() == [INT32_MIN, INT32_MAX]


@pytest.mark.parametrize("rule", ["double", "double_up", "single", "wide", "float64", "xnnpack"])
def test_each_rounding_rule(rule):
    for ratio in RATIOS:
        accumulators = [a for a in [*INT32S, *range(-12, 13)] if ratio < 0.99 or abs(a) < 2**29]
        assert rescale(accumulators, ratio, rule).tolist() == [
            exact_rescale(a, ratio, rule) for a in accumulators
        ]


def test_rounding_twice_takes_7_4995_to_8():
    assert [multiply_by_quantized(2249, 1833203381, -8, rule) for rule in ("double", "single")] == [8, 7]


def test_an_unknown_rule_lists_the_known_ones():
    with pytest.raises(InputError, match="double"):
        rescale(1, 0.5, "nearest")


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -3), ("uint8", 128), ("int16", 0), ("int4", 1)])
def test_quantize_rounds_ties_away_before_adding_the_zero_point(dtype, zero_point):
    low, high = (-8, 7) if dtype == "int4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    grid, reals = Quantization(0.25, zero_point), [*np.arange(-40, 40, 0.125), 1e4, -1e30]
    codes = [half_away(Fraction(real) * 4) + zero_point for real in reals]
    assert grid.quantize(reals, dtype).tolist() == [min(max(code, low), high) for code in codes]
    assert grid.saturated(reals, dtype).tolist() == [not low <= code <= high for code in codes]
    assert grid.real_range(dtype) == ((low - zero_point) / 4, (high - zero_point) / 4)


def test_every_code_survives_the_round_trip():
    grid, codes = Quantization(0.0246, -128), np.arange(-128, 128).astype(np.int8)
    np.testing.assert_array_equal(grid.quantize(grid.dequantize(codes)), codes, strict=True)
    assert grid.dequantize(np.int8(127)) == np.float32(0.0246) * 255  # 127 + 128 must not wrap


def test_per_channel_scales_follow_their_axis():
    grid = Quantization([1, 0.5], [0, 10], axis=0)
    assert grid.quantize([[2, 4], [2, 4]]).tolist() == [[2, 4], [14, 18]]
    assert Quantization([1, 0.5], axis=1).dequantize([[2, 4], [2, 4]]).tolist() == [[2, 2], [2, 2]]
    with pytest.raises(InputError, match="do not fit axis 0"):
        grid.quantize([1, 2, 3])


@pytest.mark.parametrize("dtype", ["int8", "int32"])
def test_infinity_saturates_and_nan_is_refused(dtype):
    assert Quantization(0.1).quantize([-np.inf, 1e300], dtype).tolist() == [
        np.iinfo(dtype).min,
        np.iinfo(dtype).max,
    ]
    with pytest.raises(InputError, match="NaN"):
        Quantization(0.1).quantize(np.nan, dtype)


def test_int64_saturates_without_changing_sign():
    assert Quantization(1.0).quantize([-np.inf, np.inf], "int64").tolist() == [-(2**63), 2**63 - 1]


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf])
def test_a_scale_must_be_positive(scale):
    with pytest.raises(InputError, match="positive"):
        Quantization(scale).quantize(1.0)


def test_quantizations_compare_by_value():
    assert len({Quantization(0.5, 1), Quantization([0.5], [1], axis=3), Quantization(0.5, 2)}) == 2
    assert Quantization([1, 2], axis=0) != Quantization([1, 2], axis=1)
    with pytest.raises(InputError, match="zero point"):
        Quantization([1, 2, 3], [0, 0])
