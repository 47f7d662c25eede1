"""Lesson 9: a convolution, stage by stage."""

from random import Random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tflviz.core import Array, Window, rescale, round_half_away, wrap

from .cases import biases, codes, int8, weights
from .exercise import Case, Exercise, Mistake

SHAPES = r"^tflviz\.core\.shapes\.Window\."


def _pad(x: Array, kernel: int, stride: int, fill: int, order: int = 1) -> Array:
    pads = [Window(size, kernel, stride, padding="SAME").pads[::order] for size in x.shape[:2]]
    return np.pad(x, [*pads, (0, 0)], constant_values=fill)


def _image(rng: Random) -> Array:
    return codes(rng, rng.randint(3, 6), rng.randint(3, 6), rng.randint(1, 3))


def _zero_point(rng: Random) -> int:
    return rng.choice([-128, rng.randint(-99, 99)])


_SQUARE = int8([[[1], [2]], [[3], [4]]])

pad_image = Exercise(
    right=_pad,
    edges=[
        (_SQUARE, 3, 1, 0),
        (_SQUARE, 3, 1, -128),
        (_SQUARE, 3, 2, -128),
        (_SQUARE, 1, 1, 5),
        (_SQUARE[:1], 3, 2, 5),
    ],
    random=lambda rng: (_image(rng), rng.randint(2, 4), rng.randint(1, 2), _zero_point(rng)),
    may_use=SHAPES,
    hints=[
        "Ask Window twice: the height and the width may differ.",
        "np.pad(x, [rows, columns, (0, 0)], constant_values=...) takes a (before, after) for each axis.",
    ],
    mistakes=[
        Mistake(
            "padded with 0",
            "Pad with the zero point, which is the code of a real 0.",
            lambda x, k, s, z: _pad(x, k, s, 0),
        ),
        Mistake(
            "extra padding on top and on the left",
            "The odd row and column go after the image.",
            lambda x, k, s, z: _pad(x, k, s, z, -1),
        ),
        Mistake(
            "width padded like the height",
            "The image need not be square. Ask Window for each axis.",
            lambda x, k, s, z: np.pad(
                x, [Window(len(x), k, s, padding="SAME").pads] * 2 + [(0, 0)], constant_values=z
            ),
        ),
        Mistake(
            "always symmetric",
            "The padding depends on the stride, and can be uneven.",
            lambda x, k, s, z: np.pad(x, [(k // 2,) * 2] * 2 + [(0, 0)], constant_values=z),
        ),
    ],
)


def _windows(padded: Array, kernel: int, stride: int) -> Array:
    """[row, column, window row, window column, channel]"""
    return sliding_window_view(padded, (kernel, kernel), axis=(0, 1))[::stride, ::stride].transpose(
        0, 1, 3, 4, 2
    )


def _position(rng: Random) -> Case:
    return codes(rng, 7, 8, 2), rng.randrange(3), rng.randrange(3), rng.randint(2, 3), rng.randint(1, 2)


_RAMP = np.arange(25, dtype=np.int8).reshape(5, 5, 1)

window_at = Exercise(
    right=lambda padded, row, column, kernel, stride: _windows(padded, kernel, stride)[row, column],
    edges=[(_RAMP, 0, 0, 2, 1), (_RAMP, 0, 1, 2, 1), (_RAMP, 1, 1, 3, 2)],
    random=_position,
    hints=[
        "The window's top left corner is at row * stride, column * stride.",
        "Slice kernel rows and kernel columns from there, and keep all channels.",
    ],
    mistakes=[
        Mistake(
            "stride ignored",
            "Each step of the output moves the window by the stride.",
            lambda p, r, c, k, s: _windows(p, k, 1)[r, c],
        ),
        Mistake(
            "rows and columns swapped", "Axis 0 is the row.", lambda p, r, c, k, s: _windows(p, k, s)[c, r]
        ),
    ],
)


def _sums(padded: Array, w: Array, bias: Array, stride: int, zero_point: int) -> Array:
    windows = _windows(padded.astype(np.int64) - zero_point, w.shape[1], stride)
    return np.asarray(np.tensordot(windows, w, ([2, 3, 4], [1, 2, 3])) + bias)


def _layer(rng: Random) -> Case:
    x, filters, kernel = _image(rng), rng.randint(1, 4), rng.randint(2, 3)
    return (
        x,
        weights(rng, filters, kernel, kernel, x.shape[2]),
        biases(rng, filters),
        rng.randint(1, 2),
        _zero_point(rng),
    )


conv_sums = Exercise(
    right=_sums,
    edges=[
        (_SQUARE, int8([[[[1], [0]], [[0], [10]]]]), np.array([100], np.int32), 1, 0),
        (_RAMP, np.ones((2, 3, 3, 1), np.int8), np.array([0, 1], np.int32), 2, -128),
    ],
    random=_layer,
    may_use=SHAPES,
    hints=[
        "The padding is there already, so there are (size - kernel) // stride + 1 rows, and as many "
        "columns by the same rule.",
        "Widen, and subtract the zero point. (window * weights).sum(axis=(1, 2, 3)) then does all the"
        " filters at once.",
    ],
    mistakes=[
        Mistake(
            "zero point forgotten",
            "Subtract it before multiplying.",
            lambda p, w, b, s, z: _sums(p, w, b, s, 0),
        ),
        Mistake("bias forgotten", "Each filter has one.", lambda p, w, b, s, z: _sums(p, w, 0 * b, s, z)),
        Mistake(
            "subtracted in int8",
            "127 - (-128) wraps to -1. Widen first.",
            lambda p, w, b, s, z: _sums(p - z, w, b, s, 0),
        ),
        Mistake(
            "multiplied in int8",
            "int8 times int8 stays int8. Widen first.",
            lambda p, w, b, s, z: (_windows(p - z, w.shape[1], s)[:, :, None] * w).sum((3, 4, 5)) + b,
        ),
        Mistake(
            "kernel flipped",
            "A network's convolution does not flip its kernel.",
            lambda p, w, b, s, z: _sums(p, w[:, ::-1, ::-1], b, s, z),
        ),
        Mistake(
            "channels first",
            "The filter is the last axis of the result.",
            lambda *case: _sums(*case).transpose(2, 0, 1),
        ),
    ],
)


def _steps(sums: Array, x_scale: float, w_scales: Array, y_scale: float) -> Array:
    return rescale(sums, x_scale * w_scales / y_scale)


def _scales(rng: Random) -> Case:
    sums = codes(rng, 3, 3, 4, low=-30000, high=60000, dtype="int32")
    w_scales = np.array([rng.uniform(0.002, 0.01) for _ in range(4)])
    return sums, rng.uniform(0.004, 0.01), w_scales, rng.uniform(0.01, 0.04), _zero_point(rng)


finish_channels = Exercise(
    right=lambda sums, sx, sw, sy, z: np.clip(_steps(sums, sx, sw, sy) + z, -128, 127),
    edges=[
        (np.array([[sums]], np.int32), 0.5, np.array([0.5, 0.25]), 1.0, z)
        for sums, z in [([40, 40], 0), ([1, 3], -128), ([4000, -4000], 0)]
    ],
    random=_scales,
    may_use=r"^tflviz\.core\.rescale\.rescale$",
    hints=[
        "w_scales is an array, so x_scale * w_scales / y_scale has a ratio for each channel.",
        "rescale broadcasts them along the last axis. Then add the zero point and np.clip.",
    ],
    mistakes=[
        Mistake(
            "one scale for all channels",
            "Each channel has its own.",
            lambda sums, sx, sw, sy, z: np.clip(_steps(sums, sx, sw[0], sy) + z, -128, 127),
        ),
        Mistake(
            "rounded once",
            "Use rescale, which rounds twice as the board does.",
            lambda sums, sx, sw, sy, z: np.clip(round_half_away(sums * (sx * sw / sy)) + z, -128, 127),
        ),
        Mistake(
            "zero point forgotten",
            "Add the output's after rescaling.",
            lambda sums, sx, sw, sy, z: np.clip(_steps(sums, sx, sw, sy), -128, 127),
        ),
        Mistake(
            "not clamped",
            "The result must fit in int8.",
            lambda sums, sx, sw, sy, z: _steps(sums, sx, sw, sy) + z,
        ),
        Mistake(
            "wrapped, not clamped",
            "Clamp before the cast.",
            lambda sums, sx, sw, sy, z: wrap(_steps(sums, sx, sw, sy) + z, 8),
        ),
    ],
)
