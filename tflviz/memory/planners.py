"""Choosing a planner, and putting its answer together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from tflviz.core import DEFAULT_TENSOR_ALIGNMENT, InputError, ModelError, NotFoundError, RefusedError, Shape
from tflviz.kernels import prepare
from tflviz.model import Model, ModelSource, load

from . import litert, micro, offline
from .checker import Checker
from .result import Plan

PLANNERS = ("micro", "litert", "optimal", "overlap")


def plan(
    model: ModelSource,
    planner: str = "micro",
    *,
    subgraph: int = 0,
    shapes: Sequence[Shape] | None = None,
    time_limit: float = 2.0,
) -> Plan:
    """Place a model's tensors in an arena, without running it or allocating anything."""
    model = load(model)
    if planner not in PLANNERS:
        raise InputError(f"{planner!r} is not a planner. Use one of {list(PLANNERS)}.")
    if subgraph not in range(len(model.subgraphs)):
        raise NotFoundError(f"there is no subgraph {subgraph}. Use 0 to {len(model.subgraphs) - 1}.")
    if planner == "litert":
        graph = prepare(model, "litert").graph(subgraph, shapes and [tuple(shape) for shape in shapes])
        return Plan(model, planner, litert.arrange(graph), DEFAULT_TENSOR_ALIGNMENT, subgraph)
    program, ends = prepare(model, "micro"), model.subgraphs[subgraph]
    if shapes is not None and list(map(tuple, shapes)) != [ends.tensors[i].shape for i in ends.inputs]:
        raise RefusedError("Micro cannot resize an input. Use the planner 'litert'.")
    problems = carried_plan_problems(model) if subgraph == 0 else []
    pinned = {} if problems or subgraph else offline.read_offsets(model)
    needs = micro.needs(program, subgraph, pinned)
    needs = needs._replace(buffers=micro.arrange(needs.buffers, pinned))
    return Plan(model, planner, needs, micro.ALIGNMENT, subgraph, carried=bool(pinned), problems=problems)


def carried_plan_problems(model: Model) -> list[str]:
    """What is wrong with the offline plan that a model carries, if it carries one."""
    if offline.METADATA_NAME not in model.metadata:
        return []
    try:
        pinned = offline.read_offsets(model)
    except ModelError as error:
        return [str(error)]
    program = prepare(model, "micro")
    micro.Lifetimes(program, 0)  # refuses calls without end
    return list(islice((f.message for f in Checker(program, pinned).findings() if f.is_fault), 20))
