"""A whole model file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tflviz.core import Displayed, UnsupportedError, write_atomically

from .graph import Frozen, Operator, Signature, Subgraph, TensorInfo
from .parse import Parser, text
from .reader import Reader, spell
from .schema import Table


class Model(Frozen, Displayed):
    """A checked, unchangeable model. Get one from `load` or from a `Builder`."""

    name: str
    data: memoryview  #: The file as it was read.
    description: str
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...]
    notes: tuple[str, ...]  #: Oddities of the file that we tolerated.
    # These four are the main subgraph's.
    tensors: tuple[TensorInfo, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    _reader: Reader
    _metadata: dict[str, memoryview]

    def __init__(self, data: bytes, name: str = "model") -> None:
        reader = Reader(memoryview(data))
        parsed = Parser(reader)
        main = parsed.subgraphs[0]
        super().__init__(
            name=name,
            data=reader.data,
            description=text(reader.root["description"]),
            subgraphs=parsed.subgraphs,
            signatures=parsed.signatures,
            notes=parsed.notes,
            tensors=main.tensors,
            operators=main.operators,
            inputs=main.inputs,
            outputs=main.outputs,
            _reader=reader,
            _metadata=parsed.metadata,
        )

    @property
    def nbytes(self) -> int:
        """The size of the file."""
        return len(self.data)

    @cached_property
    def metadata(self) -> Mapping[str, bytes]:
        """Named bytes, such as "min_runtime_version". Of two entries with one name, the last counts."""
        return MappingProxyType({name: bytes(content) for name, content in self._metadata.items()})

    def to_bytes(self) -> bytes:
        """The model written afresh, with nothing lost and all weights at multiples of 16 bytes."""
        return self._write(self._reader.root)

    def with_metadata(self, name: str, content: bytes) -> Model:
        """A copy with this metadata entry added, or in place of those that have its name."""
        root = self._reader.root
        kept = [entry for entry in root["metadata"] if text(entry["name"]) != name]
        in_use = {tensor.buffer for graph in self.subgraphs for tensor in graph.tensors}
        in_use |= {0, *root["metadata_buffer"], *(entry["buffer"] for entry in kept)}
        freed = {entry["buffer"] for entry in root["metadata"]} - in_use
        buffers = list(root["buffers"]) or [Table("Buffer")]  # buffer 0 always means no data
        index = min(freed, default=len(buffers))
        buffers[index : index + 1] = [Table("Buffer", data=bytes(content))]
        entry = Table("Metadata", name=name.encode(), buffer=index)
        return Model(self._write(root.replace(buffers=buffers, metadata=[*kept, entry])), self.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file, byte for byte."""
        write_atomically(Path(path), bytes(self.data))

    def _write(self, root: Table) -> bytes:
        from .writer import write

        if self._reader.unknown:
            raise UnsupportedError(
                f"{spell(self._reader.unknown[0])} has fields from a newer schema, which rewriting would "
                "lose. Update tflviz, or use `save`, which writes the original bytes."
            )
        return write(root)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.data.obj, self.name)

    def __repr__(self) -> str:
        return f"{self.name}: {self.nbytes:,} bytes"
