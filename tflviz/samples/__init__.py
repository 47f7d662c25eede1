"""Small models from the real converter, with data to try them on. CREDITS.md says where the data is from."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from tflviz.core import Array, NotFoundError
from tflviz.model import Model, load

__all__ = ["DESCRIPTIONS", "data", "names", "path", "photo", "pixels", "sample"]

FOLDER = Path(__file__).parent
DESCRIPTIONS = {
    "sine_float": "sin(x) for x from 0 to 2π: three dense layers, float32",
    "sine_int8": "the same weights in int8",
    "digits_float": "handwritten digits, 28x28: two convolutions, pooling and a dense layer, float32",
    "digits_int8": "the same weights in int8",
    "digits_floatio": "the same in int8, with a float32 input and output",
    "digits_hybrid": "the same with int8 weights and float32 activations (dynamic range)",
    "digits_outlier": "the same in int8, calibrated with one picture that was 100 times too bright",
    "mobile_float": "the same digits: depthwise-separable convolutions and a residual branch, float32",
    "mobile_int8": "the same weights in int8",
    "two_signatures": "to_fahrenheit and to_celsius: two named entry points in one file",
}


def names() -> list[str]:
    """The names that `sample` takes."""
    return list(DESCRIPTIONS)


def path(name: str) -> Path:
    """Where a sample's .tflite file is."""
    if name not in names():
        raise NotFoundError(f"there is no sample {name!r}. The samples are {', '.join(names())}.")
    return FOLDER / f"{name}.tflite"


def sample(name: str) -> Model:
    """A bundled model, such as "digits_int8"."""
    return _loaded(path(name))


@cache
def _loaded(file: Path) -> Model:
    return load(file)


def data(name: str) -> tuple[Array, Array]:
    """Real float32 inputs that training never saw, with the sample axis first, and the right answers.

    "digits" gives (500, 28, 28, 1) from 0 to 1 and the digits; "sine" gives (200, 1) angles and their sines.
    """
    if name == "sine":
        angles = np.linspace([0], [2 * np.pi], 200, dtype=np.float32)
        return angles, np.sin(angles.astype(np.float64)).astype(np.float32)
    if name != "digits":
        raise NotFoundError(f'there is no sample data {name!r}. Use "digits" (also for mobile) or "sine".')
    return pixels() / np.float32(255), _digits("labels").astype(np.int64)


def pixels() -> Array:
    """The digits as a camera would give them: uint8, (500, 28, 28, 1), white on black."""
    return _digits("pixels")


def photo() -> Array:
    """A colour photograph of a cat: uint8, (96, 96, 3), RGB."""
    return np.asarray(np.load(FOLDER / "photo.npy"))


def _digits(part: str) -> Array:
    with np.load(FOLDER / "digits.npz") as archive:
        return np.asarray(archive[part])
