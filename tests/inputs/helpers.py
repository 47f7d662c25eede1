import pytest
from numpy.testing import assert_array_equal

from tflviz.core import InputError, Quantization, RawTensor, as_type
from tflviz.inputs import ChoiceError, read_input


def tensor(dtype, shape, scale=None, zero_point=0, name="x"):
    made = RawTensor(as_type(dtype), tuple(shape), None, None)
    made.name, made.quantization = name, None if scale is None else Quantization(scale, zero_point)
    return made


def picture(*shape):
    """An int8 input that covers 0..1."""
    return tensor("int8", shape, 1 / 255, -128)


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def refused(source, target, read=read_input, **options):
    """The message of the error."""
    with pytest.raises(InputError) as caught:
        read(source, target, **options)
    return str(caught.value)


def asked(source, target, read=read_input, **options):
    """The option that the user is asked for, and its choices."""
    with pytest.raises(ChoiceError) as caught:
        read(source, target, **options)
    assert f"{caught.value.option}=" in str(caught.value)
    return caught.value.option, caught.value.choices
