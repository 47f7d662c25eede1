"""The interpreter's life cycle, its tensors (TFLTensor), its arena and LiteRT's spelling."""

import gc
import weakref

import numpy as np
import pytest

import tflviz
from tests import oracles
from tests.oracles import RUNTIMES, call, real_run, real_runs
from tflviz import Builder, DataType, Interpreter, Quantization, samples
from tflviz.core import tensor_data, tensor_shape


def doubler(shape=(1, 3), **options):
    b = Builder()
    x = b.input(shape, name="x", **options)
    y = b.op("ADD", [x, x], shape, name="y")
    b.signature("double", {"value": x}, {"doubled": y})
    return b.build(y)


def floats(*values):
    return np.array(values, np.float32).tobytes()


@pytest.fixture(params=["interpreter", "signature"])
def ends(request):
    """A provider with its input and output, by position or by name."""
    interpreter = Interpreter(doubler())
    if request.param == "interpreter":
        return interpreter, interpreter.input(0), interpreter.output(0)
    runner = interpreter.get_signature_runner("double")
    return runner, runner.input("value"), runner.output("doubled")


def test_a_tensor_describes_itself():
    x = Interpreter(tflviz.sample("digits_int8")).input(0)
    assert (x.name, x.dtype, x.shape) == ("image", DataType.INT8, (1, 28, 28, 1))
    assert x.quantization == Quantization(1 / 255, -128)
    assert Interpreter(doubler()).input(0).quantization is None
    assert "int8 [1, 28, 28, 1]" in str(x)
    with pytest.raises(AttributeError):
        x.name = "other"


def test_a_tensor_cannot_be_constructed():
    with pytest.raises(tflviz.Error, match=r"interpreter\.input"):
        tflviz.Tensor()


def test_a_tensor_keeps_its_provider_alive():
    interpreter = Interpreter(doubler())
    x, alive = interpreter.input(0), weakref.ref(interpreter)
    del interpreter
    gc.collect()
    x.copy_data(floats(1, 2, 3))
    assert alive() is x.provider
    del x
    gc.collect()
    assert alive() is None


def test_outputs_are_unavailable_from_new_input_until_the_run(ends):
    provider, x, y = ends
    for values in [(1, 2, 3), (4, 5, 6)]:
        x.copy_data(floats(*values))
        assert x.data() == floats(*values)
        with pytest.raises(tflviz.Error, match="invoke"):
            y.data()
        provider.invoke()
        assert y.data() == floats(*(2 * value for value in values))


def test_only_inputs_take_data_of_exactly_their_size(ends):
    provider, x, y = ends
    x.copy_data(floats(1, 2, 3))
    provider.invoke()
    with pytest.raises(tflviz.Error, match="Only an input"):
        y.copy_data(floats(1, 2, 3))
    for wrong in [b"", floats(1, 2), floats(1, 2, 3, 4)]:
        with pytest.raises(tflviz.Error, match=f"12 bytes, not {len(wrong)}"):
            x.copy_data(wrong)
    with pytest.raises(tflviz.Error, match="takes bytes"):
        x.copy_data([1.0, 2.0, 3.0])
    assert y.data() == floats(2, 4, 6)  # a refused write loses nothing


def test_data_is_copied_in_and_out(ends):
    provider, x, y = ends
    data = bytearray(floats(1, 2, 3))
    x.copy_data(data)
    data[:] = bytes(12)
    provider.invoke()
    y.array()[...] = 0
    assert y.data() == floats(2, 4, 6)


def test_a_failed_run_leaves_no_output():
    b = Builder()
    interpreter = Interpreter(b.build(b.op("GATHER", [b.constant([1.0, 2.0]), b.input([1], "int32")], [1])))
    interpreter.input(0).set([1])
    interpreter.invoke()
    interpreter.input(0).set([5])
    with pytest.raises(tflviz.Error, match="GATHER"):
        interpreter.invoke()
    with pytest.raises(tflviz.Error):
        interpreter.output(0).data()


@pytest.mark.parametrize("dtype", [kind for kind in DataType if kind.bits])
def test_every_type_passes_through_as_bytes(dtype):
    b = Builder()
    interpreter = Interpreter(b.build(b.input([8], dtype)), "litert")
    data = bytes([1, 0] * dtype.bits)[: dtype.bits]
    interpreter.input(0).copy_data(data)
    interpreter.invoke()
    assert (interpreter.output(0).dtype, interpreter.output(0).data()) == (dtype, data)


def test_wrong_positions_names_and_missing_input():
    interpreter = Interpreter(doubler())
    for wrong in [
        lambda: interpreter.input(1),
        lambda: interpreter.output(-1),
        lambda: interpreter.get_signature_runner("x"),
    ]:
        with pytest.raises(tflviz.Error):
            wrong()
    with pytest.raises(tflviz.Error, match="value"):
        interpreter.get_signature_runner().input("x")
    with pytest.raises(tflviz.Error, match="has no data"):
        interpreter.invoke()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_tensors_are_views_into_one_aligned_arena(runtime):
    model, x = tflviz.sample("mobile_int8"), samples.data("digits")[0][0]
    interpreter = Interpreter(model, runtime)
    plan, arena = tflviz.plan(model, runtime), interpreter.arena
    assert (arena.ctypes.data % 64, arena.size) == (0, plan.size)
    assert tensor_data(interpreter.input(0)).ctypes.data == arena.ctypes.data + plan.offsets[model.inputs[0]]
    assert tensor_shape(interpreter.input(0)) == (1, 28, 28, 1)
    interpreter.input(0).set(x)
    real = real_run(runtime, model, interpreter.input(0).array())
    for op in interpreter.steps():
        (index,) = model.operators[op].outputs
        assert arena[plan.offsets[index] :][: real[index].nbytes].tobytes() == real[index].tobytes()
    with pytest.raises(tflviz.Error, match="overwritten by operator"):
        interpreter.get_tensor(model.operators[0].outputs[0])


def test_a_second_invoke_on_micro_runs_on_what_overwrote_the_input(corpus):
    interpreter = Interpreter(corpus / "hello_world_int8.tflite")
    interpreter.input(0).set(np.int8(-64))
    interpreter.invoke()
    assert interpreter.output(0).array().item() == 126
    with pytest.raises(tflviz.Error, match=r"operator 1 .* before every invoke"):
        interpreter.invoke()
    interpreter.invoke(allow_overwritten=True)
    assert interpreter.output(0).array().item() == 4


def invoke_micro_twice(data, x):
    interpreter = oracles.micro_interpreter(data)
    interpreter.set_input(x, 0)
    interpreter.invoke()
    interpreter.invoke()
    return interpreter.get_output(0)


def test_what_a_board_would_do_is_what_micro_does():
    model, x = tflviz.sample("digits_int8"), (samples.pixels()[:1] ^ 128).view(np.int8)
    interpreter = Interpreter(model)
    interpreter.input(0).set(x)
    interpreter.invoke()
    interpreter.invoke(allow_overwritten=True)
    np.testing.assert_array_equal(
        interpreter.output(0).array(), call(invoke_micro_twice, bytes(model.data), x)
    )


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("name", ["wakeword_vad", "mnist_lstm_int8", "dtln"])
def test_state_lasts_until_it_is_reset(corpus, name, runtime):
    model, rng = tflviz.load(corpus / f"{name}.tflite"), np.random.default_rng(0)
    runs = [[rng.integers(-128, 0, model.tensors[model.inputs[0]].shape, np.int8)] for _ in range(4)]
    expected = real_runs(runtime, model, runs, keep=False)
    interpreter = Interpreter(model, runtime)
    for _ in range(2):
        for (x,), real in zip(runs, expected, strict=True):
            interpreter.input(0).set(x)
            interpreter.invoke()
            np.testing.assert_array_equal(interpreter.output(0).array(), real[model.outputs[0]])
        interpreter.reset_all_variables()


def tutorial(make, data, x):
    interpreter = make(data)
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, x)
    interpreter.invoke()
    interpreter.invoke()
    details = interpreter.get_input_details() + interpreter.get_output_details()
    return details, interpreter.get_signature_list(), interpreter.get_tensor(details[-1]["index"])


@pytest.mark.parametrize(("name", "dtype"), [("sine_int8", np.int8), ("sine_float", np.float32)])
def test_a_litert_tutorial_runs_after_changing_its_import(name, dtype):
    data, x = bytes(tflviz.sample(name).data), np.array([[1], [2], [3]], dtype)
    ours = tutorial(lambda content: Interpreter(model_content=content), data, x)
    real = call(tutorial, oracles.litert_interpreter, data, x)
    np.testing.assert_equal(ours[:2], real[:2])
    np.testing.assert_allclose(ours[2], real[2], rtol=1e-5, strict=True)


def test_the_runtime_defaults_by_the_spelling():
    path = samples.path("sine_int8")
    assert (Interpreter(path).runtime, Interpreter(model_path=str(path)).runtime) == ("micro", "litert")
    assert Interpreter(tflviz.sample("digits_hybrid")).runtime == "litert"
    with pytest.raises(tflviz.Error, match="Micro cannot resize"):
        Interpreter(path).resize_tensor_input(0, [2, 1])
    with pytest.raises(tflviz.Error, match="marked -1"):
        Interpreter(model_path=path).resize_tensor_input(0, [2, 1], strict=True)


def test_signatures_are_called_by_name():
    interpreter = Interpreter(tflviz.sample("two_signatures"))
    (celsius,) = interpreter.get_signature_runner("to_celsius")(fahrenheit=212.0).values()
    (fahrenheit,) = interpreter.get_signature_runner("to_fahrenheit")(celsius=-40.0).values()
    assert (celsius.item(), fahrenheit.item()) == pytest.approx((100, -40))


def test_a_signature_resizes_the_axes_that_may_change():
    runner = Interpreter(doubler(shape_signature=[-1, 3]), "litert").get_signature_runner()
    for rows in (4, 2):
        np.testing.assert_array_equal(
            runner(value=np.ones((rows, 3), np.float32))["doubled"], np.full((rows, 3), 2)
        )
