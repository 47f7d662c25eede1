"""Lesson 7: accumulators, overflow and checked sizes."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from tflviz.core import Array, SizeError, bytes_required, wrap

from .cases import codes, int8, weights
from .exercise import Case, Exercise, Mistake


def _sum(x: Array, w: Array, bias: int, zero_point: int) -> int:
    return int((x.astype(np.int64) - zero_point) @ w) + bias


def _neuron(rng: Random) -> Case:
    count = rng.randint(3, 144)
    return (
        codes(rng, count),
        weights(rng, count),
        rng.randint(-9000, 9000),
        rng.choice([-128, rng.randint(-99, 99)]),
    )


accumulate = Exercise(
    right=_sum,
    edges=[
        (int8([1, 2]), int8([3, 4]), 5, 0),
        (int8([-128, -127]), int8([3, 4]), 0, -128),
        (int8([100]), int8([100]), 0, 0),
        (int8([127, 127]), int8([-127, -127]), -7, -128),
    ],
    random=_neuron,
    hints=[
        "NumPy keeps int8 arithmetic in int8, and wraps without a word.",
        "Start with x.astype(np.int32), before you subtract anything.",
    ],
    mistakes=[
        Mistake(
            "zero point forgotten",
            "Subtract it from each input before multiplying.",
            lambda x, w, b, z: _sum(x, w, b, 0),
        ),
        Mistake(
            "zero point added",
            "Going from codes to real values, it is subtracted.",
            lambda x, w, b, z: _sum(x, w, b, -z),
        ),
        Mistake("bias forgotten", "Add it to the sum.", lambda x, w, b, z: _sum(x, w, 0, z)),
        Mistake(
            "subtracted in int8",
            "127 - (-128) is 255, which wraps to -1. Widen first.",
            lambda x, w, b, z: _sum(x - z, w, b, 0),
        ),
        Mistake(
            "multiplied in int8",
            "100 * 100 wraps to 16. Widen first.",
            lambda x, w, b, z: int(((x - z) * w).sum()) + b,
        ),
        Mistake(
            "summed in int8",
            "With int8 arrays, @ adds up in int8 too. Widen first.",
            lambda x, w, b, z: (x - z) @ w + b,
        ),
        Mistake(
            "summed in int16",
            "Two products can already pass 32,767. Use int32.",
            lambda x, w, b, z: wrap(_sum(x, w, b, z), 16),
        ),
    ],
)

bits_needed = Exercise(
    right=lambda value: max(value, ~value).bit_length() + 1,
    edges=[(value,) for value in (5, 127, 128, -128, -129, 0, -1, 32767, -32768, 2**31)],
    random=lambda rng: (rng.randint(-(2**30), 2**30) >> rng.randrange(28),),
    hints=[
        "n bits hold -2**(n - 1) to 2**(n - 1) - 1.",
        "Start at 1 bit, and add bits until the value fits.",
    ],
    mistakes=[
        Mistake(
            "sign bit forgotten",
            "127 has seven binary digits, and needs an int8.",
            lambda value: value.bit_length(),
        ),
        Mistake(
            "range taken as symmetric",
            "There is one more negative value: -128 fits in 8 bits.",
            lambda value: value.bit_length() + 1,
        ),
        Mistake(
            "top of the range included",
            "8 bits end at 127, not 128.",
            lambda value: max(abs(value) - 1, 0).bit_length() + 1,
        ),
    ],
)


def _bounds(w: Array, bias: int, zero_point: int) -> tuple[int, int]:
    return _sum(np.where(w > 0, -128, 127), w, bias, zero_point), _sum(
        np.where(w > 0, 127, -128), w, bias, zero_point
    )


worst_case = Exercise(
    right=_bounds,
    edges=[
        (int8([2]), 0, -128),
        (int8([2, -3]), 0, -128),
        (int8([2, -3]), 10, 0),
        (int8([0, 0]), 2**30, 5),
        (int8([-127] * 9), 0, 127),
    ],
    random=lambda rng: _neuron(rng)[1:],
    hints=[
        "Each input is free to be -128 or 127, whatever the others are.",
        "For the highest sum, np.where(weights > 0, 127, -128) is the input. Give it to your accumulate.",
    ],
    mistakes=[
        Mistake(
            "all inputs alike",
            "All black and all white are not the worst: weights of both signs cancel.",
            lambda w, b, z: sorted(_sum(np.full(len(w), code), w, b, z) for code in (-128, 127)),
        ),
        Mistake(
            "all inputs alike",
            "All black and all white are not the worst: weights of both signs cancel.",
            lambda w, b, z: [_sum(np.full(len(w), code), w, b, z) for code in (-128, 127)],
        ),
        Mistake(
            "zero point forgotten",
            "What is multiplied is the code minus the zero point.",
            lambda w, b, z: _bounds(w, b, 0),
        ),
        Mistake("bias forgotten", "It is part of the accumulator.", lambda w, b, z: _bounds(w, 0, z)),
        Mistake("highest first", "Return (lowest, highest).", lambda w, b, z: _bounds(w, b, z)[::-1]),
    ],
)


def _checked(shape: Sequence[int], item_size: int) -> int | None:
    try:
        return bytes_required(f"int{8 * item_size}", shape, size_bits=32)
    except SizeError:
        return None


def _at_most(limit: int, shape: Sequence[int], item_size: int) -> int | None:
    return size if (size := _checked(shape, item_size)) is not None and size <= limit else None


checked_bytes = Exercise(
    right=_checked,
    edges=[
        ((28, 28), 4),
        ((65536, 65536), 1),
        ((65535, 65537), 1),
        ((32768, 32768), 4),
        ((-1, 28), 1),
        ((-2, -3), 1),
        ((65536, 65536, 0), 1),
        ((0, 9), 4),
        ((), 2),
    ],
    random=lambda rng: (tuple(rng.randint(1, 2500) for _ in range(3)), rng.choice([1, 2, 4])),
    hints=[
        "Keep a running product, and look at it after every multiplication.",
        "The item size is one more factor, after the shape's.",
    ],
    mistakes=[
        Mistake(
            "never checked",
            "Python's integers grow for ever. The board's end at 2**32 - 1.",
            lambda shape, item: math.prod(shape) * item,
        ),
        Mistake(
            "wrapped",
            "That is what careless C does. Refuse instead.",
            lambda shape, item: math.prod(shape) * item % 2**32,
        ),
        Mistake(
            "checked only at the end",
            "A later 0, or a second minus sign, hides the fault.",
            lambda shape, item: size if 0 <= (size := math.prod(shape) * item) < 2**32 else None,
        ),
        Mistake(
            "item size not checked",
            "The count may fit, and the bytes not.",
            lambda shape, item: (count := _checked(shape, 1)) and count * item,
        ),
        Mistake(
            "signed limit",
            "size_t is unsigned: it ends at 2**32 - 1.",
            lambda *case: _at_most(2**31 - 1, *case),
        ),
    ],
)
