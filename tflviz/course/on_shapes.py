"""Lesson 2: shapes, strides and padding."""

from random import Random

from tflviz.core import RuntimeShape, Window

from .cases import any_shape
from .exercise import Case, Exercise, Mistake

strides = Exercise(
    right=lambda shape: RuntimeShape(shape).strides,
    edges=[((2, 3),), ((2, 3, 4),), ((1, 14, 14, 8),), ((7,),), ((),)],
    random=lambda rng: (any_shape(rng),),
    hints=[
        "The last axis always has stride 1.",
        "An axis's stride is the product of all the sizes after it.",
    ],
    mistakes=[
        Mistake(
            "first axis fastest",
            "It is the last axis whose neighbours lie side by side.",
            lambda shape: RuntimeShape(shape[::-1]).strides[::-1],
        ),
        Mistake(
            "own size included",
            "Multiply only the sizes after the axis.",
            lambda shape: RuntimeShape((1, *shape)).strides[:-1],
        ),
        Mistake(
            "listed backwards",
            "Give the stride of axis 0 first.",
            lambda shape: RuntimeShape(shape).strides[::-1],
        ),
        Mistake(
            "next size only",
            "One step skips everything inside it: multiply all the later sizes.",
            lambda shape: (*shape, 1)[1:],
        ),
    ],
)


index_at = Exercise(
    right=lambda shape, offset: RuntimeShape(shape).index_at(offset),
    edges=[((2, 3), 4), ((2, 3, 4), 17), ((2, 3, 4), 0), ((1, 14, 14, 8), 1567), ((7,), 6)],
    random=lambda rng: (shape := any_shape(rng), rng.randrange(RuntimeShape(shape).flat_size)),
    hints=[
        "It is like turning 3,725 seconds into hours, minutes and seconds.",
        "For each stride in turn, divmod gives this axis's index and what is left for the others.",
    ],
    mistakes=[
        Mistake(
            "first axis fastest",
            "The last index changes fastest.",
            lambda shape, offset: RuntimeShape(shape[::-1]).index_at(offset)[::-1],
        ),
        Mistake(
            "listed backwards",
            "Give the index of axis 0 first.",
            lambda shape, offset: RuntimeShape(shape).index_at(offset)[::-1],
        ),
        Mistake(
            "remainder not taken",
            "Each axis gets only what the earlier ones left over.",
            lambda shape, offset: [offset // stride for stride in RuntimeShape(shape).strides],
        ),
    ],
)


def _window(rng: Random) -> Case:
    return rng.randint(7, 99), rng.randint(1, 7), rng.randint(1, 4)


def _output(size: int, kernel: int, stride: int, padding: str) -> int:
    return Window(size, kernel, stride, padding=padding).output


output_size = Exercise(
    right=_output,
    edges=[
        (8, 3, 1, "VALID"),
        (8, 3, 1, "SAME"),
        (28, 3, 2, "SAME"),
        (7, 2, 2, "VALID"),
        (49, 10, 2, "SAME"),
        (3, 3, 2, "VALID"),
    ],
    random=lambda rng: (*_window(rng), rng.choice(["SAME", "VALID"])),
    hints=[
        "SAME does not depend on the kernel: one output for each stride that starts inside the input.",
        "VALID: after the first window, size - kernel cells are left to step through.",
    ],
    mistakes=[
        Mistake(
            "SAME keeps the size",
            "Only with stride 1.",
            lambda n, k, s, padding: n if padding == "SAME" else _output(n, k, s, padding),
        ),
        Mistake(
            "SAME rounded down",
            "A last, partial stride still gives an output.",
            lambda n, k, s, padding: n // s if padding == "SAME" else _output(n, k, s, padding),
        ),
        Mistake(
            "first window not counted",
            "Steps and positions differ by one, like fence panels and posts.",
            lambda n, k, s, padding: _output(n, k, s, padding) - (padding == "VALID"),
        ),
        Mistake(
            "VALID rounded up",
            "A window that sticks out is dropped.",
            lambda n, k, s, padding: _output(n + (s - 1) * (padding == "VALID"), k, s, padding),
        ),
    ],
)


def _pads(size: int, kernel: int, stride: int) -> tuple[int, int]:
    return Window(size, kernel, stride, padding="SAME").pads


same_padding = Exercise(
    right=_pads,
    edges=[(7, 3, 1), (28, 3, 2), (49, 10, 2), (9, 3, 2), (8, 1, 2), (10, 4, 2)],
    random=_window,
    hints=[
        "Where does the last window end? It starts at (outputs - 1) * stride.",
        "The total is how far that end sticks out, or 0. Half of it, rounded down, goes before.",
    ],
    mistakes=[
        Mistake(
            "odd cell first",
            "The odd cell of padding goes after the input.",
            lambda n, k, s: _pads(n, k, s)[::-1],
        ),
        Mistake(
            "always symmetric",
            "That is PyTorch's habit. Here the total can be odd.",
            lambda n, k, s: (k // 2, k // 2),
        ),
        Mistake(
            "stride ignored",
            "kernel - 1 is the total only if the last window starts on the last cell.",
            lambda n, k, s: _pads(n, k, 1),
        ),
        Mistake(
            "odd cell lost",
            "Both sides together must make the total.",
            lambda n, k, s: (_pads(n, k, s)[0],) * 2,
        ),
        Mistake(
            "negative padding",
            "If the last window ends early, the total is 0.",
            lambda n, k, s: ((total := (n - 1) // s * s + k - n) // 2, total - total // 2),
        ),
    ],
)
