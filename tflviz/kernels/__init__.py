"""The operators, one file per family, and what prepares a model to run them. Start with `contract.py`."""

from .builtin_data import builtin_data_size
from .choices import CHOICES, RUNTIME_NAMES, Choices, choices_of
from .contract import Node, Operand, Prepared, SamplesDiffer, State, shared
from .file_rules import litert_versions
from .program import Graph, Program, prepare
from .registry import (
    REGISTRY,
    Registration,
    create_unresolved_custom_op,
    is_unresolved_custom_op,
    kernel,
    op_name_by_registration,
    resolve,
)
from .step import Step, kernel_settings

__all__ = [
    "CHOICES",
    "REGISTRY",
    "RUNTIME_NAMES",
    "Choices",
    "Graph",
    "Node",
    "Operand",
    "Prepared",
    "Program",
    "Registration",
    "SamplesDiffer",
    "State",
    "Step",
    "builtin_data_size",
    "choices_of",
    "create_unresolved_custom_op",
    "is_unresolved_custom_op",
    "kernel",
    "kernel_settings",
    "litert_versions",
    "op_name_by_registration",
    "prepare",
    "resolve",
    "shared",
]
