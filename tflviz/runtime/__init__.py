"""Walks a model's operators and calls the kernels: `run`, `predict` and `Interpreter`."""

from .interpreter import Interpreter, SignatureRunner
from .run import predict, run
from .session import Session, choose_program
from .tensor import Tensor
from .trace import Trace

__all__ = ["Interpreter", "Session", "SignatureRunner", "Tensor", "Trace", "choose_program", "predict", "run"]
