"""An immutable model: read, write, build, C arrays, decoders. The only package that knows FlatBuffers."""

from .builder import Builder, SubgraphBuilder
from .c_source import CArray, c_arrays
from .decoders import OperationDecoder, TensorDecoder, TensorMetaInfo
from .files import decode_text, identify
from .graph import Operator, Signature, Subgraph, TensorInfo
from .model import C_SUFFIXES, Model
from .regions import Region
from .schema import BUILTIN_OPERATORS
from .source import ModelSource, load
from .sparsity import Sparsity

__all__ = [
    "BUILTIN_OPERATORS",
    "C_SUFFIXES",
    "Builder",
    "CArray",
    "Model",
    "ModelSource",
    "OperationDecoder",
    "Operator",
    "Region",
    "Signature",
    "Sparsity",
    "Subgraph",
    "SubgraphBuilder",
    "TensorDecoder",
    "TensorInfo",
    "TensorMetaInfo",
    "c_arrays",
    "decode_text",
    "identify",
    "load",
]
