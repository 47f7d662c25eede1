"""Where the real runtimes put their tensors. Neither says so publicly, so we read their own records.

The layouts are those of the pinned wheels on x86-64. Each reading checks itself against the model's shapes,
so that a changed layout fails loudly.
"""

import ctypes
import os
import re
import tempfile
from typing import NamedTuple

import numpy as np

from tests.oracles import Rejected, call, litert_interpreter, micro_interpreter

ARENA = 96 << 20


class MicroArena(NamedTuple):
    head: int
    tail: int
    offsets: dict  # {(subgraph, tensor): offset}


def micro_arena(model):
    ranks = [[len(tensor.shape) for tensor in graph.tensors] for graph in model.subgraphs]
    return MicroArena(*call(_micro_arena, bytes(model.data), ranks))


def micro_loads(model, arena_size):
    try:
        return call(_micro_loads, bytes(model.data), arena_size)
    except Rejected:
        return False


def litert_arena(model, inputs=None):
    """The size, {tensor: offset}, and every buffer as (offset, size); after a run if there are `inputs`."""
    return call(_litert_arena, bytes(model.data), len(model.tensors), inputs)


def _word(address):
    return ctypes.c_uint64.from_address(address).value


def _micro_loads(data, arena_size):
    return bool(micro_interpreter(data, arena_size=arena_size))


def _micro_arena(data, ranks):
    from tflite_micro.python.tflite_micro.runtime import count_resource_variables

    interpreter = micro_interpreter(data, arena_size=ARENA)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        interpreter.print_allocations()
        log.seek(0)
        head, tail = map(int, re.findall(rb"Arena allocation (?:head|tail) (\d+)", log.read()))
    start = _word(_word(id(interpreter._interpreter) + 16) + 24)
    resources = count_resource_variables(data)
    record = start + ARENA - 464 - 24 * len(ranks) - (resources and 16 + -(-40 * resources // 16) * 16)
    offsets = {}
    for subgraph, tensors in enumerate(ranks):
        record -= 24 * len(tensors)
        for tensor, rank in enumerate(tensors):
            address, dims = _word(record + 24 * tensor), _word(record + 24 * tensor + 8)
            assert ctypes.c_int.from_address(dims).value in (rank, 0)
            if start <= address < start + head:
                offsets[subgraph, tensor] = address - start
    return head, tail, offsets


def _litert_arena(data, count, inputs):
    interpreter = litert_interpreter(data)
    details = interpreter.get_input_details()
    for detail, x in zip(details, inputs or (), strict=False):
        if tuple(detail["shape"]) != x.shape:
            interpreter.resize_tensor_input(detail["index"], x.shape)
    interpreter.allocate_tensors()
    if inputs is not None:
        for detail, x in zip(details, inputs, strict=True):
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
    context = _word(interpreter._native_handle())
    assert _word(context) >= count
    found = {}
    for tensor in range(_word(context)):
        record = _word(context + 16) + 112 * tensor
        address, kind, size = _word(record + 8), _word(record + 32) & 0xFFFFFFFF, _word(record + 40)
        if kind == 2 and address and size:  # kTfLiteArenaRw
            found[tensor] = address, size
    for detail in interpreter.get_input_details():
        if detail["index"] in found:
            assert found[detail["index"]][1] == np.prod(detail["shape"]) * np.dtype(detail["dtype"]).itemsize
    start = min((address for address, _ in found.values()), default=0)
    spans = sorted((address - start, size) for address, size in found.values())
    offsets = {tensor: address - start for tensor, (address, _) in found.items() if tensor < count}
    return max((offset + size for offset, size in spans), default=0), offsets, spans
