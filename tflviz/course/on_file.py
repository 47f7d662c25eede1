"""Lesson 3: the model file and its graph."""

from collections.abc import Iterator
from random import Random

import numpy as np

from tflviz import samples
from tflviz.core import Quantization
from tflviz.model import Builder, Model, TensorInfo

from .exercise import Case, Exercise, Mistake

LOOKING = r"^tflviz\.(model|core)\."
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")

root_offset = Exercise(
    right=lambda data: int.from_bytes(data[:4], "little") if data[4:8] == b"TFL3" else None,
    edges=[
        (b"\x1c\0\0\0TFL3\x14\0",),
        (b"<!DOCTYPE html>",),
        (b"\x20\1\0\0TFL3",),
        (b"TFL3\x1c\0\0\0",),
        (b"",),
    ],
    random=lambda rng: (
        rng.randbytes(3) + b"\0" + rng.choice([b"TFL3", b"TFL3", b"TFL2"]) + rng.randbytes(4),
    ),
    hints=[
        'Compare bytes with bytes: b"TFL3", not "TFL3".',
        'int.from_bytes(data[:4], "little") reads the offset.',
    ],
    mistakes=[
        Mistake(
            "identifier not checked",
            "Any file has four first bytes.",
            lambda data: int.from_bytes(data[:4], "little"),
        ),
        Mistake(
            "identifier anywhere",
            "It counts only at bytes 4 to 7.",
            lambda data: int.from_bytes(data[:4], "little") if b"TFL3" in data else None,
        ),
        Mistake(
            "big-endian",
            "The first byte counts least.",
            lambda data: int.from_bytes(data[:4]) if data[4:8] == b"TFL3" else None,
        ),
        Mistake(
            "one byte only",
            "The offset is four bytes long.",
            lambda data: data[0] if data[4:8] == b"TFL3" else None,
        ),
    ],
)


def _samples() -> list[Case]:
    names = ["sine_int8", "digits_int8", "digits_float", "digits_hybrid", "digits_floatio", "mobile_int8"]
    return [(samples.sample(name),) for name in names]


def _dense_chain(rng: Random) -> Case:
    """Float activations through a few layers, some of which have int8 weights and some no bias."""
    b, width = Builder("random_chain"), rng.randint(2, 30)
    x = b.input([1, width])
    for _ in range(rng.randint(2, 5)):
        shape = (units := rng.randint(2, 30), width)
        w = (
            b.constant(np.ones(shape, np.int8), Quantization(0.5))
            if rng.random() < 0.5
            else b.constant(np.ones(shape, np.float32))
        )
        bias = b.constant(np.ones(units, np.float32)) if rng.random() < 0.7 else None
        x, width = b.op("FULLY_CONNECTED", [x, w, bias], [1, units]), units
        if rng.random() < 0.5:
            x = b.op(rng.choice(["TANH", "LOGISTIC", "ABS"]), [x], [1, units])
    return (b.build(x),)


constant_bytes = Exercise(
    right=lambda model: sum(t.nbytes for t in model.tensors if t.is_constant),
    edges=_samples,
    random=_dense_chain,
    may_use=LOOKING,
    hints=["Go through model.tensors.", "Each has .is_constant and .nbytes."],
    mistakes=[
        Mistake(
            "counted elements",
            "An int32 bias takes 4 bytes for each element.",
            lambda model: sum(t.size for t in model.tensors if t.is_constant),
        ),
        Mistake(
            "activations included",
            "The file has only their shapes, not their values.",
            lambda model: sum(t.nbytes for t in model.tensors),
        ),
        Mistake("whole file", "The file also holds names, scales and tables.", lambda model: model.nbytes),
    ],
)


def _layers(model: Model) -> Iterator[tuple[int, TensorInfo, TensorInfo, TensorInfo]]:
    """The index, input, weights and output of each operator that has weights."""
    for op in model.operators:
        if op.name in WEIGHTED:
            yield op.index, *(model.tensors[i] for i in op.inputs[:2]), model.tensors[op.outputs[0]]  # type: ignore[misc]


count_macs = Exercise(
    right=lambda model: sum(y.size * w.size // y.shape[-1] for _, _, w, y in _layers(model)),
    edges=_samples,
    random=_dense_chain,
    may_use=LOOKING,
    hints=[
        "op.inputs[1] is the index of the weights, and op.outputs[0] that of the output.",
        "A layer's weights are used once at each position. The positions are the output's size over "
        "its last axis.",
    ],
    mistakes=[
        Mistake(
            "each weight used once",
            "A convolution uses its weights again at every position.",
            lambda model: sum(w.size for _, _, w, _ in _layers(model)),
        ),
        Mistake(
            "every weight for every output",
            "An output uses only the weights of its own channel.",
            lambda model: sum(y.size * w.size for _, _, w, y in _layers(model)),
        ),
        Mistake(
            "channels taken from the weights",
            "Depthwise weights keep their channels last. Ask the output.",
            lambda model: sum(y.size * w.size // w.shape[0] for _, _, w, y in _layers(model)),
        ),
    ],
)

hybrid_operators = Exercise(
    right=lambda model: [i for i, x, w, _ in _layers(model) if x.dtype == "float32" and w.dtype == "int8"],
    edges=_samples,
    random=_dense_chain,
    may_use=LOOKING,
    hints=[
        "Look at each weighted operator's own first two inputs.",
        'A type compares with its name: tensor.dtype == "int8".',
    ],
    mistakes=[
        Mistake(
            "only the weights looked at",
            "An int8 layer has int8 weights too. Hybrid ones get float32 input.",
            lambda model: [i for i, _, w, _ in _layers(model) if w.dtype == "int8"],
        ),
        Mistake(
            "only the input looked at",
            "A float layer gets float32 too. Hybrid ones have int8 weights.",
            lambda model: [i for i, x, _, _ in _layers(model) if x.dtype == "float32"],
        ),
        Mistake(
            "none found",
            'Ask for the type of its second input, the weights: `dtype == "int8"`.',
            lambda model: [],
        ),
        Mistake(
            "the model's input looked at",
            "A model can take floats and be all int8 inside. Ask the operator.",
            lambda model: [
                i
                for i, _, w, _ in _layers(model)
                if model.tensors[model.inputs[0]].dtype == "float32" and w.dtype == "int8"
            ],
        ),
    ],
)
