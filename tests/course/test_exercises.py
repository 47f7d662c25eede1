"""Every check passes the notebook's solution, and fails what it should, for the right reason."""

import ast
import dataclasses
import json

import numpy as np
import pytest

import tflviz
from tflviz.course import LESSONS, Lesson
from tflviz.course.exercise import Answer
from tflviz.course.handout import student_version
from tflviz.course.lesson import exercises_of

EXERCISES = [(lesson, name) for lesson in LESSONS for name in exercises_of(lesson)]
every_exercise = pytest.mark.parametrize(("lesson", "name"), EXERCISES)


def functions(notebook, old="", new=""):
    """The notebook's imports, functions and CONSTANTS, perhaps with one edit."""
    source = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert old in source
    kept = [
        statement
        for statement in ast.parse(source.replace(old, new)).body
        if isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef)
        or (isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]).isupper())
    ]
    exec(compile(ast.Module(kept, []), "<notebook>", "exec"), names := {})
    return names


def judge(exercise, function, seed=0):
    as_sent = json.loads(json.dumps(exercise.attempt(function, seed)))  # as they reach the grader
    return exercise.judge("f", [Answer(*answer) for answer in as_sent], seed)


def test_there_are_enough_and_their_names_are_unique():
    assert len({name for _, name in EXERCISES}) == len(EXERCISES) >= 40


@every_exercise
def test_the_solution_passes_and_the_stub_is_not_attempted(lessons, lesson, name):
    exercise = exercises_of(lesson)[name]
    for seed in (0, "grading"):
        assert judge(exercise, functions(lessons[lesson])[name], seed).status == "passed"
    assert judge(exercise, functions(student_version(lessons[lesson]))[name]).status == "not attempted"


@every_exercise
def test_each_known_mistake_fails_and_is_named(lesson, name):
    exercise = dataclasses.replace(exercises_of(lesson)[name], may_use=".")
    assert exercise.mistakes and len(exercise.hints) >= 2
    for mistake in exercise.mistakes:
        result = judge(exercise, mistake.function)
        assert result.status == mistake.name
        assert mistake.advice in result.message


@every_exercise
def test_hard_coded_answers_fail(lesson, name):
    exercise = exercises_of(lesson)[name]
    answers = [exercise.right(*case) for case in exercise.cases(0)]
    assert not judge(exercise, lambda *case: answers[0]).passed

    def recite(seed):
        remaining = iter(answers)
        return judge(exercise, lambda *case: next(remaining), seed)

    assert recite(0).passed  # a student can learn their own cases by heart, but not the grader's
    assert not recite("grading").passed


@every_exercise
def test_a_call_to_our_own_answer_fails(lesson, name):
    exercise = exercises_of(lesson)[name]
    assert judge(exercise, lambda *case: exercise.right(*case)).status == "called tflviz"


def our_convolution(op, x, weights, bias):
    return tflviz.run(tflviz.sample("digits_int8"), np.zeros(784, np.int8)).replay(op.operator.index, x)[0]


@pytest.mark.parametrize(
    ("lesson", "name", "function"),
    [
        ("quantization", "quantize", lambda x, s, z: tflviz.Quantization(s, z).quantize(x)),
        ("rescaling", "rounding_shift", np.vectorize(tflviz.core.rounding_shift)),
        ("shapes", "same_padding", lambda *window: tflviz.core.Window(*window, padding="SAME").pads),
        ("file", "count_macs", lambda model: tflviz.check(model).macs),
        ("interpreter", "run_each", lambda model, codes: tflviz.predict(model, np.int8(codes))[0]),
        ("capstone", "conv_2d", our_convolution),
    ],
)
def test_a_call_to_the_public_function_fails(lesson, name, function):
    assert judge(exercises_of(lesson)[name], function).status == "called tflviz"


# Slips made in the notebooks' own solutions, which share no code with the checks.
@pytest.mark.parametrize(
    ("lesson", "name", "old", "new", "mistake"),
    [
        ("bytes", "read_int32", "as_int8(b3)", "b3", "left unsigned"),
        (
            "shapes",
            "same_padding",
            "total // 2, total - total // 2",
            "total - total // 2, total // 2",
            "odd cell first",
        ),
        (
            "interpreter",
            "run_each",
            "interpreter.output(0).array())",
            "tensor_data(interpreter.output(0)))",
            "kept a view",
        ),
        (
            "interpreter",
            "last_outputs",
            "        interpreter.reset_all_variables()\n",
            "",
            "state never reset",
        ),
        ("quantization", "quantize", "round_away(x / scale)", "round(x / scale)", "halves rounded to even"),
        (
            "inputs",
            "pixels_to_codes",
            "(pixels.astype(np.int16) - 128).astype(np.int8)",
            "pixels - 128",
            "subtracted in uint8",
        ),
        (
            "overflow",
            "accumulate",
            "x.astype(np.int32) - zero_point",
            "(x - zero_point).astype(int)",
            "subtracted in int8",
        ),
        ("rescaling", "high_multiply", " + 2**30) >> 31", ") >> 31", "rounded down"),
        ("convolution", "pad_image", ", constant_values=zero_point", "", "padded with 0"),
        ("convolution", "conv_sums", "padded.astype(np.int32)", "padded", "multiplied in int8"),
        ("file", "hybrid_operators", '== "int8"', '== "uint8"', "none found"),
        ("quantization", "quantize_weights", ", keepdims=True", "", "scales laid along a row"),
        ("inputs", "unpack_rgb565", "green >> 4", "green >> 2", "green's gap overfilled"),
        ("arena", "greedy_plan", "[0] <= lives", "[0] < lives", "freed too early"),
        (
            "capstone",
            "conv_2d",
            "[*pads, (0, 0)]",
            "[*pads, (0, 0)], constant_values=-op.input(0).zero_point",
            "padded with 0",
        ),
        ("capstone", "conv_2d", '"SAME").pads', '"SAME").pads[::-1]', "extra padding on top and on the left"),
        (
            "capstone",
            "fully_connected",
            "rescale(sums, ratios(op))",
            "np.round(sums * ratios(op))",
            "rounded once",
        ),
        (
            "capstone",
            "fully_connected",
            " + bias\n    return np.clip(rescale(sums, ratios(op))",
            "\n    return np.clip(np.trunc(sums * ratios(op))",
            "bias forgotten and truncated",
        ),
    ],
)
def test_a_slip_in_real_code_is_named(lessons, lesson, name, old, new, mistake):
    result = judge(exercises_of(lesson)[name], functions(lessons[lesson], old, new)[name])
    assert result.status == mistake


def convert_to_an_array(model, key, value):
    runner = tflviz.Interpreter(model).get_signature_runner(key)
    (result,) = runner(**dict.fromkeys(runner.get_input_details(), value)).values()
    return result.round()


def outliers_by_where(pictures):
    peaks = np.abs(pictures).max(axis=(1, 2))
    return np.where(peaks > 10 * np.median(peaks))


def sums_by_window(padded, weights, bias, stride, zero_point):
    kernel = weights.shape[1]
    rows, columns = (tflviz.core.Window(n, kernel, stride, padding="VALID").output for n in padded.shape[:2])
    x = padded.astype(int) - zero_point
    return [
        [
            (x[r * stride :, c * stride :][:kernel, :kernel] * weights).sum((1, 2, 3)) + bias
            for c in range(columns)
        ]
        for r in range(rows)
    ]


@pytest.mark.parametrize(
    ("lesson", "name", "function"),
    [
        ("interpreter", "convert", convert_to_an_array),
        ("debugging", "find_outliers", outliers_by_where),
        ("convolution", "conv_sums", sums_by_window),
    ],
)
def test_another_right_answer_passes(lesson, name, function):
    assert judge(exercises_of(lesson)[name], function).status == "passed"


def test_a_function_that_returns_nothing_is_told_from_a_stub(capsys):
    def root_offset(data):
        return data[0] if data[4:8] == "TFL3" else None

    def constant_bytes(model):
        """Return the bytes."""
        ...  # your code here

    lesson = Lesson("file")
    lesson.check(root_offset)
    lesson.check(constant_bytes)
    printed = capsys.readouterr().out
    assert "✗ root_offset: it returns None on every case." in printed
    assert "○ constant_bytes: not attempted" in printed


def test_an_unknown_slip_in_a_kernel_gets_the_working(lessons):
    right = functions(lessons["capstone"])["conv_2d"]

    def one_off(*case):
        y = right(*case)
        y[0, 1, 2, 3] ^= 1
        return y

    message = judge(exercises_of("capstone")["conv_2d"], one_off).message
    assert "at [0, 1, 2, 3]" in message and "accumulator" in message and "high multiply" in message


@pytest.mark.parametrize(
    "value", ["5", [[1], [2, 3]], {1: 2}, 1.5, float("nan"), object(), np.zeros((2, 0)), [None], 2**80]
)
@pytest.mark.parametrize(
    ("lesson", "name"),
    [("bytes", "as_int8"), ("arena", "lifetimes"), ("capstone", "max_pool"), ("capstone", "c_array")],
)
def test_an_answer_of_any_kind_is_judged(lesson, name, value):
    assert not judge(exercises_of(lesson)[name], lambda *case: value).passed


def test_what_a_student_reads(capsys):
    lesson = Lesson("bytes")

    def as_int8(byte):
        return byte

    lesson.check(as_int8)
    assert (
        "as_int8(200) gives 200, but should give -56.\n  The mistake: left unsigned."
        in capsys.readouterr().out
    )
    assert lesson.case == (200,) and not lesson.passed(as_int8)

    def read_int32(data, i):
        return data[99]

    lesson.check(read_int32)
    assert "raises IndexError: index out of range\n  in the line: return data[99]" in capsys.readouterr().out

    for stage in (1, 2, 2):
        lesson.hint(as_int8)
        assert capsys.readouterr().out.count("Hint ") == stage
    with pytest.raises(tflviz.Error, match="keep its name: as_int8"):
        lesson.check(len)
    with pytest.raises(tflviz.Error, match="there is no lesson 'bites'"):
        Lesson("bites")


def test_an_answer_appears_only_after_a_guess(capsys):
    Lesson("bytes").reveal(..., 4711)
    assert "4711" not in capsys.readouterr().out
    Lesson("bytes").reveal(5, np.int32(4711))
    assert capsys.readouterr().out == "You said 5. It is 4711.\n"
    Lesson("bytes").reveal("c", "C")
    Lesson("bytes").reveal((1, 1), (0, np.int32(1)))
    assert capsys.readouterr().out == "✓ Yes: 'C'.\nYou said (1, 1). It is (0, 1).\n"
