"""Running a model once and keeping everything, or on many samples and keeping the outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

import numpy as np

from tflviz.core import Array, InputError, Shape, limits
from tflviz.inputs import read_batches, read_inputs
from tflviz.kernels import REGISTRY, Graph, SamplesDiffer, prepare
from tflviz.model import ModelSource, load

from .session import Session, choose_program, resized_graph
from .trace import Trace

CHUNK_ELEMENTS = 1 << 17  # in a chunk's largest tensor: enough to hide Python's overhead, and still in cache
CHUNK_SAMPLES = 16  # at least, as a network's last layers are far smaller than its largest
CHUNK_BYTES = 1 << 24  # in all of a chunk's tensors


def run(
    model: ModelSource,
    *inputs: Any,
    runtime: str | None = None,
    values: str | None = None,
    shapes: Sequence[Shape] | None = None,
    kernels: Mapping[str, Callable[..., Any]] | None = None,
    choices: Mapping[str, Any] | None = None,
    **file_options: Any,
) -> Trace:
    """Run a model once, from fresh state, and keep every tensor.

    Args:
        model: A `Model`, or anything that `load` takes.
        inputs: An array or a file for each of the model's inputs.
        runtime: "micro" or "litert". By default Micro, if it can run the model.
        values: "real" or "stored", for integers that could be either.
        shapes: Other shapes for the inputs than the file's. Only LiteRT can resize.
        kernels: Your own functions by operator name, each called as `function(op, *input_arrays)`.
        choices: Other arithmetic than the runtime's, such as `{"rounding": "single"}`.
        file_options: How to read an input file, such as `scaling="0..1"` for an image.
    """
    model = load(model)
    if shapes is None or [tuple(shape) for shape in shapes] == [model.tensors[i].shape for i in model.inputs]:
        program, shapes = choose_program(model, runtime), None
    else:
        program = prepare(model, runtime or "litert")
    if choices:
        program = prepare(model, program.choices.but(**choices))
    for name in kernels or ():
        if (name, None) not in REGISTRY and ("CUSTOM", name) not in REGISTRY:
            raise InputError(
                f"{name!r} is not an operator. Use its name as the model prints it, such as 'CONV_2D'."
            )
    graph = program.graph() if shapes is None else resized_graph(program, 0, shapes)
    _check_size(graph)
    given = read_inputs(
        inputs, [graph.tensors[i] for i in model.inputs], model=model, values=values, **file_options
    )
    computed = Session(program, kernels).compute(graph, [x.array[None] for x in given])
    return Trace(model, program, graph, given, computed, swapped=tuple(kernels or ()))


def predict(
    model: ModelSource,
    *batches: Any,
    runtime: str | None = None,
    values: str | None = None,
    progress: bool = True,
    **file_options: Any,
) -> list[Array]:
    """Run many samples, each from fresh state, and return each output with the samples stacked.

    The first axis of each batch is the sample. A progress bar appears on work that takes more than
    two seconds, unless `progress` is False. The other arguments are those of `run`.
    """
    model = load(model)
    program = choose_program(model, runtime)
    graph = program.graph()
    _check_size(graph)
    given = read_batches(
        batches, [model.tensors[i] for i in model.inputs], model=model, values=values, **file_options
    )
    count = len(given[0]) if given else 1
    outputs = [graph.tensors[i] for i in model.outputs]
    results = [np.empty((0, *y.shape), y.dtype.numpy) for y in outputs]

    def fill(start: int, stop: int) -> None:
        session = Session(program)
        computed = session.compute(graph, [batch[start:stop] for batch in given], stop - start)
        for position, y in enumerate(outputs):
            chunk = session.read(graph, y, computed)
            if start == 0:
                results[position] = np.empty((count, *chunk.shape[1:]), chunk.dtype)
            if chunk.shape[1:] != results[position].shape[1:]:
                raise InputError(
                    f"the shape of {y} differs between samples, so they cannot be stacked. Use `run`."
                )
            results[position][start:stop] = chunk

    together = True
    for start, stop in chunks(count, _room_for_samples(graph), progress):
        try:
            if together:
                fill(start, stop)
        except SamplesDiffer:
            together = False
        if not together:
            for sample in range(start, stop):
                fill(sample, sample + 1)
    return results


def _check_size(graph: Graph) -> None:
    """Refuse a model that is too large before its inputs are converted, which may be slow too."""
    limits.check("run_bytes", graph.nbytes + graph.workspace, "the bytes of running this model")
    limits.check("work", graph.work, "the work of running this model")


def chunk_size(graph: Graph) -> int:
    """How many samples to carry through the kernels at once, with no risk of `SamplesDiffer`."""
    for step in graph.steps:
        ready = step.prepared
        if ready is None or ready.shapes is None or (ready.stateful and not ready.batched):
            return 1  # samples may have different shapes
        if ready.calls and step.node.inputs:
            return 1  # or take different paths
    return _room_for_samples(graph)


def _room_for_samples(graph: Graph) -> int:
    largest = max((x.size for x in graph.tensors if x.folded is None and not x.is_constant), default=1)
    # A recurrent kernel works on one time step at a time, so it needs more samples to hide the overhead.
    room = CHUNK_ELEMENTS * (2 if any(x.info.is_variable for x in graph.tensors) else 1)
    wanted = max(room // max(largest, 1), CHUNK_SAMPLES)
    return max(1, min(wanted, CHUNK_BYTES // max(graph.nbytes + graph.workspace, 1)))


def chunks(count: int, size: int, progress: bool) -> Iterator[tuple[int, int]]:
    """The start and stop of each chunk of samples, with a progress bar once the work takes long."""
    began, bar = monotonic(), None
    try:
        for start in range(0, count, size):
            if progress and bar is None and monotonic() - began > 2:
                from tqdm.auto import tqdm  # slow to import, so only when it is needed

                bar = tqdm(total=count, initial=start, unit="sample", leave=False)
            yield start, min(start + size, count)
            if bar is not None:
                bar.update(min(size, count - start))
    finally:
        if bar is not None:
            bar.close()
