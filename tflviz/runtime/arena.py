"""One block of bytes in which tensors lie at the planner's offsets, and really overwrite each other."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tflviz.core import DEFAULT_TENSOR_ALIGNMENT, Allocation, Array, RawTensor, limits, tensor_data
from tflviz.kernels import Graph

from .session import Values

if TYPE_CHECKING:
    from tflviz.memory import Plan


class Arena:
    """A graph's tensors in memory. Those with no planned place, such as dynamic ones, go on the heap."""

    def __init__(self, graph: Graph, plan: Plan, keep_all: bool = False) -> None:
        self.graph, self.plan = graph, plan
        limits.check(
            "run_bytes", plan.size + sum(graph.tensors[i].nbytes for i in graph.subgraph.inputs), "the arena"
        )
        block = np.zeros(plan.size + DEFAULT_TENSOR_ALIGNMENT, np.uint8)
        self.bytes = block[-block.ctypes.data % DEFAULT_TENSOR_ALIGNMENT :][: plan.size]
        self.views: Values = {}
        for index, offset in {} if keep_all else plan.offsets.items():
            x = graph.tensors[index]
            if x.dtype.bits >= 8 and x.settled and not x.info.is_variable:
                memory = self.bytes[offset : offset + x.nbytes].data
                view = tensor_data(RawTensor(x.dtype, x.shape, Allocation.ARENA_RW, memory))
                self.views[index] = np.asarray(view)[None]
        self.values = dict(self.views)
        for index in set(graph.subgraph.inputs) - set(self.views):
            x = graph.tensors[index]
            self.values[index] = np.full((1, *x.shape), b"" if x.dtype == "string" else 0, x.dtype.numpy)

    def store(self, index: int, values: Array) -> None:
        if index in self.views:
            self.views[index][...] = values
        elif self.graph.tensors[index].info.is_variable:
            self.values[index] = values  # the session's own array, which kernels update in place
        else:
            self.values[index] = values.copy()  # it may be a view of bytes that will be reused

    def overwritten_by(self, index: int) -> int | None:
        """The first operator that writes over this tensor in the course of a run."""
        return self.plan.overwritten_by(index) if index in self.views else None

    def holds_foreign_bytes(self, index: int) -> bool:
        """Whether scratch space or a called subgraph shares this tensor's place. We do not fill those in."""
        start = self.plan.offsets[index]
        stop = start + self.graph.tensors[index].nbytes
        return any(
            buffer.offset < stop and start < buffer.offset + buffer.size
            for buffer in self.plan.buffers
            if buffer.tensor is None or buffer.subgraph != self.graph.subgraph.index
        )
