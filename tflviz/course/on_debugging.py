"""Lesson 10: finding where a model went wrong."""

from random import Random

import numpy as np

from tflviz.analysis import sqnr_db
from tflviz.core import Array, Quantization

from .cases import codes, int8
from .exercise import Case, Exercise, Mistake


def _noisy(rng: Random) -> Case:
    real = codes(rng, 3, 8) / 16
    return real, real + (codes(rng, 3, 8) + 0.5) / 2 ** rng.randint(5, 12)


sqnr = Exercise(
    right=lambda real, approximate: round(float(sqnr_db(real, approximate))),
    edges=[
        (np.array(a), np.array(b))
        for a, b in [
            ([1.0], [1.1]),
            ([100.0, -100.0], [101.0, -101.0]),
            ([3.0, 4.0], [0.0, 0.0]),
            ([1.0, 2.0], [3.0, 5.0]),
        ]
    ],
    random=_noisy,
    hints=[
        "The noise is real - approximate. Square each value before you add them up.",
        "round(10 * np.log10(signal / noise)), where both are sums of squares.",
    ],
    mistakes=[
        Mistake(
            "20 for 10",
            "The factor 20 is for amplitudes. These are squared already.",
            lambda a, b: round(2 * float(sqnr_db(a, b))),
        ),
        Mistake(
            "natural logarithm", "Decibels use log10.", lambda a, b: round(np.log(10) * float(sqnr_db(a, b)))
        ),
        Mistake(
            "upside down", "Signal over noise: more is better.", lambda a, b: -round(float(sqnr_db(a, b)))
        ),
        Mistake(
            "signal from the approximation",
            "The signal is the real values.",
            lambda a, b: round(10 * np.log10(np.sum(b**2) / np.sum((a - b) ** 2))),
        ),
    ],
)


def _codes(real: Array, scale: float, zero_point: int) -> Array:
    return Quantization(scale, zero_point).codes(real)


def _activations(rng: Random) -> Case:
    zero_point = rng.choice([-128, rng.randint(-50, 50)])
    real = (codes(rng, 40, low=-200, high=300, dtype="int16") + 0.25) / 8  # a quarter of a step from any tie
    return np.maximum(real, 0) if zero_point == -128 else real, 1 / 8, zero_point


count_clipped = Exercise(
    right=lambda real, scale, zero_point: Quantization(scale, zero_point).saturated(real).sum(),
    edges=[
        (np.array(real), 1.0, z)
        for real, z in [
            ([5.0, 300.0], 0),
            ([0.0, 0.0, 9.0], -128),
            ([-200.0, 200.0], 0),
            ([127.0, 127.25, 127.75], 0),
            ([200.0], -128),
        ]
    ],
    random=_activations,
    hints=[
        "Quantize, but leave out the clamp.",
        "Count the codes below -128 or above 127. With arrays, 'or' is written |.",
    ],
    mistakes=[
        Mistake(
            "end codes counted",
            "A value that belongs at -128 lost nothing. After a ReLU, most do.",
            lambda *case: np.sum(abs(_codes(*case) + 0.5) > 127),
        ),
        Mistake("only the top counted", "A range has two ends.", lambda *case: np.sum(_codes(*case) > 127)),
        Mistake(
            "zero point forgotten",
            "It decides where the range lies.",
            lambda real, s, z: np.sum(abs(_codes(real, s, 0) + 0.5) > 128),
        ),
        Mistake(
            "not rounded",
            "127.25 rounds to 127, like any other value.",
            lambda real, s, z: np.sum(abs(real / s + z + 0.5) > 127.5),
        ),
    ],
)


def _calibration_set(rng: Random) -> Case:
    pictures = codes(rng, 9, 4, 4, low=0) / 128
    for _ in range(rng.randint(0, 2)):
        pictures[rng.randrange(9), rng.randrange(4)] = rng.choice([255, -100, 30])
    return (pictures,)


def _above(peaks: Array, usual: float) -> Array:
    return np.flatnonzero(peaks > 10 * usual)


def _peaks(pictures: Array) -> Array:
    return np.asarray(np.abs(pictures).max(axis=(1, 2)))


find_outliers = Exercise(
    right=lambda pictures: _above(_peaks(pictures), float(np.median(_peaks(pictures)))),
    edges=[
        (np.array(peaks).reshape(-1, 1, 1),)
        for peaks in ([1.0, 100.0, 0.9], [1.0, 0.8, 0.9], [-50.0, 1.0, 1.0, 255.0, 0.9])
    ],
    random=_calibration_set,
    look=np.ravel,  # np.where wraps its indices in a tuple
    hints=[
        "np.abs(pictures).max(axis=(1, 2)) is each picture's peak.",
        "np.flatnonzero turns an array of True and False into indices.",
    ],
    mistakes=[
        Mistake(
            "mean for median",
            "An outlier drags the mean up, and hides behind it.",
            lambda p: _above(_peaks(p), _peaks(p).mean()),
        ),
        Mistake(
            "sign ignored",
            "A very negative value stretches the range too.",
            lambda p: _above(p.max((1, 2)), float(np.median(p.max((1, 2))))),
        ),
        Mistake("always the largest", "There may be none, or several.", lambda p: [_peaks(p).argmax()]),
    ],
)


def _mismatches(ours: list[Array], theirs: list[Array], slack: int = 0) -> list[tuple[int, int]]:
    pairs = enumerate(zip(ours, theirs, strict=True))
    return [
        (layer, int(at))
        for layer, (a, b) in pairs
        for at in np.flatnonzero(abs(a.astype(np.int64) - b) > slack)
    ]


def _dumps(rng: Random) -> Case:
    ours = [codes(rng, 2, rng.randint(2, 4), low=-99, high=99) for _ in range(4)]
    theirs = [layer.copy() for layer in ours]
    for layer in range(rng.randrange(4), 4):  # an error spreads, and grows
        theirs[layer].flat[rng.randrange(4)] += layer + 1
    return ours, theirs


first_mismatch = Exercise(
    right=lambda *dumps: next(iter(_mismatches(*dumps)), None),
    edges=[
        ([int8([1, 2]), int8([3, 4])], [int8([1, 2]), int8([3, 9])]),
        ([int8([1, 2])], [int8([1, 2])]),
        ([int8([[1, 2], [3, 4]]), int8([5])], [int8([[1, 2], [4, 4]]), int8([50])]),
    ],
    random=_dumps,
    hints=[
        "enumerate(zip(ours, theirs)) walks through the layers.",
        "np.flatnonzero(a != b) lists positions in memory order. Return at the first layer that has any.",
    ],
    mistakes=[
        Mistake(
            "last, not first",
            "Later differences are only consequences. Return at once.",
            lambda *dumps: max(_mismatches(*dumps), key=lambda at: (at[0], -at[1]), default=None),
        ),
        Mistake(
            "row for offset",
            "np.where gives an index for each axis. Flatten the arrays first.",
            lambda a, b: next(((k, at // a[k][0].size) for k, at in _mismatches(a, b)), None),
        ),
        Mistake(
            "off by one let through",
            "Integers either match or do not. A difference of 1 is where it starts.",
            lambda a, b: next(iter(_mismatches(a, b, 1)), None),
        ),
    ],
)
