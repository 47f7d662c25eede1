import numpy as np
import pytest

from tests.kernels.cases import ACTIVATIONS, every_form, single
from tests.kernels.harness import assert_matches, assert_refused, random_inputs
from tflviz.core import Quantization


@every_form("ADD SUB")
def test_sums(case):
    options = {"fused_activation_function": case.choice(ACTIVATIONS), "pot_scale_int16": False}
    target = case.grid(0.1)
    if case.dtype == "int16":
        target = Quantization(max(target.scale, 2e-6))
    case.check_binary(case.grid(), case.grid(), target, **options)


@every_form("MUL")
def test_products(case):
    activation = "NONE" if case.dtype == "complex64" else case.choice(ACTIVATIONS)
    case.check_binary(case.grid(), case.grid(), case.grid(0.2), fused_activation_function=activation)


@every_form("DIV")
def test_quotients(case):
    second = case.grid()
    zero = second.zero_point if second else 0
    case.check_binary(
        case.grid(),
        second,
        case.grid(),
        lambda a, b: [a, np.where(b == zero, b + 1, b) if second else b // 2**20 * 2 + 1],
        fused_activation_function=case.choice(ACTIVATIONS),
    )


@every_form("SQUARED_DIFFERENCE")
def test_squared_difference(case):
    first, second = case.grid(), case.grid()
    steps = 30000 if case.dtype == "int16" else 100
    target = first and Quantization(max(first.scale, second.scale) ** 2 * steps, first.zero_point)
    case.check_binary(first, second, target)


@every_form("MAXIMUM MINIMUM")
def test_larger_and_smaller(case):
    case.check_binary(grid := case.grid(), grid, grid)


@every_form("FLOOR_DIV FLOOR_MOD")
def test_floor_division(case):
    case.check_binary(None, None, None, lambda a, b: [a, b if b.dtype.kind == "f" else b // 16 | 1])


@every_form("POW")
def test_power(case):
    case.check_binary(
        None, None, None, lambda a, b: [a, b] if case.dtype == "float32" else [a % 19 - 9, b % 9]
    )


@every_form("ATAN2 ADD_N")
def test_inputs_of_one_shape(case):
    shape, count = case.shape(), 2 if case.name == "ATAN2" else case.choice([2, 3, 7])
    grid = case.grid() and Quantization(case.grid().scale)
    case.check([(shape, case.dtype, grid)] * count, shape, case.grid(0.1))


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize(
    "exponents", [(-12, -12, -12), (-15, -12, -12), (-10, -11, -10), (-12, -12, -11), (-9, -12, -12)]
)
def test_int16_scales_that_are_powers_of_two(name, exponents):
    *inputs, output = [([500], "int16", Quantization(2.0**e)) for e in exponents]
    model = single(name, inputs, output, pot_scale_int16=True)
    assert_matches(model, *random_inputs(np.random.default_rng(0), model))


@pytest.mark.parametrize("name", ["ADD", "MUL"])
def test_int16_without_scales_on_litert(name):
    model = single(name, [([500], "int16")] * 2, ([500], "int16"))
    assert_matches(model, *random_inputs(np.random.default_rng(0), model), runtimes=["litert"])


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_every_pair_of_codes(name):
    inputs = [([256, 1], "int8", Quantization(0.031, -7)), ([256], "int8", Quantization(0.0625, 20))]
    model = single(name, inputs, ([256, 256], "int8", Quantization(0.125, 3)))
    codes = np.arange(-128, 128, dtype=np.int8)
    assert len(assert_matches(model, codes[:, None], codes)) == 2


def test_an_output_scale_on_which_add_aborts_is_refused():
    model = single("ADD", [([2], "int8", Quantization(1.0))] * 2, ([2], "int8", Quantization(1e-7)))
    assert_refused(model, *np.ones((2, 2), np.int8), match="finer")


@pytest.mark.parametrize(("name", "dtype"), [("DIV", "int32"), ("FLOOR_DIV", "float32")])
def test_division_by_zero_is_refused(name, dtype):
    model = single(name, [([2], dtype)] * 2, ([2], dtype))
    assert_refused(model, np.ones(2, dtype), np.zeros(2, dtype), match="by zero")


def test_shapes_that_do_not_broadcast_are_refused():
    model = single("ADD", [([2], "float32"), ([3], "float32")], ([3], "float32"))
    assert_refused(model, np.ones(2, "f"), np.ones(3, "f"), runtimes=["litert"], match="broadcast")
