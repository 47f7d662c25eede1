"""How long `check` and `report` take: from a cold start, and as models grow. Times are in ms."""

from timing import ROOT, print_header, print_row  # isort: skip

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import tflviz
from tflviz.views.report import report_html

CORPUS = ROOT.parent / "shared" / "corpus"


def chain(layers, width):
    """The file of a chain of int8 dense layers, each with weights of its own."""
    b, rng, grid = tflviz.Builder(), np.random.default_rng(0), tflviz.Quantization
    x = b.input([1, width], "int8", grid(0.1))
    for _ in range(layers):
        weights = b.constant(rng.integers(-127, 128, (width, width), np.int8), grid(0.001))
        x = b.op("FULLY_CONNECTED", [x, weights], [1, width])
    return b.to_bytes(x)


def on_a_fresh_model(function, data):
    model, start = tflviz.load(data), time.process_time()
    result = function(model)
    return 1000 * (time.process_time() - start), result


def cold(folder, *arguments):
    """The best of several starts of the command. The first leaves the bytecode that an install would have."""
    environment, times = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}, []
    for _ in range(8):
        start = time.perf_counter()
        command = [sys.executable, "-m", "tflviz", *map(str, arguments)]
        subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def main():
    print_header("As models grow", "model", "check", "report", "page in kB")
    for layers, width in (200, 16), (2000, 16), (20, 1000), (200, 1000):
        data = chain(layers, width)
        checking = min(on_a_fresh_model(tflviz.check, data)[0] for _ in range(2))
        reporting, page = min(on_a_fresh_model(report_html, data) for _ in range(2))
        print_row(f"{layers:,} operators, {len(data) / 1e6:.1f} MB", checking, reporting, len(page) // 1000)
    if CORPUS.is_dir():
        model, floats = (CORPUS / "models" / f"mlperf_vww_{kind}.tflite" for kind in ("int8", "float"))
        picture = "--input", CORPUS / "inputs" / "no_person.bmp"
        print_header("Visual wake words, from a cold start", "command", "ms")
        with tempfile.TemporaryDirectory() as folder:
            print_row("check", cold(folder, "check", model))
            print_row("report", cold(folder, "report", model))
            print_row("report --input", cold(folder, "report", model, *picture))
            print_row("report --input --float", cold(folder, "report", model, *picture, "--float", floats))


if __name__ == "__main__":
    main()
