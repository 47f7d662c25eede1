"""TFLTensor: an input or an output of an interpreter or a signature runner."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tflviz.core import (
    Array,
    DataType,
    Displayed,
    InputError,
    Quantization,
    Shape,
    StateError,
    decode,
    encode,
    printable,
)

if TYPE_CHECKING:
    from .runner import Runner


class Tensor(Displayed):
    """A handle on one tensor of its provider, which it keeps alive. Get one from `input` or `output`."""

    provider: Runner
    index: int  #: In its subgraph.
    name: str
    is_input: bool

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise ConstructionError(
            "a Tensor belongs to an interpreter. Get one from interpreter.input(0) or .output(0)."
        )

    @classmethod
    def _of(cls, provider: Runner, index: int, name: str, is_input: bool) -> Tensor:
        tensor = cls.__new__(cls)
        vars(tensor).update(provider=provider, index=index, name=name, is_input=is_input)
        return tensor

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Tensor's {name} is read-only.")

    @property
    def dtype(self) -> DataType:
        return self.provider.subgraph.tensors[self.index].dtype

    @property
    def quantization(self) -> Quantization | None:
        return self.provider.subgraph.tensors[self.index].quantization

    @property
    def shape(self) -> Shape:
        """Its shape now, after any resizing."""
        return self.provider.shape_of(self.index)

    @property
    def memory(self) -> memoryview | None:
        """Its place in the arena, whatever lies there now. `core.tensor_data` gives typed views of it."""
        return None if self.dtype.bits < 8 else self.provider.view(self.index).reshape(-1).view(np.uint8).data

    def copy_data(self, data: bytes | bytearray | memoryview | Array) -> None:
        """Copy exactly the tensor's size in bytes into an input. This begins the next run."""
        if not self.is_input:
            raise StateError(f"{self._title} is an output. Only an input takes data.")
        raw = (
            isinstance(data, np.ndarray)
            and data.dtype in (self.dtype.numpy, np.uint8)
            and data.dtype.kind != "O"
        )
        if not raw and not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"copy_data takes bytes. To give {self._title} numbers, use its `set`.")
        try:
            values = decode(
                data.tobytes() if isinstance(data, np.ndarray) else bytes(data), self.dtype, self.shape
            )
        except InputError as error:
            raise InputError(f"{self._title}: {error} Give exactly the tensor's size.") from None
        self.set(values, values="stored")

    def set(self, source: Any, **options: Any) -> None:
        """Give an input an array or a file, read as `run` reads it. This begins the next run."""
        if not self.is_input:
            raise StateError(f"{self._title} is an output. Only an input takes data.")
        self.provider.set_tensor(self.index, source, **options)

    def data(self) -> bytes:
        """A copy of its bytes. An output has them only once a run on the latest input has succeeded."""
        return encode(self.array(), self.dtype)

    def array(self) -> Array:
        """Like `data`, as an array of stored values."""
        if not self.is_input and not self.provider.finished:
            raise StateError(f"{self._title} has no data for the current input. Call invoke() first.")
        return self.provider.get_tensor(self.index)

    @property
    def _title(self) -> str:
        return f"{'input' if self.is_input else 'output'} '{printable(self.name, 60)}'"

    def __repr__(self) -> str:
        grid = f", {self.quantization}" if self.quantization else ""
        return f"{self._title}: {self.dtype} {list(self.shape)}{grid}"


class ConstructionError(StateError, TypeError):
    """A Tensor was constructed directly."""
