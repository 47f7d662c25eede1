"""What the benchmarks share. Import this first: it limits BLAS to one thread."""

import os
import sys
import tempfile
import time
import tracemalloc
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
    print("|", " | ".join(map(shown, cells)), "|", flush=True)


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))


def installed_environment():
    """For a child process: cached bytecode, as an installed package has, even where writing it is off."""
    cache = str(Path(tempfile.gettempdir(), "tflviz-benchmark-bytecode"))
    return os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}


def measure(function, setup=lambda: None, repeats=3):
    """The shortest time of `function(setup())`, and in one more call the most memory that it allocates."""
    times = []
    for _ in range(repeats):
        argument, start = setup(), time.perf_counter()
        function(argument)
        times.append(1000 * (time.perf_counter() - start))
    argument = setup()
    tracemalloc.start()
    function(argument)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{shown(min(times))} ({shown(peak / 1e6)})"


def shown(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
