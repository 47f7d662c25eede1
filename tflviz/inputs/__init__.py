"""Turning what a user brings (arrays, images, CSV, pasted numbers) into a model's input."""

from .layout import axis_names
from .options import ChoiceError, Options
from .reading import Batch, Input, read_batch, read_input, read_raw
from .scaling import SCALINGS
from .several import read_batches, read_inputs
from .sources import Upload
from .values import InputTensor

__all__ = [
    "SCALINGS",
    "Batch",
    "ChoiceError",
    "Input",
    "InputTensor",
    "Options",
    "Upload",
    "axis_names",
    "read_batch",
    "read_batches",
    "read_input",
    "read_inputs",
    "read_raw",
]
