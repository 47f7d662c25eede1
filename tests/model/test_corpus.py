"""Public models, read and written, against LiteRT's generated code and the real runtimes."""

import io
import zipfile
from itertools import pairwise

import numpy as np
import pytest

from tests.model.generated import camel, plain, schema, unpack
from tests.oracles import real_run
from tests.support import corpus_names
from tflviz.core import DataType
from tflviz.model import load


def listed(vector):
    return () if vector is None else tuple(np.asarray(vector).tolist())


@pytest.mark.parametrize("name", corpus_names())
def test_a_model_is_read_and_rewritten_field_for_field(corpus, name):
    model = load(corpus / f"{name}.tflite")
    theirs = unpack(model.data)
    for graph, their_graph in zip(model.subgraphs, theirs.subgraphs, strict=True):
        assert (graph.inputs, graph.outputs) == (listed(their_graph.inputs), listed(their_graph.outputs))
        for tensor, their in zip(graph.tensors, their_graph.tensors, strict=True):
            assert (tensor.name, tensor.shape) == ((their.name or b"").decode(), listed(their.shape))
            assert getattr(schema().TensorType, tensor.dtype.name) == their.type
            scales = listed(their.quantization and their.quantization.scale)
            assert listed(tensor.quantization and tensor.quantization.scales) == scales
            if tensor.memory:
                assert bytes(tensor.memory) == theirs.buffers[their.buffer].data.tobytes()
        for op, their in zip(graph.operators, their_graph.operators or [], strict=True):
            code = theirs.operatorCodes[their.opcodeIndex]
            assert getattr(schema().BuiltinOperator, op.builtin) == max(
                code.builtinCode, code.deprecatedBuiltinCode
            )
            assert (op.inputs, op.outputs) == (listed(their.inputs), listed(their.outputs))
            options = their.builtinOptions or their.builtinOptions2
            assert len(op.options) == len(vars(options) if options else ())
            for key, value in op.options.items():
                assert isinstance(value, str | tuple | bytes | DataType) or value == getattr(
                    options, camel(key)
                )

    rewritten = load(model.to_bytes())
    assert plain(unpack(rewritten.data)) == plain(theirs)
    assert all(t.file_offset % 16 == 0 for graph in rewritten.subgraphs for t in graph.tensors if t.memory)
    assert rewritten.associated_files == model.associated_files

    regions = model.byte_map()
    assert (regions[0].start, regions[-1].end) == (0, model.nbytes)
    assert all(a.end == b.start for a, b in pairwise(regions))


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        *(
            ("micro", name)
            for name in ["person_detect", "mlperf_kws_int8", "mnist_lstm_int8", "wakeword_vad"]
        ),
        *(
            ("litert", name)
            for name in ["mlperf_kws_hybrid", "mediapipe_face_sparse", "coral_mobilenet_v1_uint8"]
        ),
    ],
)
def test_real_runtimes_give_the_same_results_on_a_rewritten_file(corpus, runtime, name):
    model = load(corpus / f"{name}.tflite")
    tensor = model.tensors[model.inputs[0]]
    x = np.random.default_rng(0).integers(0, 100, tensor.shape).astype(tensor.dtype.numpy)
    expected = real_run(runtime, model, x, keep=False)
    np.testing.assert_equal(real_run(runtime, model.with_metadata("extra", b"123"), x, keep=False), expected)


def test_sparse_constants_equal_litert_s_densify(corpus):
    model = load(corpus / "mediapipe_face_sparse.tflite")
    real = real_run("litert", model, np.zeros(model.tensors[model.inputs[0]].shape, np.float32))
    densify = [op for op in model.operators if op.name == "DENSIFY"]
    assert densify
    for op in densify:
        np.testing.assert_array_equal(model.tensors[op.inputs[0]].array(), real[op.outputs[0]], strict=True)


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "hello_world_float": "float",
        "mlperf_vww_int8": "int8",
        "coral_mobilenet_v1_uint8": "uint8",
        "mlperf_toycar_int8_floatio": "float in, float out, int8 inside",
        "mlperf_kws_hybrid": "hybrid (float activations, int8 weights)",
        "mediapipe_face_sparse": "float with float16 weights",
        "mnist_lenet_int8": "mixed (float and int8)",
    }.items(),
)
def test_the_summary_names_the_kind(corpus, name, kind):
    assert str(load(corpus / f"{name}.tflite")).startswith(f"{name}: {kind}\n")


def test_biases_quantized_beyond_their_rank_are_read_along_axis_0(corpus):
    model = load(corpus / "person_detect.tflite")
    odd = [t for t in model.tensors if len(t.shape) == 1 and t.stored_quantized_dimension == 3]
    assert [t.quantization.axis for t in odd] == [0] * 14
    assert "and 13 more" in model.notes[0]


def test_custom_operators_and_schemes_are_named(corpus):
    assert load(corpus / "litert_softplus_flex.tflite").operators[0].name == "FlexSoftplus"
    assert load(corpus / "person_detect_vela.tflite").operators[0].name == "ethos-u"
    assert "blockwise" in [
        t.quantization_scheme for t in load(corpus / "litert_qwen_fc_blockwise.tflite").tensors
    ]


def test_the_byte_map_shows_what_a_base_address_misaligns(corpus):
    regions = load(corpus / "hello_world_int8.tflite").byte_map()
    weights = [region for region in regions if region.kind == "weights"]
    zero_points = [region for region in regions if region.kind == "zero_points"]
    assert [region.start for region in weights] == [512, 544, 624, 896, 976, 1024]
    assert all(region.is_aligned(16) for region in regions)
    assert [region for region in regions if not region.is_aligned(4)] == zero_points
    assert len(zero_points) == 10
    assert sum(not region.is_aligned(1) for region in weights) == 3


def test_labels_come_from_the_appended_zip(corpus):
    model = load(corpus / "support_yamnet.tflite")
    assert (len(model.labels), model.labels[0]) == (521, "Speech")
    assert zipfile.ZipFile(io.BytesIO(model.to_bytes())).testzip() is None


def test_the_metadata_states_an_input_s_normalization(corpus):
    model = load(corpus / "support_mobilenet_v1_float.tflite")
    assert model.normalization(0) == ((127.5,), (127.5,))
    assert model.normalization(1) is None
    assert model.with_metadata("TFLITE_METADATA", b"damaged bytes").normalization(0) is None
    assert load(corpus / "hello_world_int8.tflite").normalization(0) is None
