"""How long `compare` and `diagnose` take, beside plain `predict`. Run: python benchmarks/compare.py"""

from time import process_time

import tflviz
from tflviz.widgets import ComparePanel, DiagnosePanel


def report(title, work):
    times = []
    for _ in range(5):
        start = process_time()
        work()
        times.append(process_time() - start)
    print(f"{title:<44}{1000 * min(times):8.1f} ms")


def main():
    images, labels = tflviz.samples.data("digits")
    pixels = tflviz.samples.pixels()
    before, after = tflviz.sample("mobile_float"), tflviz.sample("mobile_int8")
    report("predict, both models, 500 samples", lambda: [tflviz.predict(m, images) for m in (before, after)])
    report("compare, 500 samples", lambda: tflviz.compare(before, after, images, labels=labels))
    report("compare, 1 sample", lambda: tflviz.compare(before, after, images[0]))
    report("diagnose, 500 samples", lambda: tflviz.diagnose(after, pixels, labels))
    report("diagnose, 1 sample", lambda: tflviz.diagnose(after, pixels[0]))
    report("repaint Compare", ComparePanel(tflviz.compare(before, after, images)).redraw)
    report("repaint Diagnose", DiagnosePanel(tflviz.diagnose(after, pixels)).redraw)


if __name__ == "__main__":
    main()
