"""Lesson 11: alignment and the arena."""

from collections.abc import Sequence
from random import Random

import numpy as np

from tflviz import core
from tflviz.memory.placing import first_fit, place

from .exercise import Case, Exercise, Mistake

Lives = Sequence[tuple[int, int]]

align_up = Exercise(
    right=core.align_up,
    edges=[(10, 16), (16, 16), (17, 16), (0, 16), (5, 4), (7, 1), (784, 64)],
    random=lambda rng: (rng.randrange(5000), 2 ** rng.randint(1, 6)),
    hints=[
        "Count the whole blocks that are needed, and multiply back.",
        "To divide and round up, add alignment - 1 and use //.",
    ],
    mistakes=[
        Mistake("rounded down", "That would cut off the tensor's end.", lambda n, a: n // a * a),
        Mistake("a block too many", "A multiple is aligned already.", lambda n, a: n // a * a + a),
        Mistake("padding returned", "Return the size with its padding.", lambda n, a: -n % a),
    ],
)


def _lives(reads: list[list[int]], choose: int = -1) -> list[tuple[int, int]]:
    """Tensor 0 is the input, and operator k writes tensor k + 1."""
    readers = [[k for k, read in enumerate(reads) if t in read] for t in range(len(reads) + 1)]
    return [(max(t - 1, 0), ks[choose] if ks else t - 1) for t, ks in enumerate(readers)]


def _graph(rng: Random) -> list[list[int]]:
    return [[k, rng.randrange(k)] if k and rng.random() < 0.4 else [k] for k in range(rng.randint(3, 7))]


lifetimes = Exercise(
    right=_lives,
    edges=[([[0]],), ([[0], [1]],), ([[0], [1], [2], [1, 3]],), ([[0], [1], [0, 2]],)],
    random=lambda rng: (_graph(rng),),
    hints=[
        "Tensor t is written by operator t - 1. The input is there for operator 0.",
        "Start each last at its first. Then go through the operators in order, and move the last of "
        "whatever they read.",
    ],
    mistakes=[
        Mistake(
            "freed at the first read",
            "A tensor that is read twice must last until the second time.",
            lambda reads: _lives(reads, 0),
        ),
        Mistake(
            "input starts at -1",
            "Count the input from operator 0.",
            lambda reads: [(-1, _lives(reads)[0][1]), *_lives(reads)[1:]],
        ),
        Mistake(
            "output left out",
            "There is one tensor more than there are operators.",
            lambda reads: _lives(reads)[:-1],
        ),
    ],
)


def _peak(sizes: Sequence[int], lives: Lives, beyond: int = 1) -> int:
    moments = range(max(last for _, last in lives) + 1)
    return max(
        sum(size for size, (first, last) in zip(sizes, lives, strict=True) if first <= k < last + beyond)
        for k in moments
    )


def _tensors(rng: Random) -> Case:
    lives = _lives(_graph(rng))
    return [rng.choice([10, 100, 392, 784, rng.randint(1, 999)]) for _ in lives], lives


_CHAIN = [(0, 0), (0, 1), (1, 2), (2, 2)]

peak_bytes = Exercise(
    right=_peak,
    edges=[
        ([10, 20], [(0, 0), (0, 0)]),
        ([1, 16, 16, 1], _CHAIN),
        ([8, 50, 20, 20, 5], [(0, 0), (0, 3), (1, 2), (2, 3), (3, 3)]),
    ],
    random=_tensors,
    hints=[
        "For each operator, add up the tensors that are alive then.",
        "Alive means first <= operator <= last, with both ends included.",
    ],
    mistakes=[
        Mistake(
            "everything added up", "Tensors that never meet can share bytes.", lambda sizes, lives: sum(sizes)
        ),
        Mistake(
            "largest tensor only",
            "An operator needs its input and its output at once.",
            lambda sizes, lives: max(sizes),
        ),
        Mistake(
            "freed too early",
            "A tensor is still in use during its last operator.",
            lambda sizes, lives: _peak(sizes, lives, 0),
        ),
    ],
)


def _plan(
    sizes: Sequence[int],
    lives: Lives,
    alignment: int = 16,
    order: Sequence[int] | None = None,
    early: float = 0,
    ties: int = 1,
) -> core.Array:
    padded = np.array([core.align_up(size, alignment) for size in sizes], np.int64)
    first, last = np.array(lives).T
    order = order or sorted(range(len(sizes)), key=lambda t: (-padded[t], -ties * t))
    return place(padded, first, last - early, order, first_fit)


def _stacked(sizes: Sequence[int], lives: Lives) -> list[int]:
    """Each tensor goes above all those that it meets, even if there is room below them."""
    padded = [core.align_up(size, 16) for size in sizes]
    offsets: dict[int, int] = {}
    for t in sorted(range(len(sizes)), key=lambda t: (-padded[t], -t)):
        met = [u for u in offsets if lives[u][0] <= lives[t][1] and lives[t][0] <= lives[u][1]]
        offsets[t] = max((offsets[u] + padded[u] for u in met), default=0)
    return [offsets[t] for t in range(len(sizes))]


greedy_plan = Exercise(
    right=_plan,
    edges=[
        ([16, 32], [(0, 0), (0, 0)]),
        ([16, 32], [(0, 0), (1, 1)]),
        ([10, 20], [(0, 0), (0, 0)]),
        ([1, 16, 16, 1], _CHAIN),
        ([784, 1568, 1568, 3136, 784], [(0, 0), (0, 1), (1, 2), (2, 3), (3, 3)]),
    ],
    random=_tensors,
    hints=[
        "Align the sizes first. sorted(range(n), key=lambda t: (sizes[t], t), reverse=True) is then "
        "the order.",
        "A tensor's rivals are those already placed whose lifetimes meet its own: first <= their "
        "last, and their first <= last.",
        "Start at offset 0 and go through the rivals from the lowest up. If you end before one "
        "starts, stop. If not, move to its end, unless you are past that already.",
    ],
    mistakes=[
        Mistake(
            "not aligned",
            "Round every size up to 16 before anything else.",
            lambda sizes, lives: _plan(sizes, lives, 1),
        ),
        Mistake(
            "placed in running order",
            "The largest goes first.",
            lambda sizes, lives: _plan(sizes, lives, order=range(len(sizes))),
        ),
        Mistake(
            "ties the other way",
            "Of equal aligned sizes, the later tensor goes first.",
            lambda sizes, lives: _plan(sizes, lives, ties=-1),
        ),
        Mistake(
            "freed too early",
            "Lifetimes that only touch, such as (0, 1) and (1, 2), do meet.",
            lambda sizes, lives: _plan(sizes, lives, early=0.5),
        ),
        Mistake(
            "gaps not used", "There may be room below the tensors that it meets, or between them.", _stacked
        ),
        Mistake(
            "nothing shared",
            "Only tensors that are alive together need to avoid each other.",
            lambda sizes, lives: _plan(sizes, [(0, 0)] * len(sizes)),
        ),
    ],
)
