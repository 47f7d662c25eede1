"""Small models that several tests share."""

import io
import zipfile

import numpy as np

from tflviz.core import Quantization
from tflviz.model import Builder


def dense():
    """Tensors: 0 x, 1 w, 2 bias, 3 hidden, 4 y."""
    b = Builder("dense")
    x = b.input([1, 4], "int8", Quantization(0.5, -1), name="x", shape_signature=[-1, 4])
    w = b.constant(np.arange(-6, 6, dtype=np.int8).reshape(3, 4), Quantization([0.1, 0.2, 0.3]), name="w")
    bias = b.constant([1, -2, 3], Quantization([0.05, 0.1, 0.15]), name="bias")
    hidden = b.op("FULLY_CONNECTED", [x, w, bias], [1, 3], name="hidden", fused_activation_function="RELU")
    y = b.op("ADD", [hidden, hidden], [1, 3], name="y")
    b.signature("serve", {"in": x}, {"out": y})
    b.metadata("note", b"hello")
    return b.build(y)


def unusual():
    """Sparse, int4 and string constants, a custom operator, a variable and a further subgraph."""
    b = Builder()
    body = b.subgraph("body")
    body.output(body.op("RESHAPE", [body.input([2, 4])], [8], new_shape=[8]))
    x = b.input([2, 4])
    sparse = b.constant(np.array([[0, 0, 1, 2], [3, 4, 0, 0]], np.float32), sparse=(1, 2))
    others = [b.constant([1, -8, 7], dtype="int4"), b.constant(["a", "bc"]), b.tensor([2], variable=True)]
    attributes = {"rate": 1.5, "sizes": [1, 2], "inner": {"name": "x"}}
    y = b.op("Mine", [x, b.op("DENSIFY", [sparse], [2, 4]), None, *others], [2, 4], custom_options=attributes)
    return b.build(b.op("WHILE", [y], [8], cond_subgraph_index=1, body_subgraph_index=1))


def zipped(files, before=b""):
    file = io.BytesIO(before)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()
