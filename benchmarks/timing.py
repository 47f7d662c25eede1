"""What the benchmarks share. Import this first: it limits BLAS to one thread."""

import os
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # for tests.oracles


def best(functions, seconds=0.5):
    """The shortest time of each function in ms. They take turns, so that a busy machine slows all alike."""
    times = [float("inf")] * len(functions)
    end, rounds = time.perf_counter() + seconds, 0
    while rounds < 3 or time.perf_counter() < end:
        for position, function in enumerate(functions):
            for _ in range(2):  # the second call finds its data in cache
                start = time.perf_counter()
                function()
                times[position] = min(times[position], 1000 * (time.perf_counter() - start))
        rounds += 1
    return times


def print_row(*cells):
    """One row of a Markdown table."""
    shown = [
        f"{cell:.3g}"
        if isinstance(cell, float) and cell < 1000
        else f"{cell:,.0f}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    ]
    print("|", " | ".join(shown), "|", flush=True)


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))
