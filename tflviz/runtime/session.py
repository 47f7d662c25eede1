"""Walking a graph's operators, with the state that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tflviz.core import Array, DataType, Error, InputError, RefusedError, Shape, limits
from tflviz.kernels import Graph, Operand, Program, SamplesDiffer, Step, kernel_settings, prepare, shared
from tflviz.model import Model

from .swap import run_swapped

Values = dict[int, Array]  #: Tensors by index, each with a leading sample axis.

# Python's own time, in the multiply-accumulates of `limits.work`, so that loops of tiny operators end too.
RUN_COST, PREPARE_COST = 150_000, 1_000_000
BATCH_BYTES = 1 << 26  # tensors that turn out larger than this are worked on one sample at a time


def choose_program(model: Model, runtime: str | None) -> Program:
    """The model prepared for the named runtime; with none named, for Micro if it can run it, else LiteRT."""
    errors = []
    for name in ["micro", "litert"] if runtime is None else [runtime]:
        program = prepare(model, name)
        if not (found := program.errors() or _carried_plan_errors(model, name)):
            return program
        errors.append(found[0])
    first, last = str(errors[0]), str(errors[-1])
    if len(errors) > 1 and first.replace("on Micro", "on LiteRT") == last:
        raise type(errors[-1])(first.replace("on Micro", "on Micro or LiteRT"))
    raise type(errors[-1])("\n".join(map(str, errors))) from errors[-1].__cause__


def _carried_plan_errors(model: Model, runtime: str) -> list[Error]:
    if runtime != "micro" or "OfflineMemoryAllocation" not in model.metadata:
        return []
    from tflviz.memory import carried_plan_problems  # only here, so that `run` starts without the planners

    lead = "Micro would follow the memory plan in this file, and go wrong"
    return [
        RefusedError(f"{lead}: {problem.rstrip('.')}. Plan it again.")
        for problem in carried_plan_problems(model)
    ]


def resized_graph(program: Program, subgraph: int, shapes: Sequence[Shape], check: bool = True) -> Graph:
    """A subgraph prepared for inputs of these shapes. With `check`, one that cannot run raises."""
    inputs = [program.subgraphs[subgraph].tensors[i] for i in program.subgraphs[subgraph].inputs]
    shapes = [tuple(map(int, shape)) for shape in shapes]
    if len(shapes) != len(inputs) or any(size < 0 for shape in shapes for size in shape):
        raise InputError(f"the model needs {len(inputs)} input shapes with no negative size, not {shapes}.")
    if program.choices.trusts_stored_shapes and shapes != [x.shape for x in inputs]:
        raise RefusedError("Micro cannot resize an input. Use runtime='litert', or convert the model again.")
    if check and (errors := program.errors(subgraph, shapes)):
        raise errors[0].with_traceback(None)
    return program.graph(subgraph, shapes)


class Session:
    """The state of one interpreter, or of one `run`: it starts fresh, and lasts across `walk`s."""

    def __init__(self, program: Program, kernels: Mapping[str, Callable[..., Any]] | None = None) -> None:
        self.program, self.kernels = program, kernels or {}
        self.variables: dict[Any, Any] = {}
        self._depth = self._calls = self._work = 0
        self._samples = 1
        self._called: dict[int, Graph] = {}  # how each subgraph was last prepared

    def walk(self, graph: Graph, values: Values, samples: int = 1) -> Iterator[tuple[Step, list[Array]]]:
        """Yield each operator with its outputs, which the caller stores in `values` before the next."""
        if graph.errors:
            raise graph.errors[0].with_traceback(None)
        if not self._depth:
            self._calls, self._work, self._samples = 0, 0, samples
        self._spend(graph.work, graph.nbytes + graph.workspace, f"subgraph {graph.subgraph.index}")
        late_bytes = 0
        for step in graph.steps:
            node = step.node
            if node.outputs and node.outputs[0].folded is not None and node.name not in self.kernels:
                yield (
                    step,
                    [self.read(graph, graph.tensors[i], values, samples) for i in step.operator.outputs],
                )
                continue
            if step.prepared is None or node.name in self.kernels:
                arrays = [self.read(graph, x, values, samples) if x else None for x in node.inputs]
                inputs = [x if x is None else x[0, ...] for x in arrays]
                latest, step = step.latest, step.for_inputs(inputs)
                assert step.prepared is not None
                for position in step.node.asked:
                    shared(np.asarray(arrays[position]))
                late_bytes += step.nbytes
                self._work += PREPARE_COST * (step is not latest and self._depth > 0)
                self._spend(
                    step.work, late_bytes + step.prepared.workspace, f"operator {step.operator.index}"
                )
                if samples > 1 and samples * (late_bytes + step.prepared.workspace) > BATCH_BYTES:
                    raise SamplesDiffer
                if node.name in self.kernels:
                    yield step, run_swapped(self.kernels[node.name], step, inputs)
                    continue
            if samples > 1 and step.prepared.stateful and not step.prepared.batched:
                raise SamplesDiffer  # it keeps the state of one sample only
            yield (
                step,
                step.run([self.read(graph, x, values, samples) if x else None for x in step.reads], self),
            )

    def compute(self, graph: Graph, inputs: Sequence[Array], samples: int = 1) -> Values:
        """Run a graph and keep every tensor."""
        values = dict(zip(graph.subgraph.inputs, inputs, strict=True))
        with kernel_settings():
            for step, outputs in self.walk(graph, values, samples):
                for position, index in enumerate(step.operator.outputs):
                    values[index] = outputs[position]
        return values

    def read(self, graph: Graph, x: Operand, values: Values, samples: int = 1) -> Array:
        """A tensor's values: computed, constant, or those of a variable tensor, which this session keeps."""
        index = x.info.index
        if x.folded is None and index in values:
            return values[index]
        if x.is_constant or x.folded is not None:
            return np.asarray(x.value)[None]
        key = "tensor", graph.subgraph.index, index
        if key not in self.variables:
            limits.check("run_bytes", x.nbytes * samples, f"the bytes of {x}")
            start = np.asarray(graph.starts.get(index, x.zero_point if x.dtype is DataType.INT8 else 0))
            self.variables[key] = np.full((samples, *x.shape), start.astype(x.dtype.numpy))
        values[index] = self.variables[key]
        return values[index]

    def call(self, subgraph: int, inputs: Sequence[Array]) -> list[Array]:
        """Run a subgraph, for IF, WHILE and the like."""
        self._calls += 1
        limits.check("loop_iterations", self._calls // 2, "the rounds of its loops")  # a condition and a body
        self._depth += 1
        try:
            graph = self.program.graph(subgraph, [x.shape[1:] for x in inputs], depth=self._depth)
            cost = RUN_COST if self._called.get(subgraph) is graph else PREPARE_COST
            self._called[subgraph] = graph
            self._work += cost * (1 + len(graph.steps))
            values = self.compute(graph, inputs, self._samples)
            return [self.read(graph, graph.tensors[i], values, self._samples) for i in graph.subgraph.outputs]
        finally:
            self._depth -= 1

    def _spend(self, work: int, nbytes: int, who: str) -> None:
        self._work += work * (self._samples if self._depth else 1)
        large = self._work > limits.work // 2 or nbytes * self._samples > BATCH_BYTES
        if large and self._depth and self._samples > 1:
            raise SamplesDiffer  # the limits are meant for one sample
        limits.check("run_bytes", nbytes, f"the bytes of running {who}")
        limits.check("work", self._work, f"the work of running {who}")
