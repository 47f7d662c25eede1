"""Controls that the labs have in common, and reading what is typed into them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import ipywidgets

from tflviz.core import InputError, Shape, limits, printable
from tflviz.model import Operator, TensorInfo

from .controls import dropdown, set_visible
from .source import Source

NOTHING = -1  #: The value of a dropdown of tensors or operators when the controls are the user's own.


def log_slider(label: str, value: float, low: int, high: int, digits: int = 3, width: int = 230) -> Any:
    """A positive number from 2**low to 2**high."""
    return ipywidgets.FloatLogSlider(
        value, base=2, min=low, max=high, step=0.05, description=label, readout_format=f".{digits}g",
        style={"description_width": "initial"}, layout={"width": f"{width}px"},
    )  # fmt: skip


def tensor_dropdown(
    source: Source, wanted: Callable[[TensorInfo], object], best: Callable[[TensorInfo], Any], own: str = ""
) -> Any:
    """The tensors that are `wanted`. Starts at the one asked for, one of its operator's, or the `best`.

    `own` labels a first option, `NOTHING`, which is where a lab with no source starts.
    """
    operator = None if source.operator is None else source.operators[source.operator]
    nearby = {source.tensor, *((*operator.inputs, *operator.outputs) if operator else ())}
    # In the explorer, the graph chooses the operator. A second way to choose would contradict it.
    options = source.tensor_options(lambda t: (not source.in_explorer or t.index in nearby) and wanted(t))
    found = [source.tensors[index] for _, index in options]
    start = max(found, key=lambda t: (t.index == source.tensor, t.index in nearby, best(t)), default=None)
    if own and (source.is_example or start is None):
        return _choice("Tensor", [(own, NOTHING), *options], NOTHING)
    if start is None:
        reason = "" if source.trace or source.array is not None else f": {source.why_no_trace}"
        raise InputError(f"no tensor here has values that suit this topic{reason or '. Choose another.'}")
    return _choice("Tensor", [(own, NOTHING), *options] if own else options, start.index)


def operator_dropdown(source: Source, wanted: Callable[[Operator], object], own: str) -> Any:
    """The operators that are `wanted`, after `NOTHING`. Starts at the one asked for, or else the first."""
    options = source.operator_options(
        lambda op: (not source.in_explorer or op.index == source.operator) and wanted(op)
    )
    found = [index for _, index in options]
    asked = source.operator if source.operator is not None else next(iter(found), None)
    start = asked if asked in found and not source.is_example else NOTHING
    return _choice("Operator", [(own, NOTHING), *options], start)


def _choice(label: str, options: list[tuple[str, int]], start: int) -> Any:
    made = dropdown(label, options, start)
    set_visible(made, len(options) > 1)
    return made


def name_of(tensor: TensorInfo) -> str:
    """A tensor in a sentence."""
    return printable(tensor.name, 40) or f"tensor {tensor.index}"


def number_in(box: Any) -> float:
    try:
        return float(box.value.replace("−", "-"))
    except ValueError:
        raise InputError(f"{printable(box.value, 30)!r} is not a number. Type one such as 1.57.") from None


def shape_in(box: Any, dynamic: bool = False) -> Shape:
    """Sizes with commas, spaces or "x" between them, and brackets or none. No size at all is a scalar."""
    words = re.findall(r"[^\s,;x×()\[\]]+", box.value.replace("−", "-").replace("None", "-1"))
    limits.check("rank", len(words), "the rank of this shape")
    for word in words:
        if not (re.fullmatch(r"[0-9]{1,10}", word) or (dynamic and word == "-1")):
            hint = ", with -1 for a dynamic axis" if dynamic else ""
            raise InputError(f"{printable(word, 30)!r} is not a size. Type a shape such as 2, 3, 4{hint}.")
    return tuple(map(int, words))


def typed(shape: Shape) -> str:
    return ", ".join(map(str, shape))


def with_result(code: str, *values: object) -> str:
    """Code with the value of its last line as a comment."""
    spelled = [f"{value + 0.0:.6g}" if isinstance(value, float) else str(value) for value in values]
    comment = f"# {', '.join(spelled)}"
    return f"{code}  {comment}" if len(code.splitlines()[-1] + comment) < 92 else f"{code}\n{comment}"
