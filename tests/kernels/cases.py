"""Random one-operator models, for every form that the registry lists."""

import zlib

import numpy as np
import pytest

from tests.kernels.harness import assert_matches, random_inputs, random_quantization
from tests.oracles import RUNTIMES
from tflviz.core import Quantization
from tflviz.kernels import REGISTRY
from tflviz.model import Builder

ROUNDS = 2
ACTIVATIONS = ["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


class Case:
    """One random use of an operator in one form."""

    def __init__(self, name, form, seed):
        self.name, self.rng = name, np.random.default_rng([zlib.crc32(f"{name} {form}".encode()), seed])
        self.runtimes = [r for r in RUNTIMES if form in getattr(REGISTRY[name, None], r)]
        inputs, _, output = form.partition(">")
        self.dtype, _, weights = inputs.partition("*")
        self.weights, self.output = weights or self.dtype, output or self.dtype

    def choice(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self, least=1, most=4):
        """About 2,000 elements at most."""
        rank = int(self.rng.integers(least, most + 1))
        return self.rng.integers(1, [1, 2000, 60, 16, 8, 5, 4][rank] + 1, rank).tolist()

    def shapes(self, count=2):
        """Shapes that broadcast, and last what they broadcast to."""
        full = self.shape(1, 5)
        partial = [
            [size if self.rng.random() < 0.7 else 1 for size in full[self.rng.integers(len(full) + 1) :]]
            for _ in range(count)
        ]
        shapes = [self.choice([full, shape]) for shape in partial]
        return [*shapes, np.broadcast_shapes(*shapes)]

    def grid(self, scale=0.05, dtype=None):
        """A quantization near `scale`, now and then 30 times finer or coarser."""
        return random_quantization(
            self.rng, dtype or self.dtype, scale * self.choice([1, 1, 1, 1, 1 / 30, 30])
        )

    def fixed_grid(self, steps, **zero_points):
        """The output quantization that some operators prescribe, for the types named."""
        return Quantization(1 / steps, zero_points[self.output]) if self.output in zero_points else None

    def check(self, inputs, shape, quantization=None, change=None, **options):
        """Compare with each runtime that lists the form. `change` edits the list of random inputs."""
        model = single(self.name, inputs, (shape, self.output, quantization), **options)
        values = random_inputs(self.rng, model)
        values = [np.asarray(x) for x in change(*values)] if change else values
        assert assert_matches(model, *values, runtimes=self.runtimes) == self.runtimes

    def check_unary(self, source, target, change=None, **options):
        shape = self.shape()
        self.check([(shape, self.dtype, source)], shape, target, change, **options)

    def check_binary(self, first, second, target, change=None, **options):
        a, b, shape = self.shapes()
        self.check([(a, self.dtype, first), (b, self.weights, second)], shape, target, change, **options)


def single(name, inputs, output, **options):
    """A model of one operator. A tensor is (shape, type, quantization), or an array for a constant."""
    b = Builder()
    operands = [b.input(*x) if isinstance(x, tuple) else b.constant(x) for x in inputs]
    b.operator(name, operands, [y := b.tensor(*output)], **options)
    return b.build(y)


def every_form(names):
    """Turn a function of a `Case` into a test of each listed form of these operators."""
    registrations = [REGISTRY[name, None] for name in names.split()]
    forms = [(r.builtin, form) for r in registrations for form in dict.fromkeys(r.micro + r.litert)]

    def decorate(function):
        @pytest.mark.parametrize(("name", "form"), forms)
        def test(name, form):
            for seed in range(ROUNDS if len(forms) < 30 else ROUNDS // 2):
                function(Case(name, form, seed))

        return test

    return decorate
