"""Finding the model in whatever a user hands us."""

import os
from pathlib import Path
from typing import IO, TypeAlias

from tflviz.core import ModelError

from .model import Model
from .schema import IDENTIFIER

ModelSource: TypeAlias = Model | str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def load(source: ModelSource) -> Model:
    """Open a model from a path, bytes or a binary file."""
    if isinstance(source, Model):
        return source
    name = "model"
    if isinstance(source, str | os.PathLike):
        data, name = Path(source).read_bytes(), Path(source).stem
    else:
        data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else source.read()
    if data[4:8] != IDENTIFIER:
        raise ModelError("this is not a TensorFlow Lite model.")
    return Model(data, name)
