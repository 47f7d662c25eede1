"""Which array shapes fit a tensor, and what to tell the user about those that do not."""

import math
from itertools import permutations

from tflviz.core import InputError, Shape

from .values import InputTensor, label

CHANNEL_COUNTS = (1, 3, 4)


def fits(given: Shape, wanted: Shape) -> bool:
    """Whether `given` is `wanted` with some axes of size 1 left out, or is flat and of the right length."""
    if math.prod(given) != math.prod(wanted):
        return False
    remaining = iter(wanted)
    return len(given) == 1 or (_squeezed(given) == _squeezed(wanted) and all(n in remaining for n in given))


def axis_names(shape: Shape) -> tuple[str, ...] | None:
    """The names of a picture's axes, or None if the shape is no picture's. Never assumes channels-last."""
    if len(shape) in (3, 4):
        batch = ("batch",) * (len(shape) - 3)
        first, last = shape[-3], shape[-1]
        if first == 3 and last > 1 and last != 3:
            return (*batch, "channels", "height", "width")
        if last in CHANNEL_COUNTS:
            return (*batch, "height", "width", "channels")
        if first in CHANNEL_COUNTS and batch:
            return (*batch, "channels", "height", "width")
    return None


def check_shape(given: Shape, tensor: InputTensor, *, batched: bool = False) -> None:
    """Refuse a shape that does not fit. With `batched`, `given` has the sample axis in front."""
    wanted, sample = tuple(tensor.shape), given[1:] if batched else given
    if not fits(sample, wanted):
        got = f"{given[0]:,} samples of {_named(sample)}" if batched else _named(sample)
        raise InputError(
            f"{label(tensor)} takes {_named(wanted)}, got {got}. {_way_out(given, wanted, batched)}"
        )


def _way_out(given: Shape, wanted: Shape, batched: bool) -> str:
    sample = given[1:] if batched else given
    count, needed = math.prod(sample), math.prod(wanted)
    reshape = f"x.reshape({', '.join(map(str, (-1, *wanted) if batched else wanted or (-1,)))})"
    if batched and fits(given, wanted):
        return "The first axis counts the samples, so pass a single one as x[None]."
    if not batched and given and fits(given[1:], wanted):
        if given[0] > 1:
            return (
                f"For {given[0]:,} samples use tflviz.predict, or pass one as x[0]. "
                "An Interpreter can also change the shape, with resize_tensor_input."
            )
        return "Drop the first axis with x[0]."
    if count != needed:
        return f"That is {count:,} values where it needs {needed:,}. Resize the data, or check the model."
    if _squeezed(sample) == _squeezed(wanted):
        return f"Only the axes of size 1 differ, so {reshape} is safe."
    if order := _transpose(sample, wanted):
        axes = ", ".join(map(str, (0, *(axis + 1 for axis in order)) if batched else order))
        return f"The axes are in another order: x.transpose({axes}) mends that, where a reshape would scramble it."
    return f"The count is right. If the values are in the model's order, pass {reshape}."


def _transpose(given: Shape, wanted: Shape) -> tuple[int, ...] | None:
    """The order of axes that makes `given` fit, moving as few axes past one another as it can."""
    if len(given) > 6:
        return None
    # Permutations come in dictionary order, so height stays before width when the two are equal.
    orders = permutations(range(len(given)))
    return next((order for order in orders if fits(tuple(given[axis] for axis in order), wanted)), None)


def _named(shape: Shape) -> str:
    names = axis_names(shape)
    return f"{list(shape)} ({', '.join(names)})" if names else str(list(shape))


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
