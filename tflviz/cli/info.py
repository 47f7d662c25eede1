"""`tflviz info`: print a model's summary."""

import argparse
from typing import Any

from tflviz.model import Subgraph, TensorInfo

from .common import add_model, open_model, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print every tensor and operator as JSON")


def main(args: argparse.Namespace) -> int:
    model = open_model(args.model, args.model_array)
    if not args.json:
        print(model)
        return 0
    first, *others = map(_subgraph, model.subgraphs)
    signatures = [vars(signature) for signature in model.signatures]
    facts = {"name": model.name, "bytes": model.nbytes, "kind": model.kind, "notes": model.notes}
    print_json(
        first
        | facts
        | {"signatures": signatures, "metadata": list(model.metadata), "other_subgraphs": others}
    )
    return 0


def _subgraph(graph: Subgraph) -> dict[str, Any]:
    operators = [
        {
            "name": op.name,
            "version": op.version,
            "inputs": op.inputs,
            "outputs": op.outputs,
            "options": dict(op.options),
        }
        for op in graph.operators
    ]
    tensors = [_tensor(tensor) for tensor in graph.tensors]
    return {
        "name": graph.name,
        "inputs": graph.inputs,
        "outputs": graph.outputs,
        "tensors": tensors,
        "operators": operators,
    }


def _tensor(tensor: TensorInfo) -> dict[str, Any]:
    fields = "name", "dtype", "shape", "shape_signature", "nbytes", "is_constant", "is_variable"
    grid = tensor.quantization
    quantization = grid and {"scales": grid.scales, "zero_points": grid.zero_points, "axis": grid.axis}
    return {field: getattr(tensor, field) for field in fields} | {"quantization": quantization}
