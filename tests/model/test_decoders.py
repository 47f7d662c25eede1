import pytest

from tests.model.examples import dense, unusual
from tflviz.core import DataType, Quantization
from tflviz.model import Builder, OperationDecoder, TensorDecoder


def of_type(model, kind):
    return [decoder for decoder in model.decoders() if isinstance(decoder, kind)]


def test_tensors_come_first_and_know_their_place_among_inputs_and_outputs():
    b = Builder()
    x, y = b.input([1]), b.input([1])
    model = b.build(b.op("NEG", [b.op("ADD", [x, y], [1])], [1]), y, y)
    *tensors, add, neg = model.decoders()
    assert [(t.input_index, t.output_index) for t in tensors] == [(0, -1), (1, 1), (-1, -1), (-1, 0)]
    assert (add.op_type, neg.op_type) == ("ADD", "NEG")
    assert add.output_tensor_name(0) == neg.input_tensor_name(0) == tensors[2].tensor_info.name


def test_meta_info_describes_a_tensor():
    x, w, *_ = (decoder.tensor_info for decoder in of_type(dense(), TensorDecoder))
    assert x == ("x", DataType.INT8, (-1, 4), Quantization(0.5, -1), None, None)
    assert w.data.cast("b").tolist() == list(range(-6, 6))
    assert of_type(unusual(), TensorDecoder)[1].tensor_info.sparsity.block_shape == (2,)


def test_an_operation_gives_attributes_names_and_types():
    op = of_type(dense(), OperationDecoder)[0]
    assert (op.input_size, op.output_size) == (3, 1)
    assert [op.input_tensor_name(i) for i in range(3)] == ["x", "w", "bias"]
    assert (op.input_tensor_type(2), op.output_tensor_type(0)) == (DataType.INT32, DataType.INT8)
    assert op.output_tensor_info(0).partial_shape == (1, 3)
    assert (op.attribute("fused_activation_function"), op.attribute("missing")) == ("RELU", None)


def test_a_custom_operation_with_an_omitted_input():
    op = of_type(unusual(), OperationDecoder)[1]
    assert (op.op_type, op.attribute("rate")) == ("Mine", 1.5)
    assert (op.input_tensor_name(2), op.input_tensor_type(2)) == ("", DataType.NO_TYPE)


@pytest.mark.parametrize("fact", ["name", "type", "info"])
@pytest.mark.parametrize(("side", "index"), [("input", 3), ("input", -1), ("output", 1), ("output", -1)])
def test_an_index_out_of_range_is_an_index_error(fact, side, index):
    with pytest.raises(IndexError, match=f"no {side} {index}"):
        getattr(of_type(dense(), OperationDecoder)[0], f"{side}_tensor_{fact}")(index)


def test_names_are_unique_even_where_the_file_s_are_not():
    b = Builder()
    model = b.build(
        *(b.input([1], name=name) for name in ["", "", "a", "a", "a#2", "tensor#0", "tensor", "b"])
    )
    names = [decoder.tensor_info.name for decoder in model.decoders()]
    assert len(set(names)) == 8
    assert names[4:] == ["a#2", "tensor#0", "tensor", "b"]


def test_other_subgraphs_have_decoders():
    assert list(unusual().decoders(1))[-1].attributes == {"new_shape": (8,)}
    with pytest.raises(IndexError):
        unusual().decoders(2)
