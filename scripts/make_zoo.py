"""Put tiny networks of the usual kinds through the real converter, into tests/zoo/<network>_<variant>.tflite.

    python scripts/make_zoo.py [NETWORK ...]
    python scripts/make_zoo.py --full-size FOLDER     # keras.applications' MobileNets instead

Needs `pip install tensorflow tf_keras` and a system that can fork. Weights are random and seeded.
A variant that does not convert to builtin operators is reported and left out.
"""

import argparse
import contextlib
import io
import multiprocessing
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras  # only Keras 2 marks its LSTM so that the converter fuses it
from keras import layers as L
from keras import ops
from tensorflow.lite.tools import flatbuffer_utils

ZOO = Path(__file__).resolve().parents[1] / "tests" / "zoo"
VARIANTS = ("float32", "int8", "16x8", "float16", "dynamic")
# The converter has no int16 form for the first or last operator of these.
FLOAT_ENDS = {
    f"{name}_16x8"
    for name in ("upsampling", "activations", "rare_activations", "normalization", "embedding", "lstm_fused")
}
VOCABULARY = 64
NETWORKS = {}


def network(*shapes, batch=1, dtype="float32", library=keras, variants=VARIANTS):
    """Register a function from inputs of these shapes to outputs."""

    def register(body):
        def build():
            inputs = [
                library.Input(shape, batch, dtype=dtype, name=f"x{i}") for i, shape in enumerate(shapes)
            ]
            return library.Model(inputs if len(inputs) > 1 else inputs[0], body(*inputs), name="m")

        NETWORKS[body.__name__] = build, variants
        return body

    return register


def conv(x, channels, size=3, stride=1, activation="relu", **options):
    y = L.BatchNormalization()(L.Conv2D(channels, size, stride, "same", use_bias=False, **options)(x))
    return L.Activation(activation)(y)


def depthwise(x, size=3, stride=1, activation="relu6", padding="same"):
    y = L.BatchNormalization()(L.DepthwiseConv2D(size, stride, padding, use_bias=False)(x))
    return L.Activation(activation)(y)


def classify(x):
    return L.Dense(5, activation="softmax")(L.GlobalAveragePooling2D()(x))


# Dynamic range leaves weights of under 1,024 elements as floats, so most networks have one that large.
@network((16, 16, 3))
def mobilenet_v1(x):
    y = conv(depthwise(conv(x, 8, 3, 2, "relu6")), 24, 1, activation="relu6")
    y = depthwise(L.ZeroPadding2D(((0, 1), (0, 1)))(y), stride=2, padding="valid")
    y = L.GlobalAveragePooling2D(keepdims=True)(conv(y, 44, 1, activation="relu6"))
    return L.Softmax()(L.Reshape((5,))(L.Conv2D(5, 1)(y)))


@network((12, 12, 3))
def mobilenet_v2(x):
    y = conv(x, 8, 3, 2, "relu6")
    branch = conv(depthwise(conv(y, 42, 1, activation="relu6"), 5), 8, 1, activation=None)
    return classify(y + branch)


@network((12, 12, 3))
def mobilenet_v3(x):
    y = depthwise(conv(L.Rescaling(0.5, -0.25)(x), 42, 1, 1, "hard_swish"), 5, 2, "hard_swish")
    gate = L.Conv2D(4, 1, activation="relu")(L.GlobalAveragePooling2D(keepdims=True)(y))
    return classify(y * L.Conv2D(42, 1, activation="hard_sigmoid")(gate))


@network((15, 15, 3))
def resnet(x):
    y = L.MaxPool2D(3, 2, "same")(conv(x, 4))
    y = L.ReLU()(conv(conv(y, 11, 3, 2), 11, activation=None) + conv(y, 11, 1, 2, None))
    y = L.ReLU()(L.BatchNormalization()(y))  # after an ADD there is no convolution to fold it into
    return L.Dense(5, activation="softmax")(L.Flatten()(L.AveragePooling2D(2)(y)))


@network((9, 9, 6))
def inception(x):
    pooled = conv(L.AveragePooling2D(3, 1, "same")(x), 2, 1)
    branches = [conv(x, 7, 5), conv(conv(x, 3, (1, 7)), 3, (7, 1)), pooled, L.MaxPool2D(3, 1, "same")(x)]
    return classify(L.Concatenate()(branches))


@network((12, 12, 1))
def unet(x):
    top = conv(x, 4)
    middle = conv(L.MaxPool2D()(top), 8)
    y = L.Conv2DTranspose(15, 3, 2, "same", activation="relu")(L.MaxPool2D()(middle))
    y = L.Conv2DTranspose(3, 2, 2)(L.Concatenate()([y, middle]))
    return L.Conv2D(1, 1, activation="sigmoid")(L.Concatenate()([y, top]))


@network((24, 3))
def conv1d(x):
    y = L.MaxPool1D()(L.Conv1D(12, 5, activation="relu")(x))
    y = L.Conv1D(29, 3, padding="causal", dilation_rate=2, activation="relu")(y)
    y = L.AveragePooling1D(2)(L.SeparableConv1D(4, 3, padding="same")(y))
    return L.Dense(4, activation="softmax")(L.GlobalMaxPooling1D()(y))


@network((13, 11, 8))
def dilated(x):
    y = L.Conv2D(15, 3, dilation_rate=2, padding="same", activation="relu")(x)
    y = L.DepthwiseConv2D(3, dilation_rate=(2, 3), depth_multiplier=2)(y)
    return L.Conv2D(2, 2, dilation_rate=3)(y)


@network((7, 7, 12))
def grouped(x):
    y = L.Conv2D(20, 3, 2, "same", groups=2, activation="relu")(x)
    shuffled = L.Reshape((4, 4, 20))(L.Permute((1, 2, 4, 3))(L.Reshape((4, 4, 2, 10))(y)))
    return L.Conv2D(8, 1, groups=4)(shuffled)


@network((4, 6, 6, 2), variants=("float32", "int8"))
def conv3d(x):
    return L.Conv3DTranspose(2, 2, 2)(L.Conv3D(3, 3, 2, "same", activation="relu")(x))


@network((64,))
def autoencoder(x):
    code = L.Dense(4)(L.ReLU()(L.BatchNormalization()(L.Dense(16)(x))))
    return L.Dense(64, activation="sigmoid")(L.Dense(6, activation="tanh", use_bias=False)(code))


@network((10, 10, 2))
def upsampling(x):
    y = L.UpSampling2D()(L.Conv2D(4, 3, 2, "same", activation="relu")(x))
    y = L.UpSampling2D((2, 3), interpolation="bilinear")(L.Cropping2D(((1, 2), (3, 2)))(y))
    return L.Resizing(9, 11)(y), tf_op(tf.nn.depth_to_space, y, 2)


@network((5, 4, 2), library=tf_keras, variants=("float32", "int8", "16x8"))
def upsampling_keras2(x):
    """Keras 2 upsamples with RESIZE_NEAREST_NEIGHBOR, and Keras 3 with TILE."""
    return tf_keras.layers.UpSampling2D((2, 3))(tf_keras.layers.Conv2D(2, 1)(x))


@network((6, 5, 4))
def pooling(x):
    y = L.Conv2D(4, 1)(x)
    reduced = L.GlobalMaxPooling2D()(y), L.GlobalAveragePooling2D()(y), ops.sum(y, 1), ops.min(y, -1)
    return *reduced, L.AveragePooling2D(3, 2, "same")(y), tf_op(tf.argmax, y, -1)


@network((12,))
def activations(x):
    y = L.Dense(12)(x)
    names = ["elu", "gelu", "hard_sigmoid", "hard_swish", "log_softmax", "relu6", "sigmoid", "silu", "tanh"]
    layers = [*map(L.Activation, names), L.PReLU(), L.LeakyReLU(0.1), L.ReLU(1.0), L.Softmax()]
    return [layer(y) for layer in layers] + [ops.gelu(x, approximate=True)]


@network((12,), variants=("float32", "int8", "16x8"))
def rare_activations(x):
    y = L.Dense(12)(x)
    names = ["celu", "exponential", "glu", "hard_tanh", "mish", "selu", "softplus", "softsign"]
    return [layer(y) for layer in [*map(L.Activation, names), L.ReLU(3.0, threshold=0.5)]]


@network((4, 4, 8), variants=("float32", "int8", "16x8"))
def normalization(x):
    y = L.Conv2D(8, 1)(x)
    return L.GroupNormalization(2)(y), L.UnitNormalization()(y), L.RMSNormalization()(y)


@network((6, 16))
def attention(x):
    y = L.LayerNormalization()(x + L.MultiHeadAttention(2, 4)(x, x))
    y = y + L.Dense(16)(L.Dense(64, activation="gelu")(y))
    return L.Dense(3)(L.GlobalAveragePooling1D()(y))


@network((5, 8), variants=("float32", "int8", "16x8"))
def causal_attention(x):
    return L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)


@network((7,), dtype="int32")
def embedding(x):
    return L.Dense(2, activation="sigmoid")(L.GlobalAveragePooling1D()(L.Embedding(VOCABULARY, 16)(x)))


@network((6, 6, 2), (5,), (8,))
def multi_io(image, a, b):
    seen, a = L.Dense(8)(L.Flatten()(L.Conv2D(8, 3, activation="relu")(image))), L.Dense(8)(a)
    merged = [
        merge([seen, a]) for merge in (L.Subtract(), L.Multiply(), L.Maximum(), L.Minimum(), L.Average())
    ]
    return L.Dense(3, activation="softmax")(L.Concatenate()([*merged, b])), L.Dot(1)([a, b])


@network((8, 8, 2), batch=None)
def dynamic_batch(x):
    y = L.Conv2DTranspose(2, 2, 2)(L.Conv2D(4, 3, 2, "same", activation="relu")(x))
    return L.Dense(8, activation="softmax")(L.Flatten()(y))


@network((None, None, 2), batch=None, variants=("float32", "int8"))
def dynamic_size(x):
    return classify(L.UpSampling2D()(L.Conv2D(4, 3, 2, "same", activation="relu")(x)))


@network((5, 3), library=tf_keras)
def lstm_fused(x):
    return tf_keras.layers.Dense(3, activation="softmax")(tf_keras.layers.LSTM(8)(x))


@network((4, 32), library=tf_keras, variants=("dynamic",))
def lstm_fused_wide(x):
    return tf_keras.layers.LSTM(32, return_sequences=True)(x)


@network((5, 3), library=tf_keras, variants=("float32", "int8"))
def lstm_fused_bidirectional(x):
    return tf_keras.layers.Bidirectional(tf_keras.layers.LSTM(4, return_sequences=True))(x)


@network((3, 32))
def lstm_unrolled(x):
    return L.LSTM(8, unroll=True)(x)


@network((5, 32))
def lstm_while(x):
    return L.Dense(3)(L.LSTM(8)(x))


@network((2, 3), variants=("float32", "int8", "16x8"))
def gru_unrolled(x):
    return L.GRU(4, unroll=True, return_sequences=True)(x)


@network((5, 43))
def gru_while(x):
    return L.GRU(8, return_sequences=True)(x)


@network((4, 3), variants=("float32", "int8"))
def rnn_bidirectional(x):
    return L.Bidirectional(L.SimpleRNN(4, return_sequences=True))(x)


def tf_op(function, x, *arguments):
    return L.Lambda(lambda y: function(y, *arguments))(x)


def randomize(model, random):
    """Keras starts biases at 0 and scales at 1, which would hide a kernel that ignores them."""
    for weight in model.weights:
        shape = tuple(weight.shape)
        if any(word in weight.name for word in ("gamma", "variance", "scale")):
            weight.assign(random.uniform(0.6, 1.4, shape).astype(np.float32))
        elif any(word in weight.name for word in ("bias", "beta", "mean", "alpha", "embeddings")):
            weight.assign(random.normal(0, 0.2, shape).astype(np.float32))
        else:  # unit gain, so that the signal neither dies nor explodes on the way
            summed = (
                shape[:2] if len(shape) == 4 and "depthwise" in getattr(weight, "path", "") else shape[:-1]
            )
            weight.assign(random.normal(0, 1.2 / np.sqrt(np.prod(summed)), shape).astype(np.float32))


def example(model, random):
    """Inputs from -1 to 1, or token numbers, by the names of the model's inputs."""
    shapes = {x.name: (1, *(size or 8 for size in x.shape[1:])) for x in model.inputs}
    if "int" in str(model.inputs[0].dtype):
        return {name: random.integers(0, VOCABULARY, shape, np.int32) for name, shape in shapes.items()}
    return {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}


def convert(build, variant, path):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    random, model = np.random.default_rng(0), build()
    randomize(model, random)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if variant != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if variant == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if variant in ("int8", "16x8"):
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        # Operators with no integer form stay in float, between a DEQUANTIZE and a QUANTIZE.
        converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS] + [wide] * (variant == "16x8")
        if path.stem not in FLOAT_ENDS:
            converter.inference_input_type = tf.int8 if variant == "int8" else tf.int16
            converter.inference_output_type = converter.inference_input_type
        converter.representative_dataset = lambda: (example(model, random) for _ in range(20))
    with contextlib.redirect_stdout(io.StringIO()):
        data = converter.convert()
    graphs = flatbuffer_utils.convert_bytearray_to_object(data).subgraphs
    types = {flatbuffer_utils.type_to_name(tensor.type) for graph in graphs for tensor in graph.tensors}
    if variant != "dynamic" or "INT8" in types:  # otherwise it is the float32 file again
        path.write_bytes(data)


def full_size_networks():
    shared = {"input_shape": (96, 96, 3), "weights": None, "classes": 10}
    builders = {
        "mobilenet_v1": partial(keras.applications.MobileNet, alpha=0.25),
        "mobilenet_v2": partial(keras.applications.MobileNetV2, alpha=0.35),
        "mobilenet_v3": partial(keras.applications.MobileNetV3Small, alpha=0.75, include_preprocessing=False),
    }
    return {name: (partial(build, **shared), ("int8", "dynamic")) for name, build in builders.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*")
    parser.add_argument("--full-size", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    folder, networks = (arguments.full_size, full_size_networks()) if arguments.full_size else (ZOO, NETWORKS)
    folder.mkdir(exist_ok=True)
    for name in arguments.networks or networks:
        build, variants = networks[name]
        for variant in variants:
            path = folder / f"{name}_{variant}.tflite"
            path.unlink(missing_ok=True)
            # A process each, because the converter can crash, as when it calibrates a WHILE loop.
            process = multiprocessing.get_context("fork").Process(target=convert, args=(build, variant, path))
            process.start()
            process.join()
            print(path.name, f"{path.stat().st_size:,} bytes" if path.exists() else "left out", flush=True)


if __name__ == "__main__":
    main()
