"""How long planning and drawing a plan take. Usage: python benchmarks/planning.py [MODEL ...]

Each figure is CPU time on a freshly loaded model, so it includes preparing the operators.
"""

import sys
from pathlib import Path
from time import process_time

import numpy as np

import tflviz
from tflviz.memory import PLANNERS
from tflviz.views.arena import plan_view


def network(operators: int, reach: int) -> bytes:
    """Dense layers of several widths, with ADDs that reach back over up to `reach` results."""
    rng, b = np.random.default_rng(0), tflviz.Builder()
    widths = {b.input([1, 8]): 8}
    weights = {
        (i, o): b.constant(np.zeros((o, i), np.float32)) for i in range(8, 80, 8) for o in range(8, 80, 8)
    }
    for _ in range(operators):
        *earlier, x = list(widths)[-reach:]
        alike = [y for y in earlier if widths[y] == widths[x]]
        if alike and rng.random() < 0.5:
            widths[b.op("ADD", [x, int(rng.choice(alike))], [1, widths[x]])] = widths[x]
        else:
            width = 8 * int(rng.integers(1, 10))
            widths[b.op("FULLY_CONNECTED", [x, weights[widths[x], width], None], [1, width])] = width
    return b.to_bytes(max(widths))


def measure(name: str, data: bytes) -> None:
    for planner in PLANNERS:
        times = []
        for _ in range(3 if planner in ("micro", "litert") else 1):
            model, began = tflviz.load(data), process_time()
            plan = tflviz.plan(model, planner)
            times.append(process_time() - began)
        began = process_time()
        markup = plan_view(plan).markup
        drawing = process_time() - began
        bound = "" if plan.bound is None else "proved" if plan.proved else f"bound {plan.bound:,}"
        print(
            f"{name:28} {planner:8} {min(times) * 1000:7.1f} ms {plan.size:>11,} bytes {bound:16}"
            f"drawn in {drawing * 1000:4.0f} ms, {len(markup) // 1000} kB"
        )


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        measure(path.stem, path.read_bytes())
    for operators, reach in [(200, 8), (2000, 8), (200, 200), (2000, 2000)]:
        measure(f"{operators} operators, reach {reach}", network(operators, reach))
