"""TfLiteTensor: some bytes, and what is needed to read them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Protocol

import numpy as np

from .dtypes import Array, DataType, TypeLike, as_type, size_of_type
from .errors import InputError
from .limits import limits
from .quantization import Quantization
from .shapes import RuntimeShape, Shape
from .sizes import bytes_required


class Allocation(Enum):
    """Who owns a tensor's bytes."""

    NONE = "none"
    MMAP_RO = "mmap_ro"  #: Constants, read in place from the model file.
    ARENA_RW = "arena_rw"  #: Activations, whose place in the arena is reused.
    ARENA_RW_PERSISTENT = "arena_rw_persistent"  #: State that lasts from one run to the next.
    DYNAMIC = "dynamic"  #: On the heap, because the size is known only while running.
    PERSISTENT_RO = "persistent_ro"  #: On the heap, and computed once while preparing.
    CUSTOM = "custom"  #: Memory that the caller provides.
    VARIANT_OBJECT = "variant_object"
    NON_CPU = "non_cpu"


class TensorLike(Protocol):
    """A tensor of a model, of an interpreter, or from `build_tensor`."""

    @property
    def dtype(self) -> DataType: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def memory(self) -> memoryview | None: ...


class RawTensor:
    """A type, a shape and a reference to bytes."""

    def __init__(
        self, dtype: DataType, shape: Shape, allocation: Allocation, memory: memoryview | None
    ) -> None:
        self.dtype, self.shape, self.allocation, self.memory = dtype, shape, allocation, memory
        self.name = ""
        self.quantization: Quantization | None = None
        self.is_variable = False
        self.buffer_handle = -1  # no delegate holds a copy

    @property
    def nbytes(self) -> int:
        return bytes_required(self.dtype, self.shape) if self.dtype.bits else 0

    def __repr__(self) -> str:
        return f"RawTensor({self.dtype} {list(self.shape)}, {self.nbytes:,} bytes, {self.allocation.value})"


def build_tensor(
    dtype: TypeLike | None = None, dims: Iterable[int] | None = None, allocation: Allocation | str = "dynamic"
) -> RawTensor:
    """A tensor on its own; a blank one without arguments. Only the two heap allocations come with memory."""
    if dtype is None and dims is None:
        return RawTensor(DataType.NO_TYPE, (), Allocation.NONE, None)
    owners = {member.value: member for member in Allocation if "arena" not in member.value}
    owner = owners.get(allocation.value if isinstance(allocation, Allocation) else allocation)
    if owner is None:
        raise InputError(f"only an interpreter places tensors in its arena. Use one of {list(owners)}.")
    kind, shape = as_type(dtype or "no_type"), None if dims is None else tuple(RuntimeShape(dims))
    size = bytes_required(kind, shape)
    if owner not in (Allocation.DYNAMIC, Allocation.PERSISTENT_RO):
        return RawTensor(kind, shape or (), owner, None)
    limits.check("run_bytes", size, "the bytes of this tensor")
    return RawTensor(kind, shape or (), owner, memoryview(bytearray(size)))


def tensor_data(tensor: TensorLike | None, dtype: TypeLike | None = None) -> Array | None:
    """The tensor's own bytes as `dtype`, without a copy: read-only for a constant, None if it has no bytes.

    As with the C pointer, nothing is converted. The view has the tensor's shape where the elements
    are of the tensor's size, and is flat otherwise.
    """
    if tensor is None or tensor.memory is None:
        return None
    kind = tensor.dtype if dtype is None else as_type(dtype)
    if tensor.memory.nbytes % size_of_type(kind):
        raise InputError(f"{tensor.memory.nbytes:,} bytes are not a whole number of {kind} values.")
    view = np.frombuffer(tensor.memory, kind.numpy)
    same_elements = kind.bits == tensor.dtype.bits >= 8 and view.size == tensor_shape(tensor).flat_size
    return view.reshape(tensor.shape) if same_elements else view


def tensor_shape(tensor: TensorLike | None) -> RuntimeShape:
    """The tensor's shape; empty for None."""
    return RuntimeShape(() if tensor is None else tensor.shape)


def is_resource_or_variant(tensor: TensorLike) -> bool:
    """Whether the tensor is a handle to something else, rather than numbers."""
    return tensor.dtype in (DataType.RESOURCE, DataType.VARIANT)
