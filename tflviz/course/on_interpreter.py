"""Lesson 4: the interpreter's life cycle, signatures, and who owns a tensor."""

from itertools import accumulate
from random import Random
from typing import Any

import numpy as np

from tflviz import samples
from tflviz.core import tensor_data
from tflviz.model import Model
from tflviz.runtime import Interpreter, predict, run

from .exercise import Case, Exercise, Mistake
from .props import running_total

INTERPRETER = r"^tflviz\.(core\.|model\.|runtime\.(?!run\.))"  # anything but `run` and `predict`


def _written(model: Model, data: bytes) -> Interpreter:
    interpreter = Interpreter(model)
    interpreter.input(0).copy_data(data)
    return interpreter


def _digit(rng: Random) -> Case:
    return samples.sample("digits_int8"), (rng.choice(samples.pixels()) ^ 128).tobytes()


run_bytes = Exercise(
    right=lambda model, data: run(model, np.frombuffer(data, np.int8)).outputs[0].tobytes(),
    edges=lambda: [(samples.sample("sine_int8"), bytes([byte])) for byte in (0, 128, 192, 127)],
    random=_digit,
    may_use=INTERPRETER,
    hints=[
        "Make the interpreter, write, invoke, read: four lines.",
        "input(0).copy_data(data) writes, and output(0).data() reads.",
    ],
    mistakes=[
        Mistake(
            "never invoked",
            "Writing the input computes nothing. Call invoke().",
            lambda model, data: _written(model, data).output(0).data(),
        ),
        Mistake(
            "values, not bytes",
            "array() gives int8 values; data() gives their bytes.",
            lambda model, data: run(model, np.frombuffer(data, np.int8)).outputs[0],
        ),
    ],
)


def _views(model: Model, codes: list[int]) -> list[Any]:
    interpreter, kept = Interpreter(model), []
    for code in codes:
        interpreter.input(0).set(np.int8(code))
        interpreter.invoke()
        kept.append(tensor_data(interpreter.output(0)))
    return kept


run_each = Exercise(
    right=lambda model, codes: predict(model, np.array(codes, np.int8))[0],
    edges=lambda: [(samples.sample("sine_int8"), codes) for codes in ([-100, 40], [-128, 0, 127], [5, 5])],
    random=lambda rng: (samples.sample("sine_int8"), [rng.randint(-128, 127) for _ in range(4)]),
    may_use=INTERPRETER,
    look=np.ravel,
    hints=[
        "Only one line of the loop is at fault.",
        "tensor_data gives a view of the arena. Which methods of a tensor give a copy?",
    ],
    mistakes=[
        Mistake(
            "kept a view",
            "Every entry shows the same bytes of the arena. Copy them before the next run.",
            _views,
        )
    ],
)


def _call(model: Model, key: str, value: float) -> float:
    runner = Interpreter(model).get_signature_runner(key)
    (result,) = runner(**dict.fromkeys(runner.get_input_details(), float(value))).values()
    return float(result.item())


convert = Exercise(
    right=lambda model, key, value: round(_call(model, key, value)),
    edges=lambda: [
        (samples.sample("two_signatures"), *pair)
        for pair in [
            ("to_celsius", 212.0),
            ("to_fahrenheit", 100.0),
            ("to_celsius", 0.0),
            ("to_fahrenheit", -40.0),
        ]
    ],
    random=lambda rng: (
        samples.sample("two_signatures"),
        rng.choice(["to_celsius", "to_fahrenheit"]),
        float(rng.randint(-99, 999)),
    ),
    may_use=INTERPRETER,
    look=np.squeeze,
    hints=[
        'get_signature_list()[key] is a dict with the names of its "inputs" and "outputs".',
        "runner.input(name).set(value), runner.invoke(), and runner.output(name).array().item().",
    ],
    mistakes=[
        Mistake(
            "always the first signature",
            "interpreter.invoke() runs subgraph 0. Invoke the runner.",
            lambda model, key, value: round(_call(model, "to_celsius", value)),
        ),
        Mistake(
            "truncated",
            "int() drops the fraction. Use round().",
            lambda model, key, value: int(_call(model, key, value)),
        ),
    ],
)

last_outputs = Exercise(
    right=lambda model, clips: [sum(clip) for clip in clips],
    edges=lambda: [
        (running_total(), clips)
        for clips in ([[1.0, 2.0]], [[1.0, 2.0], [10.0, 20.0]], [[-4.0], [4.0], [0.0]])
    ],
    random=lambda rng: (running_total(), [[float(rng.randint(-99, 99)) for _ in range(3)] for _ in range(3)]),
    may_use=INTERPRETER,
    look=np.ravel,
    hints=[
        "Two loops: over the clips, and over the values of a clip.",
        "reset_all_variables() belongs in the outer loop.",
    ],
    mistakes=[
        Mistake(
            "state never reset",
            "Each clip began with the memory of the one before.",
            lambda model, clips: list(accumulate(map(sum, clips))),
        ),
        Mistake(
            "state reset at every step",
            "Within a clip the model must remember.",
            lambda model, clips: [clip[-1] for clip in clips],
        ),
    ],
)
