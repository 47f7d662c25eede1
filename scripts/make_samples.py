"""Train and convert the bundled samples into tflviz/samples/.

Needs `pip install tensorflow mlxtend scikit-image`, none of which tflviz itself uses. The seeds make a run
repeatable on one machine. Another version or processor gives other weights, and the lessons quote these.
"""

import tempfile
from collections import Counter
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from mlxtend.data import mnist_data
from PIL import Image
from skimage.data import chelsea
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

FOLDER = Path(__file__).resolve().parents[1] / "tflviz" / "samples"
HELD_OUT = 500
OUTLIER = 100  # one calibration picture of digits_outlier is this many times too bright
SHORT_NAMES = {
    "CONV_2D": "conv",
    "DEPTHWISE_CONV_2D": "depthwise",
    "FULLY_CONNECTED": "dense",
    "MAX_POOL_2D": "pool",
    "RESHAPE": "flatten",
    "QUANTIZE": "quantized",
}


def sine_network():
    x = keras.Input((1,), name="x")
    y = layers.Dense(16, activation="relu")(x)
    y = layers.Dense(16, activation="relu")(y)
    return keras.Model(x, layers.Dense(1)(y))


def digits_network():
    image = keras.Input((28, 28, 1), name="image")
    y = layers.Conv2D(8, 3, strides=2, padding="same", activation="relu")(image)  # pads 0 before and 1 after
    y = layers.MaxPool2D()(y)
    y = layers.Conv2D(16, 3, padding="same", activation="relu")(y)
    y = layers.Flatten()(layers.MaxPool2D()(y))
    return keras.Model(image, layers.Dense(10, activation="softmax")(y))


def mobile_network():
    """These widths make Micro's greedy planner leave a hole in the arena."""

    def normalized(layer, x, activate=True):
        y = layers.BatchNormalization(momentum=0.9)(layer(x))
        return layers.ReLU(6)(y) if activate else y

    def separable(x, channels, stride=1, activate=True):
        y = normalized(layers.DepthwiseConv2D(3, stride, "same", use_bias=False), x)
        return normalized(layers.Conv2D(channels, 1, use_bias=False), y, activate)

    image = keras.Input((28, 28, 1), name="image")
    y = normalized(layers.Conv2D(8, 3, 2, "same", use_bias=False), image)
    y = separable(separable(y, 16), 32, stride=2)
    y = layers.Add()([y, separable(y, 32, activate=False)])
    y = layers.GlobalAveragePooling2D()(normalized(layers.Conv2D(64, 1, use_bias=False), y))
    return keras.Model(image, layers.Dense(10, activation="softmax")(y))


class Thermometer(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([1], name="celsius")])
    def to_fahrenheit(self, celsius):
        return {"fahrenheit": celsius * 1.8 + 32}

    @tf.function(input_signature=[tf.TensorSpec([1], name="fahrenheit")])
    def to_celsius(self, fahrenheit):
        return {"celsius": (fahrenheit - 32) * (1 / 1.8)}


def trained(make_network, x, y, loss, epochs):
    keras.utils.set_random_seed(0)
    network = make_network()
    rate = keras.optimizers.schedules.CosineDecay(0.01, epochs * len(x) // 64)
    network.compile(keras.optimizers.Adam(rate), loss, steps_per_execution=16)
    network.fit(x, y, batch_size=64, epochs=epochs, verbose=0)
    return network


def converter_for(module, signatures):
    folder = tempfile.TemporaryDirectory()
    tf.saved_model.save(module, folder.name, signatures)
    converter = tf.lite.TFLiteConverter.from_saved_model(folder.name, signature_keys=list(signatures))
    converter.folder = folder  # it is read again by convert()
    return converter


def convert(network, output, calibration=None, *, hybrid=False, int8_ends=True, per_channel_dense=False):
    """A fixed batch of 1 keeps SHAPE and PACK operators out of the graph."""
    module, name = tf.Module(), network.inputs[0].name
    module.weights = [variable.value for variable in network.variables]
    serve = tf.function(lambda x: {output: network(x, training=False)})
    spec = tf.TensorSpec((1, *network.input_shape[1:]), name=name)
    converter = converter_for(module, {"serving_default": serve.get_concrete_function(spec)})
    converter._experimental_disable_per_channel_quantization_for_dense_layers = not per_channel_dense
    if hybrid or calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if calibration is not None:
        converter.representative_dataset = lambda: ([x[None]] for x in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        if int8_ends:
            converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


class AlignedBuffer(schema.BufferT):
    """The converter starts each buffer at a multiple of 16 bytes; the Python writer would not."""

    def Pack(self, builder):
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return super().Pack(builder)


def save(name, converted):
    """Write the converter's output, changing only the tensors' names, which run to hundreds of characters."""
    model = flatbuffer_utils.convert_bytearray_to_object(converted)
    for signature in model.signatureDefs:
        graph, seen = model.subgraphs[signature.subgraphIndex], Counter()
        kinds = [flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) for op in graph.operators]
        for op, kind in zip(graph.operators, kinds, strict=True):
            seen[kind] += 1
            layer = SHORT_NAMES.get(kind, kind.lower()) + (str(seen[kind]) if kinds.count(kind) > 1 else "")
            graph.tensors[op.outputs[0]].name = layer
            roles = {"RESHAPE": ["shape"], "MEAN": ["axes"]}.get(kind, ["constant"])
            for index, role in zip(
                op.inputs[1:], ["weights", "bias"] if len(op.inputs) == 3 else roles, strict=False
            ):
                if index >= 0 and model.buffers[graph.tensors[index].buffer].data is not None:
                    graph.tensors[index].name = f"{layer}/{role}"
        for end in [*signature.inputs, *signature.outputs]:
            graph.tensors[end.tensorIndex].name = end.name
    for buffer in model.buffers:
        buffer.__class__ = AlignedBuffer
    (FOLDER / f"{name}.tflite").write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def make_sine(random):
    x = random.uniform(0, 2 * np.pi, (4096, 1)).astype(np.float32)
    network = trained(sine_network, x, np.sin(x), "mse", epochs=100)
    save("sine_float", convert(network, "y"))
    save("sine_int8", convert(network, "y", np.linspace([0], [2 * np.pi], 500, dtype=np.float32)))


def make_digits(random):
    pixels, labels = mnist_data()
    order = random.permutation(len(labels))
    pixels, labels = pixels[order].reshape(-1, 28, 28, 1).astype(np.uint8), labels[order].astype(np.uint8)
    np.savez_compressed(FOLDER / "digits.npz", pixels=pixels[:HELD_OUT], labels=labels[:HELD_OUT])
    x, y = pixels[HELD_OUT:] / np.float32(255), labels[HELD_OUT:]
    shifted = [np.roll(image, random.integers(-2, 3, 2), (0, 1)) for _ in range(2) for image in x]
    examples = np.concatenate([x, shifted]), np.tile(y, 3), "sparse_categorical_crossentropy"
    calibration = x[:300]

    network = trained(digits_network, *examples, epochs=12)
    save("digits_float", convert(network, "probabilities"))
    save("digits_int8", convert(network, "probabilities", calibration))
    save("digits_hybrid", convert(network, "probabilities", hybrid=True))
    save("digits_floatio", convert(network, "probabilities", calibration, int8_ends=False))
    save("digits_outlier", convert(network, "probabilities", [*calibration, calibration[0] * OUTLIER]))

    network = trained(mobile_network, *examples, epochs=6)
    save("mobile_float", convert(network, "probabilities"))
    save("mobile_int8", convert(network, "probabilities", calibration, per_channel_dense=True))


def main():
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    make_sine(np.random.default_rng(0))
    make_digits(np.random.default_rng(0))
    module = Thermometer()
    signatures = {"to_fahrenheit": module.to_fahrenheit, "to_celsius": module.to_celsius}
    save("two_signatures", converter_for(module, signatures).convert())
    square = Image.fromarray(chelsea()).crop((90, 0, 390, 300))
    np.save(FOLDER / "photo.npy", np.asarray(square.resize((96, 96), Image.Resampling.LANCZOS)))


if __name__ == "__main__":
    main()
