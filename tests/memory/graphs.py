"""Seeded random graphs that both runtimes run: branches, unread results, scratch, views and control flow."""

from math import prod

import numpy as np

from tflviz import Builder


def random_model(seed, operators=None, control_flow=False):
    rng, b = np.random.default_rng(seed), Builder(f"random {seed}")
    shapes = {}
    for _ in range(rng.integers(1, 4)):
        shape = (1, *map(int, rng.integers(1, 7, 3)))
        shapes[b.input(shape)] = shape
    grow(rng, b, b, shapes, operators or int(rng.integers(3, 25)), 2 * control_flow)
    outputs = {max(shapes), *map(int, rng.choice(list(shapes), rng.integers(0, 3)))}
    return b.build(*sorted(outputs))


def random_inputs(model, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(0, 1, model.tensors[i].shape).astype(np.float32) for i in model.inputs]


def grow(rng, model, b, shapes, count, depth):
    """Add operators to the subgraph `b`. `shapes` holds its image-shaped tensors so far."""
    kinds = [unary, binary, binary, reshape, convolution, pool, split, join, mean, pad, transpose, mirror]
    for _ in range(count):
        recent = list(shapes)[-3:] if rng.random() < 0.7 else list(shapes)
        x = int(rng.choice(recent))
        if depth and rng.random() < 0.2:
            shapes |= rng.choice([branch, loop])(rng, model, b, x, shapes[x], depth - 1)
        else:
            kind = pool if prod(shapes[x]) > 600 else rng.choice(kinds)
            shapes |= kind(rng, b, x, shapes)


def made(b, name, inputs, shape, **options):
    shape = tuple(map(int, shape))
    return {b.op(name, inputs, shape, **options): shape}


def like(rng, x, shapes):
    return int(rng.choice([other for other, shape in shapes.items() if shape == shapes[x]]))


def unary(rng, b, x, shapes):
    name = str(rng.choice(["RELU", "TANH", "LOGISTIC", "NEG", "SOFTMAX"]))
    return made(b, name, [x], shapes[x], **({"beta": 1.0} if name == "SOFTMAX" else {}))


def binary(rng, b, x, shapes):
    name = str(rng.choice(["ADD", "SUB", "MUL", "MAXIMUM", "ADD_N"]))
    return made(b, name, [x, like(rng, x, shapes)][:: rng.choice([1, -1])], shapes[x])


def reshape(rng, b, x, shapes):
    shape = [1, *rng.permutation(shapes[x][1:]).tolist()]
    return made(b, "RESHAPE", [x, b.constant(shape)], shape)


def transpose(rng, b, x, shapes):
    order = [0, *rng.permutation([1, 2, 3]).tolist()]
    return made(b, "TRANSPOSE", [x, b.constant(order)], [shapes[x][axis] for axis in order])


def convolution(rng, b, x, shapes):
    (_, height, width, depth), stride, size = shapes[x], int(rng.integers(1, 3)), int(rng.integers(1, 4))
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride}
    if rng.random() < 0.5:
        name, channels = "CONV_2D", int(rng.integers(1, 9))
        weights = rng.normal(0, 0.3, (channels, size, size, depth))
    else:
        name, options["depth_multiplier"] = "DEPTHWISE_CONV_2D", int(rng.integers(1, 3))
        channels = depth * options["depth_multiplier"]
        weights = rng.normal(0, 0.3, (1, size, size, channels))
    inputs = [x, b.constant(weights.astype(np.float32)), b.constant(np.zeros(channels, np.float32))]
    return made(b, name, inputs, (1, -(-height // stride), -(-width // stride), channels), **options)


def pool(rng, b, x, shapes):
    _, height, width, depth = shapes[x]
    options = {"padding": "SAME", "stride_h": 2, "stride_w": 2, "filter_height": 2, "filter_width": 3}
    name = str(rng.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"]))
    return made(b, name, [x], (1, -(-height // 2), -(-width // 2), depth), **options)


def split(rng, b, x, shapes):
    *others, parts = shapes[x]
    if parts > 20:
        return pool(rng, b, x, shapes)
    outputs = [b.tensor((*others, 1)) for _ in range(parts)]
    b.operator("SPLIT", [b.constant(3), x], outputs, num_splits=parts)
    return dict.fromkeys(outputs, (*others, 1))


def join(rng, b, x, shapes):
    *others, depth = shapes[x]
    return made(b, "CONCATENATION", [x, like(rng, x, shapes)], (*others, 2 * depth), axis=3)


def mean(rng, b, x, shapes):
    axis, name = int(rng.integers(1, 4)), str(rng.choice(["MEAN", "SUM", "REDUCE_MAX"]))
    shape = [1 if n == axis else size for n, size in enumerate(shapes[x])]
    return made(b, name, [x, b.constant([axis])], shape, keep_dims=True)


def pad(rng, b, x, shapes):
    pads = np.array([[0, 0], *rng.integers(0, 2, (3, 2))], np.int32)
    return made(b, "PAD", [x, b.constant(pads)], shapes[x] + pads.sum(axis=1))


def mirror(rng, b, x, shapes):
    pads = np.array([[0, 0], [1, 0], [0, 1], [0, 0]], np.int32)
    return made(b, "MIRROR_PAD", [x, b.constant(pads)], shapes[x] + pads.sum(axis=1), mode="SYMMETRIC")


def body(rng, model, g, shape, depth):
    """A few operators on a new input of `g`. Returns a result of that input's shape."""
    x = g.input(shape)
    inside = {x: shape}
    grow(rng, model, g, inside, int(rng.integers(1, 5)), depth)
    return g.op("TANH", [like(rng, x, inside)], shape)


def branch(rng, model, b, x, shape, depth):
    then, otherwise = model.subgraph(), model.subgraph()
    for g in (then, otherwise):
        g.output(body(rng, model, g, shape, depth))
    condition = b.constant(np.array([rng.random() < 0.5]))
    options = {"then_subgraph_index": then.index, "else_subgraph_index": otherwise.index}
    return {b.op("IF", [condition, x], shape, "float32", **options): shape}


def loop(rng, model, b, x, shape, depth):
    test, step = model.subgraph(), model.subgraph()
    count, _ = test.input([1], "int32"), test.input(shape)
    test.output(test.op("LESS", [count, test.constant([3])], [1], "bool"))
    following = step.op("ADD", [step.input([1], "int32"), step.constant([1])], [1])
    step.output(following, body(rng, model, step, shape, depth))
    outputs = [b.tensor([1], "int32"), b.tensor(shape)]
    b.operator(
        "WHILE", [b.constant([0]), x], outputs, cond_subgraph_index=test.index, body_subgraph_index=step.index
    )
    return {outputs[1]: shape}
