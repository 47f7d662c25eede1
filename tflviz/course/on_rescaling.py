"""Lesson 8: multiplying by a real number with integers alone."""

import math
from random import Random
from typing import Any

import numpy as np

from tflviz import core

from .exercise import Case, Exercise, Mistake

split_ratio = Exercise(
    right=core.quantize_multiplier,
    edges=[(0.75,), (0.1,), (0.25,), (0.0021464551,), (3.0,), (0.5 + 2**-32,), (1 - 2**-40,)],
    random=lambda rng: (rng.uniform(0.0001, 0.02),),
    hints=[
        "math.frexp(ratio) gives the fraction and the shift.",
        "int(fraction * 2**31 + 0.5) rounds. If that makes 2**31, halve it and add 1 to the shift.",
    ],
    mistakes=[
        Mistake(
            "truncated",
            "Round M0 to the nearest.",
            lambda r: (int(math.frexp(r)[0] * 2**31), math.frexp(r)[1]),
        ),
        Mistake(
            "carry forgotten",
            "A fraction just under 1 rounds to 2**31, which is not an int32.",
            lambda r: (int(math.frexp(r)[0] * 2**31 + 0.5), math.frexp(r)[1]),
        ),
        Mistake(
            "M0 capped",
            "2**31 - 1 is another number. Halve M0 instead, and add 1 to the shift.",
            lambda r: (min(int(math.frexp(r)[0] * 2**31 + 0.5), 2**31 - 1), math.frexp(r)[1]),
        ),
        Mistake(
            "halves rounded to even",
            "Python's round() does that. Add a half and use int().",
            lambda r: core.quantize_multiplier(
                math.ldexp(round(math.frexp(r)[0] * 2**31), math.frexp(r)[1] - 31)
            ),
        ),
        Mistake(
            "sign of the shift",
            "A ratio below one half has a negative shift.",
            lambda r: (core.quantize_multiplier(r)[0], -core.quantize_multiplier(r)[1]),
        ),
    ],
)


def _multiplier(rng: Random) -> int:
    return rng.randrange(2**30, 2**31)


high_multiply = Exercise(
    right=core.high_multiply,
    edges=[
        (100, 2**30),
        (9957, 1835828783),
        (5, 2**30),
        (-5, 2**30),
        (-7, 3 * 2**29),
        (2**31 - 1, 2**31 - 1),
        (-(2**31), 2**31 - 1),
    ],
    random=lambda rng: (rng.randint(-(10**6), 10**6), _multiplier(rng)),
    hints=[">> 31 divides by 2**31 and rounds down.", "Add half of 2**31 first."],
    mistakes=[
        Mistake("rounded down", ">> alone always goes down. Add a half first.", lambda a, m: a * m >> 31),
        Mistake("truncated", "int() drops the fraction.", lambda a, m: int(a * m / 2**31)),
        Mistake(
            "shifted by 32",
            "M0 has 31 bits of fraction; the 32nd is its sign.",
            lambda a, m: a * m + 2**31 >> 32,
        ),
        Mistake(
            "halves away from zero",
            "In this step halves go up: -2.5 becomes -2.",
            lambda a, m: core.rounding_shift(a * m, 31),
        ),
        Mistake(
            "halves rounded to even",
            "Python's round() does that, and needs a float.",
            lambda a, m: round(a * m / 2**31),
        ),
    ],
)

rounding_shift = Exercise(
    right=core.rounding_shift,
    edges=[(13, 2), (15, 2), (10, 2), (-10, 2), (-13, 2), (-15, 2), (8512, 7), (7, 0), (-1, 1)],
    random=lambda rng: (rng.randint(-(10**5), 10**5), rng.randint(1, 10)),
    hints=[
        "Adding a half and shifting is right for positive numbers. (1 << bits) // 2 is that half.",
        "Shift abs(a), and put the sign back.",
    ],
    mistakes=[
        Mistake("rounded down", ">> alone always goes down. Add a half first.", lambda a, bits: a >> bits),
        Mistake(
            "halves rounded up",
            "In this step halves go away from zero: -2.5 becomes -3.",
            lambda a, bits: a + (1 << bits) // 2 >> bits,
        ),
        Mistake(
            "halves rounded to even",
            "Python's round() does that, and needs a float.",
            lambda a, bits: round(a / 2**bits),
        ),
        Mistake(
            "a shift of 0 not handled",
            "1 << (bits - 1) fails for 0 bits; (1 << bits) // 2 does not.",
            lambda a, bits: np.sign(a) * (abs(a) + (1 << bits - 1) >> bits),
        ),
    ],
)


def _code(a: int, m0: int, shift: int, zero_point: int, rule: str = "double") -> int:
    return int(core.multiply_by_quantized(a, m0, shift, rule)) + zero_point


def _clamp(code: int) -> Any:
    return np.clip(code, -128, 127)


def _sum_and_layer(rng: Random) -> Case:
    return rng.randint(-30000, 30000), _multiplier(rng), rng.randint(-10, -7), rng.randint(-128, 50)


requantize = Exercise(
    right=lambda *case: _clamp(_code(*case)),
    edges=[
        (80, 2**30, -2, 0),
        (80, 2**30, -2, -128),
        (9957, 1835828783, -7, -128),
        (-20, 2**30, -2, 3),
        (1600, 2**30, -2, -128),
        (9999, 2**30, 0, 0),
        (-9999, 2**30, -1, 0),
    ],
    random=_sum_and_layer,
    hints=[
        "high_multiply, rounding_shift, add, clamp.",
        "The shift is 0 or negative, and rounding_shift counts bits: pass -shift.",
    ],
    mistakes=[
        Mistake(
            "rounded once",
            "More accurate, but not what the board does. Round after each step.",
            lambda a, m, e, z: _clamp(_code(a, m, e, z, "single")),
        ),
        Mistake("not clamped", "The result must be an int8.", _code),
        Mistake(
            "wrapped, not clamped", "Clamp before any cast to int8.", lambda *case: core.wrap(_code(*case), 8)
        ),
        Mistake(
            "zero point forgotten",
            "Add the output's zero point after rescaling.",
            lambda a, m, e, z: _clamp(_code(a, m, e, 0)),
        ),
        Mistake(
            "clamped too early",
            "200 steps above a zero point of -128 do fit. Add, then clamp.",
            lambda a, m, e, z: _clamp(_code(a, m, e, 0)) + z,
        ),
    ],
)
