import numpy as np

from tflviz.core import multiply_by_quantized, rounding_shift
from tflviz.kernels.products import double_rounding


def accumulators(rng):
    """Both sides of every power of two, small values, and random ones of every size."""
    edges = (2 ** np.arange(32, dtype=np.int64)[:, None] + [-1, 0, 1]).ravel()
    sizes = rng.integers(0, 2**31, 2000) >> rng.integers(0, 31, 2000)
    values = np.concatenate([edges, np.arange(300), sizes])
    return np.concatenate([values, -values]).clip(-(2**31), 2**31 - 1)


def test_one_shift_rounds_as_the_two_steps_do():
    rng = np.random.default_rng(0)
    sums, shifts = accumulators(rng), np.arange(-31, 9)[:, None]
    for multiplier in [0, 2**30, 3 * 2**29, 2**31 - 1, *rng.integers(2**30, 2**31, 8)]:
        expected = multiply_by_quantized(sums, multiplier, shifts)
        np.testing.assert_array_equal(double_rounding(multiplier, shifts)(sums), expected)


def test_a_multiplier_of_one_leaves_a_rounding_shift():
    sums = accumulators(np.random.default_rng(0))
    for bits in (1, 15, 21):
        np.testing.assert_array_equal(double_rounding(2**31, -bits)(sums), rounding_shift(sums, bits))
