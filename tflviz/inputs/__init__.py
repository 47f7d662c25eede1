"""Turning what a user brings (arrays, images, CSV, pasted numbers) into a model's input."""

from .reading import Batch, Input, read_batch, read_batches, read_input, read_inputs
from .sources import Upload
from .values import InputTensor

__all__ = [
    "Batch",
    "Input",
    "InputTensor",
    "Upload",
    "read_batch",
    "read_batches",
    "read_input",
    "read_inputs",
]
