"""Walks a model's operators and calls the kernels: `run`, `predict` and `Interpreter`."""

from .run import predict, run
from .session import Session, choose_program
from .trace import Trace

__all__ = ["Session", "Trace", "choose_program", "predict", "run"]
