"""How LiteRT fills one subgraph's arena, with its reference kernels and no delegate."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from tflviz.core import DEFAULT_TENSOR_ALIGNMENT, Allocation, DataType
from tflviz.kernels import Graph, Step

from .buffers import START, Buffer, Moment, Needs, columns, end_roles, scratch_buffers, tensor_buffer, title
from .placing import best_fit, place

ARENA, HEAP, FOLDED = Allocation.ARENA_RW, Allocation.DYNAMIC, Allocation.PERSISTENT_RO
KNOWN = (Allocation.MMAP_RO, FOLDED)

#: These compute their output while preparing, outside the arena, if all their inputs are known by then.
_FOLDS = {
    "BROADCAST_ARGS",
    "CONCATENATION",
    "GATHER",
    "MUL",
    "RANGE",
    "REDUCE_PROD",
    "RESHAPE",
    "STRIDED_SLICE",
    "TILE",
}
#: The inputs whose values give the output's shape. Unless they are known early, the output goes to the heap.
_SHAPED_BY = {
    name: positions
    for names, positions in [
        ("CONV_3D_TRANSPOSE FILL SPLIT TRANSPOSE_CONV WHERE", (0,)),
        ("ARG_MAX ARG_MIN BROADCAST_TO EXPAND_DIMS MIRROR_PAD ONE_HOT PAD PADV2 RESHAPE RFFT2D", (1,)),
        ("MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", (1,)),
        ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPARSE_TO_DENSE TILE TOPK_V2 TRANSPOSE", (1,)),
        ("SCATTER_ND", (2,)),
        ("SEGMENT_SUM", (0, 1)),
        ("BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND SPLIT_V", (1, 2)),
        ("RANGE", (0, 1, 2)),
        ("STRIDED_SLICE", (1, 2, 3)),
    ]
    for name in names.split()
}


class Homes:
    """Where each tensor of a graph lives, and the operators after which planning waits for a run."""

    def __init__(self, graph: Graph, borrows_inputs: bool = False) -> None:
        self.of = [_home_in_file(x.info.is_constant, x.info.is_variable, x.dtype) for x in graph.tensors]
        self.pauses: list[Step] = []
        for index in graph.subgraph.inputs if borrows_inputs else ():
            self.of[index] = Allocation.CUSTOM
        self.at_first_pause = self.of
        for step in graph.steps:
            home, waits = self._output_home(step)
            for index in step.operator.outputs:
                if self.of[index] is ARENA:
                    self.of[index] = home
            if step.operator.builtin == "WHILE":
                for index in _passed_through(step, graph):
                    self.of[index] = Allocation.NONE
            if waits or HEAP in (self.of[index] for index in step.operator.outputs):
                if not self.pauses:
                    self.of = list(self.of)
                self.pauses.append(step)

    def _output_home(self, step: Step) -> tuple[Allocation, bool]:
        name, inputs = step.operator.builtin, step.operator.inputs
        known = [index < 0 or self.of[index] in KNOWN for index in inputs]
        if name in ("SHAPE", "RANK") or (name in _FOLDS and all(known)):
            return FOLDED, False
        if name == "DENSIFY" or (name == "DEQUANTIZE" and all(known)):  # computed once, and kept
            return Allocation.ARENA_RW_PERSISTENT, False
        if not all(known[position] for position in _SHAPED_BY.get(name, ()) if position < len(known)):
            return ARENA if name == "RESHAPE" else HEAP, True  # a reshape keeps its size, whatever its shape
        calls = step.prepared.calls if step.prepared and name in ("IF", "WHILE") else ()
        if name == "UNIQUE" or any(Homes(callee, borrows_inputs=True).pauses for callee in calls):
            return HEAP, True
        if step.prepared and step.prepared.shapes is None:
            return HEAP, True
        return ARENA, False


def _home_in_file(is_constant: bool, is_variable: bool, dtype: DataType) -> Allocation:
    if is_constant:
        return Allocation.MMAP_RO
    if not dtype.bits:  # strings, resources and variants
        return HEAP
    return Allocation.ARENA_RW_PERSISTENT if is_variable else ARENA


def _passed_through(step: Step, graph: Graph) -> list[int]:
    """A WHILE drops each output that its body hands on unchanged and that nothing reads."""
    index, main = step.operator.options.get("body_subgraph_index"), graph.subgraph
    bodies = [g.subgraph for g in (step.prepared.calls if step.prepared else ()) if g.subgraph.index == index]
    return [
        output
        for body in bodies[:1]
        for output, before, after in zip(step.operator.outputs, body.inputs, body.outputs, strict=False)
        if before == after and not main.consumers(output) and output not in main.outputs
    ]


def _owners(graph: Graph, homes: Homes) -> dict[int, int]:
    """For each output that LiteRT computes in place, the tensor that owns the place."""
    subgraph, home = graph.subgraph, homes.at_first_pause
    inputs, outputs = set(subgraph.inputs), set(subgraph.outputs)
    uses = Counter(
        [*subgraph.inputs, *subgraph.outputs, *(i for op in subgraph.operators for i in op.inputs)]
    )
    # LiteRT decides once, when the tensors after the first pause still have the sizes in the file.
    late = graph.steps[homes.pauses[0].operator.index + 1 :] if homes.pauses else []
    stored = {index for step in late for index in step.operator.outputs}

    def size(index: int) -> int:
        return subgraph.tensors[index].nbytes if index in stored else graph.tensors[index].nbytes

    owners: dict[int, int] = {}
    for step in graph.steps:
        kind, operator = step.registration.in_place, step.operator
        if not kind or not operator.outputs or (output := operator.outputs[0]) in outputs:
            continue
        either = operator.builtin in ("ADD", "SUB", "MUL", "DIV")
        for index in operator.inputs[: 2 if either else 1]:
            if index < 0 or index in inputs or home[index] not in (ARENA, home[output]):
                continue
            if kind == "view" or (uses[index] == 1 and size(index) == size(output) > 4):
                owner = owners.get(index, index)
                if kind == "view" or uses[owner] == 1:
                    owners[output] = owner
                break
    return owners


def arrange(graph: Graph, borrows_inputs: bool = False) -> Needs:
    """Every buffer with its offset. A called subgraph `borrows_inputs` from its caller."""
    subgraph, homes = graph.subgraph, Homes(graph, borrows_inputs)
    owners, ends = _owners(graph, homes), end_roles(graph.subgraph)
    forever = len(graph.steps)
    first = {i: op.index for op in reversed(subgraph.operators) for i in op.outputs}
    first |= dict.fromkeys(subgraph.inputs, START)
    last = {owners.get(i, i): op.index for op in subgraph.operators for i in op.inputs}
    last |= dict.fromkeys(ends, forever)

    buffers = []
    for index in sorted(first):
        x = graph.tensors[index]
        if homes.of[index] is ARENA and x.settled and x.nbytes:
            until = max(last.get(index, forever), first[index])  # an output that nobody reads is never freed
            buffers.append(tensor_buffer(subgraph, index, x.nbytes, first[index], until, ends))
    sizes = {b.tensor: b.size for b in buffers}
    owners = {alias: owner for alias, owner in owners.items() if sizes.get(alias, 0) == sizes.get(owner)}
    unknown = [
        f"the size of {graph.tensors[i]}, which depends on data"
        for i in first
        if not graph.tensors[i].settled
    ]
    unknown += [
        f"what follows {title(step)}, which LiteRT plans only as it runs" for step in homes.pauses[:1]
    ]
    for step in graph.steps:
        if all(x.settled for x in step.node.inputs if x):
            moment = step.operator.index
            buffers += [b for b in scratch_buffers(step, moment, moment, unknown) if b.size]

    placed = _place([b for b in buffers if b.tensor not in owners], homes, forever)
    by_tensor = {b.tensor: b for b in placed}
    for b in buffers:
        if b.tensor in owners:
            owner = by_tensor[owners[b.tensor]]
            is_view = graph.steps[b.first].registration.in_place == "view"
            placed.append(
                b._replace(offset=owner.offset, last=owner.last, alias_of=owner.tensor, is_view=is_view)
            )
    top = max((b.end for b in placed), default=0)
    finished = [
        b._replace(
            last=min(b.last, forever - 1), padding=min(-b.size % DEFAULT_TENSOR_ALIGNMENT, top - b.end)
        )
        for b in placed
    ]
    moments = [Moment(subgraph.index, op.index, op.name, op.index) for op in subgraph.operators]
    return Needs(finished, moments, unknown)


def called(graph: Graph) -> Iterator[tuple[Graph, bool]]:
    """Each graph that this one may call, and whether it borrows its inputs, as branches and loop bodies do."""
    for caller in graph.walk():
        for step in caller.steps:
            for callee in step.prepared.calls if step.prepared else ():
                is_condition = callee.subgraph.index == step.operator.options.get("cond_subgraph_index")
                yield callee, not is_condition


def _place(buffers: Sequence[Buffer], homes: Homes, forever: int) -> list[Buffer]:
    """Between two pauses: first what lives throughout, then the largest, each into the tightest gap."""
    pauses = [step.operator.index for step in homes.pauses]

    def rank(index: int) -> tuple[int, ...]:
        b = buffers[index]
        if b.first <= 0 and b.last == forever:
            return 0, 0, index
        return bisect_left(pauses, b.first), 1, -b.size, b.first, -index

    offsets = place(*columns(buffers), sorted(range(len(buffers)), key=rank), best_fit).tolist()
    return [b._replace(offset=offset) for b, offset in zip(buffers, offsets, strict=True)]
