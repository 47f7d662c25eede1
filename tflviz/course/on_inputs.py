"""Lesson 6: from a camera to the input tensor."""

from random import Random

import numpy as np

from tflviz import samples
from tflviz.core import Array, Quantization

from .cases import codes
from .exercise import Case, Exercise, Mistake

pixels_to_codes = Exercise(
    right=lambda pixels: Quantization(1 / 255, -128).quantize(pixels / 255),
    edges=[(np.array([0, 1, 127, 128, 255], np.uint8),), (np.array([[0, 200], [100, 255]], np.uint8),)],
    random=lambda rng: (codes(rng, 2, 3, low=0, high=255, dtype="uint8"),),
    hints=[
        "Put real = pixel / 255 and scale = 1 / 255 into the formula, and cancel.",
        "uint8 cannot go below 0. Widen with .astype(np.int16) before you subtract.",
    ],
    mistakes=[
        Mistake(
            "cast",
            "A cast keeps the bits, so black stays 0, which the model reads as mid-grey.",
            lambda p: p.astype(np.int8),
        ),
        Mistake(
            "subtracted in uint8", "In uint8, 0 - 128 wraps round to 128. Widen first.", lambda p: p - 128
        ),
        Mistake("subtracted 127", "Black is the lowest code, -128.", lambda p: p.astype(np.int16) - 127),
        Mistake("real values", "The tensor takes codes, not numbers from 0 to 1.", lambda p: p / 255),
    ],
)

#: Ways to turn pixels into the codes of an input that takes 0 to 1. One is right.
PIPELINES = {
    "fine": lambda pixels: Quantization(1 / 255, -128).quantize(pixels / 255),
    "cast": lambda pixels: pixels.astype(np.int8),
    "not divided": lambda pixels: Quantization(1 / 255, -128).quantize(pixels),
    "divided twice": lambda pixels: Quantization(1 / 255, -128).quantize(pixels / 255 / 255),
}


def _fault(x: Array) -> str:
    if np.median(x) == 0:
        return "cast"
    return "divided twice" if x.max() <= -127 else "not divided" if len(np.unique(x)) == 2 else "fine"


def _piped(pixels: Array, name: str) -> Case:
    return (PIPELINES[name](pixels),)  # type: ignore[no-untyped-call]


name_the_fault = Exercise(
    right=_fault,
    edges=lambda: [_piped(samples.pixels()[i], name) for i in (0, 7) for name in PIPELINES],
    random=lambda rng: _piped(rng.choice(samples.pixels()), rng.choice(list(PIPELINES))),
    hints=[
        "Most of a digit is background. Which code does the background get? np.median tells you.",
        "Two faults leave only two codes in use: len(np.unique(codes)). The largest code tells them apart.",
    ],
    mistakes=[
        Mistake(
            "two faults taken for one",
            "Both leave two codes, but not the same two.",
            lambda x: _fault(x).replace("divided twice", "not divided"),
        ),
        Mistake(
            "any 127 taken for clipping",
            "White is 127 in a good picture too. Look for the greys.",
            lambda x: "not divided" if _fault(x) == "fine" and x.max() == 127 else _fault(x),
        ),
    ],
)


def _planes(rng: Random) -> Case:
    height, width = rng.randint(2, 4), rng.randint(2, 5)
    return codes(rng, 3 * height * width), height, width


channels_last = Exercise(
    right=lambda flat, height, width: flat.reshape(3, height, width).transpose(1, 2, 0),
    edges=[(np.arange(6, dtype=np.int8), 1, 2), (np.arange(12, dtype=np.int8), 2, 2)],
    random=_planes,
    hints=[
        "First give the buffer the shape that it really has: (3, height, width).",
        "transpose takes, for each new axis, the old axis that it comes from.",
    ],
    mistakes=[
        Mistake(
            "reshaped, not transposed", "A reshape moves no value.", lambda flat, h, w: flat.reshape(h, w, 3)
        ),
        Mistake(
            "rows and columns swapped",
            ".T reverses all three axes. Use transpose(1, 2, 0).",
            lambda flat, h, w: flat.reshape(3, h, w).T,
        ),
        Mistake(
            "transposed the other way",
            "New axis 0 is old axis 1, the height.",
            lambda flat, h, w: flat.reshape(3, h, w).transpose(2, 0, 1),
        ),
    ],
)


def _rgb(word: int, fill: bool = True) -> list[int]:
    fields = [(word >> 11, 5), (word >> 5 & 63, 6), (word & 31, 5)]
    return [value << 8 - bits | (value >> 2 * bits - 8 if fill else 0) for value, bits in fields]


def _green_like_red(first: int, second: int) -> list[int]:
    red, green, blue = _rgb(first << 8 | second)
    return [red, green & 252 | green >> 4, blue]


unpack_rgb565 = Exercise(
    right=lambda first, second: _rgb(first << 8 | second),
    edges=[(0xF8, 0x00), (0x07, 0xE0), (0x00, 0x1F), (0xFF, 0xFF), (0, 0)],
    random=lambda rng: (rng.randrange(256), rng.randrange(256)),
    hints=[
        "Join the bytes with first << 8 | second. Then shift and mask: green is word >> 5 & 63.",
        "Five bits become eight by red << 3 | red >> 2, and six by green << 2 | green >> 4.",
    ],
    mistakes=[
        Mistake(
            "bytes swapped",
            "This camera sends the high byte first.",
            lambda first, second: _rgb(second << 8 | first),
        ),
        Mistake(
            "red and blue swapped",
            "Red is in the top five bits.",
            lambda first, second: _rgb(first << 8 | second)[::-1],
        ),
        Mistake(
            "green's gap overfilled",
            "Green has six bits, so only its top two fill the gap: green >> 4.",
            _green_like_red,
        ),
        Mistake(
            "low bits left empty",
            "White would be 248. Repeat the top bits below.",
            lambda first, second: _rgb(first << 8 | second, fill=False),
        ),
    ],
)
