"""Lesson 5: scale, zero point and calibration."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from tflviz.core import Array, Quantization, round_half_away, wrap

from .exercise import Case, Exercise, Mistake

_ROUNDINGS: list[tuple[str, str, Callable[[float], int]]] = [
    ("halves rounded to even", "Python's round() and np.round send 2.5 to 2. C sends it to 3.", round),
    ("truncated", "int() drops the fraction. Go to the nearest.", int),
    ("rounded down", "floor and // always go down. Go to the nearest.", math.floor),
    ("halves rounded up", "Halves go away from zero, so -2.5 becomes -3.", lambda x: math.floor(x + 0.5)),
]

round_away = Exercise(
    right=round_half_away,
    edges=[(x,) for x in (1.2, 1.7, 2.5, 3.5, -1.2, -1.7, -2.5, 0.5, -0.5, 0.0)],
    random=lambda rng: (rng.randint(-999, 999) / 4,),
    hints=[
        "For a positive number, add a half and drop the fraction.",
        "Round abs(x), and put the sign back.",
    ],
    mistakes=[
        *(Mistake(*row) for row in _ROUNDINGS),
        Mistake(
            "a half added to negatives too",
            "For a negative number, subtract the half.",
            lambda x: int(x + 0.5),
        ),
    ],
)


def _code(x: float, scale: float, zero_point: int) -> int:
    return int(Quantization(scale, zero_point).codes(x))


def _clamp(code: Any) -> Any:
    return np.clip(code, -128, 127)


def _rounded_by(rounding: Callable[[float], int]) -> Callable[..., Any]:
    return lambda x, scale, zero_point: _clamp(rounding(x / scale) + zero_point)


# Scales and values are small fractions of a power of two, so float32 and float64 agree about every tie.
quantize = Exercise(
    right=lambda x, scale, zero_point: Quantization(scale, zero_point).quantize(x),
    edges=[
        (3.0, 0.5, 0),
        (0.0, 0.5, -128),
        (0.875, 0.5, 10),
        (1.25, 0.5, 0),
        (-1.25, 0.5, 0),
        (1.25, 0.5, -128),
        (99.0, 0.5, 0),
        (-99.0, 0.5, 0),
    ],
    random=lambda rng: (rng.randint(-2000, 2000) / 128, rng.randint(2, 20) / 64, rng.randint(-128, 127)),
    hints=[
        "Four steps, in this order: divide, round, add, clamp.",
        "max(-128, min(127, code)) clamps. Use your round_away.",
    ],
    mistakes=[
        *(Mistake(name, advice, _rounded_by(rounding)) for name, advice, rounding in _ROUNDINGS),
        Mistake("not clamped", "int8 has no code beyond -128 to 127.", _code),
        Mistake(
            "wrapped, not clamped",
            "A cast to int8 turns 198 into -58. Clamp first.",
            lambda *case: wrap(_code(*case), 8),
        ),
        Mistake(
            "zero point forgotten",
            "Real 0 must land on the zero point.",
            lambda x, s, z: _clamp(_code(x, s, 0)),
        ),
        Mistake(
            "zero point subtracted", "Going to codes, it is added.", lambda x, s, z: _clamp(_code(x, s, -z))
        ),
        Mistake(
            "rounded after adding",
            "Adding first can change the sign, and so the way that a half goes.",
            lambda x, s, z: _clamp(round_half_away(x / s + z)),
        ),
    ],
)


def _zero_point(low: float, high: float, steps: int = 255) -> int:
    return int(round_half_away(-128 - low * steps / (high - low)))


def _range(rng: Random) -> Case:
    low = rng.randint(-60, -1)
    return float(low), float(low + 2 * rng.randint(30, 99) + 1)  # an odd width cannot give a tie


choose_zero_point = Exercise(
    right=lambda low, high: _zero_point(min(low, 0), max(high, 0)),
    edges=[(0.0, 6.0), (-1.0, 4.0), (-30.0, 23.0), (-6.0, 1.0), (2.0, 5.0), (-5.0, -2.0)],
    random=_range,
    hints=[
        "First widen the range to hold 0. Then the scale is its width over 255.",
        "low has the code -128, and 0 lies -low / scale steps above it.",
    ],
    mistakes=[
        Mistake(
            "range not widened to hold 0",
            "The zero point must be an int8 code, so 0 must be in range.",
            _zero_point,
        ),
        Mistake(
            "256 steps",
            "256 codes have 255 steps between them.",
            lambda low, high: _zero_point(min(low, 0), max(high, 0), 256),
        ),
        Mistake(
            "counted from 0",
            "That is uint8's zero point. int8 starts at -128.",
            lambda low, high: _zero_point(min(low, 0), max(high, 0)) + 128,
        ),
    ],
)


def _symmetric(weights: Array, largest: Array, top: int = 127) -> Array:
    return round_half_away(weights * top / largest)


def _largest(weights: Array, axis: int | None = 1) -> Array:
    return np.asarray(np.abs(weights).max(axis, keepdims=True))


def _by_flat_scales(weights: Array) -> Array:
    return _symmetric(weights, _largest(weights).ravel())


def _rows(rng: Random) -> Case:
    odd = [[2 * rng.randint(-99, 99) + 1 for _ in range(4)] for _ in range(3)]  # again, so that none is a tie
    return (np.array(odd) / [[8], [64], [512]],)


quantize_weights = Exercise(
    right=lambda weights: _symmetric(weights, _largest(weights)),
    edges=[
        (np.array(rows),)
        for rows in ([[1.0, 0.25]], [[1.0, 0.25], [0.01, 0.004]], [[-3.0, 1.0], [0.5, -0.1]])
    ],
    random=_rows,
    hints=[
        "A row's scale is its largest magnitude over 127.",
        "np.abs(weights).max(axis=1, keepdims=True) gives a column that divides each row.",
    ],
    mistakes=[
        Mistake(
            "one scale for all channels", "Each row has its own.", lambda w: _symmetric(w, _largest(w, None))
        ),
        Mistake(
            "one scale for each column",
            "An output channel is a row: reduce over axis 1.",
            lambda w: _symmetric(w, _largest(w, 0)),
        ),
        *(
            Mistake(
                "scales laid along a row",
                "A flat array of scales divides the columns. Pass keepdims=True to max.",
                function,
            )
            for function in [_by_flat_scales, lambda w: _by_flat_scales(w).astype(np.int8)]
        ),
        Mistake(
            "sign of the largest ignored",
            "The largest in magnitude may be negative.",
            lambda w: _symmetric(w, w.max(1, keepdims=True)),
        ),
        Mistake("scaled to 128", "Weights run from -127 to 127.", lambda w: _symmetric(w, _largest(w), 128)),
    ],
)
