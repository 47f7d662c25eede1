"""LiteRT's generated reader and writer, as an independent view of a file."""

import importlib
import importlib.util

import flatbuffers
import numpy as np

from tests.support import need


def schema():
    need(importlib.util.find_spec("ai_edge_litert"), "needs LiteRT's generated schema")
    return importlib.import_module("ai_edge_litert.schema_py_generated")


def unpack(data):
    return schema().ModelT.InitFromPackedBuf(bytes(data), 0)


def pack(tree):
    builder = flatbuffers.Builder(1024)
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def plain(value):
    """Unpacked objects as values that `==` compares field by field."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.tobytes()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if hasattr(value, "__dict__"):
        return type(value).__name__, {key: plain(item) for key, item in vars(value).items()}
    return value


def camel(name):
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
