"""Reading one input, a batch of them, or one of either for every input of a model."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tflviz.core import Array, DataType, InputError, printable

from .layout import check_shape
from .sources import is_file
from .values import InputTensor, as_array, choose_values, describe_values, label, to_stored


class Input:
    """One input, ready to run, and how it came to be."""

    __slots__ = ("_origin", "_tensor", "array", "saturated", "values")

    def __init__(
        self, array: Array, tensor: InputTensor, values: str, saturated: int = 0, origin: str = "An array"
    ) -> None:
        self.array = array  #: Stored values in the tensor's shape and type; a private copy.
        self.values = values  #: How the numbers were taken: "real" or "stored".
        self.saturated = saturated  #: How many real values lay beyond the tensor's range.
        self._tensor, self._origin = tensor, origin

    @property
    def description(self) -> str:
        """One sentence that says how it was read, resized and scaled."""
        return f"{self._origin}, {describe_values(self._tensor, self.values, self.saturated)}."

    def __repr__(self) -> str:
        return f"Input({self._tensor.dtype} {list(self.array.shape)}: {self.description})"


class Batch:
    """Many samples for one input. `batch[a:b]` converts just those, to shape (b - a, *tensor.shape)."""

    def __init__(self, count: int, read: Callable[[slice], Array], description: str) -> None:
        self._count, self._read, self.description = count, read, description

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, which: slice | int) -> Array:
        if isinstance(which, slice):
            return self._read(which)
        first = range(self._count)[which]
        return self._read(slice(first, first + 1))[0, ...]

    def __repr__(self) -> str:
        return f"Batch({self._count:,} samples: {self.description})"


def read_input(source: Any, tensor: InputTensor, *, values: str | None = None, **file_options: Any) -> Input:
    """An array, a file or pasted numbers as the values that `tensor` stores.

    An array of the tensor's own type holds stored values, and floats are real values. Other integers
    need `values="real"` or `values="stored"`.
    """
    kind = tensor.dtype
    if type(source) is np.ndarray and source.dtype == kind.numpy and source.shape == tensor.shape:
        if values is None and kind.bits >= 8 and not file_options:
            return Input(source.copy(), tensor, "stored")
    if isinstance(source, Input):
        check_shape(source.array.shape, tensor)
        return source if source._tensor is tensor else read_input(source.array, tensor)
    array, values, origin = _numbers(source, tensor, values, file_options, batched=False)
    check_shape(array.shape, tensor)
    values = choose_values(array, tensor, values)
    stored, saturated = to_stored(array.reshape(tensor.shape), tensor, values)
    return Input(stored, tensor, values, saturated, origin)


def read_batch(source: Any, tensor: InputTensor, *, values: str | None = None, **file_options: Any) -> Batch:
    """Like `read_input`, for many samples along the first axis."""
    if isinstance(source, Batch):
        return source
    array, values, origin = _numbers(source, tensor, values, file_options, batched=True)
    if not array.ndim:
        raise InputError(f"a batch for {label(tensor)} needs a first axis that counts the samples. Pass [x].")
    if len(array):
        check_shape(array.shape, tensor, batched=True)
    taken = choose_values(array, tensor, values)

    def read(which: slice) -> Array:
        part = array[which]
        return to_stored(part.reshape(len(part), *tensor.shape), tensor, taken)[0]

    return Batch(len(array), read, f"{origin}, {describe_values(tensor, taken)}.")


def read_inputs(sources: Sequence[Any], tensors: Sequence[InputTensor], **options: Any) -> list[Input]:
    """One `Input` per tensor, from as many sources, or from one dict by name, or from one .npz file."""
    return [read_input(source, tensor, **own) for source, tensor, own in _paired(sources, tensors, options)]


def read_batches(sources: Sequence[Any], tensors: Sequence[InputTensor], **options: Any) -> list[Batch]:
    """Like `read_inputs`, for batches, which must be equally long."""
    batches = [
        read_batch(source, tensor, **own) for source, tensor, own in _paired(sources, tensors, options)
    ]
    if len({len(batch) for batch in batches}) > 1:
        counts = ", ".join(f"{len(b):,} for {label(t)}" for b, t in zip(batches, tensors, strict=True))
        raise InputError(f"every input needs the same number of samples, got {counts}.")
    return batches


def _numbers(
    source: Any, tensor: InputTensor, values: str | None, options: dict[str, Any], batched: bool
) -> tuple[Array, str | None, str]:
    if tensor.dtype is not DataType.STRING and is_file(source):
        raise InputError(f"{label(tensor)} takes an array.")
    return as_array(source, tensor), values, "An array"


def _paired(
    sources: Sequence[Any], tensors: Sequence[InputTensor], options: dict[str, Any]
) -> list[tuple[Any, InputTensor, dict[str, Any]]]:
    """Each tensor with its source and its options. An option that is a dict applies by name."""
    if len(sources) == 1 and type(sources[0]) is not np.ndarray and isinstance(sources[0], Mapping):
        sources = _by_name(sources[0], tensors, required=True)
    if len(sources) != len(tensors):
        raise InputError(
            f"the model takes {len(tensors)} input{'s' * (len(tensors) != 1)} ({_listed(tensors)}), got "
            f"{len(sources)}. Pass one argument for each, in that order, or one dict by name."
        )
    own: list[dict[str, Any]] = [{} for _ in tensors]
    for option, value in options.items():
        each = _by_name(value, tensors, required=False) if isinstance(value, dict) else [value] * len(own)
        for chosen, setting in zip(own, each, strict=True):
            if setting is not None:
                chosen[option] = setting
    return list(zip(sources, tensors, own, strict=True))


def _by_name(named: Mapping[Any, Any], tensors: Sequence[InputTensor], required: bool) -> list[Any]:
    """The value for each tensor, under its full name or under the `x` of "serving_default_x:0"."""
    keys = [t.name if t.name in named else re.sub(r"^serving_default_|:\d+$", "", t.name) for t in tensors]
    if set(named) - set(keys) or (required and len(named) != len(keys)):
        given = printable(", ".join(map(repr, named)), 200)
        raise InputError(
            f"the model's inputs are {_listed(tensors)}, got {given or 'none'}. Use those names."
        )
    return [named.get(key) for key in keys]


def _listed(tensors: Sequence[InputTensor]) -> str:
    return printable(", ".join(f"'{t.name}' {t.dtype} {list(t.shape)}" for t in tensors), 400) or "none"
