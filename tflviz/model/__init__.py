"""An immutable model: read, write, build, C arrays, decoders. The only package that knows FlatBuffers."""

from .builder import Builder, SubgraphBuilder
from .graph import Operator, Signature, Subgraph, TensorInfo
from .model import Model
from .schema import BUILTIN_OPERATORS
from .source import ModelSource, load
from .sparsity import Sparsity

__all__ = [
    "BUILTIN_OPERATORS",
    "Builder",
    "Model",
    "ModelSource",
    "Operator",
    "Signature",
    "Sparsity",
    "Subgraph",
    "SubgraphBuilder",
    "TensorInfo",
    "load",
]
