"""The report as a file in Chromium, and the Check tab in JupyterLab."""

import numpy as np
import pytest

import tflviz

HOSTILE = '</title></style></svg><img src=x.png onerror="document.title=1"><script src=y.js></script>\x1b'


def named_badly(runs):
    b = tflviz.Builder(HOSTILE)
    x = b.input([1, 4], "int8", tflviz.Quantization(0.1), name=HOSTILE, shape_signature=[-1, 4])
    y = b.op("RELU" if runs else HOSTILE, [x], [1, 4], name=HOSTILE.encode() + b"\xff")
    other = b.subgraph(HOSTILE)
    other.output(other.input([1], name=HOSTILE))
    b.signature(HOSTILE, {HOSTILE: 0}, {HOSTILE: 0}, subgraph=1)
    b.metadata(HOSTILE, b"1")
    return b.build(y)


@pytest.mark.parametrize("runs", [True, False])
def test_a_report_asks_for_nothing_and_keeps_names_as_text(browser, tmp_path, runs):
    path, requests, messages = tmp_path / "r.html", [], []
    tflviz.report(named_badly(runs), path, np.zeros(4, np.int8))
    with browser.new_context(offline=True, bypass_csp=True) as context:  # the escaping must hold by itself
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()] and not messages
        assert page.locator("script, img, [onerror]").count() == 0
        assert page.title().startswith("</title></style>") and page.inner_text("h1").startswith("</title>")
        assert page.locator("h2").count() == page.locator("nav a").count() == 6


def test_a_report_follows_light_and_dark_and_fits_a_phone(browser, tmp_path):
    path, images = tmp_path / "r.html", tflviz.samples.data("digits")[0]
    tflviz.report(tflviz.sample("digits_hybrid"), path, images[0], float_model=tflviz.sample("digits_float"))
    brightness = "([part, name]) => +getComputedStyle(document.querySelector(part))[name].match(/\\d+/)[0]"
    for scheme in "light", "dark":
        with browser.new_context(color_scheme=scheme, viewport={"width": 400, "height": 800}) as context:
            page = context.new_page()
            page.goto(path.as_uri())
            paper = page.evaluate(brightness, ["body", "backgroundColor"])
            assert (paper < 128) == (scheme == "dark")
            for part in "h1", ".tv .ink", "svg text:not(.muted)":
                assert abs(page.evaluate(brightness, [part, "color"]) - paper) > 150
            assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_check_tab(notebook):
    notebook.run(
        'import tflviz\nexplorer = tflviz.show(tflviz.sample("digits_hybrid"), tab="Check")\nexplorer'
    )
    assert "does not run correctly on Micro" in notebook.text()
    notebook.click("finding:0")
    assert notebook.evaluate("explorer.selection.operator in tflviz.check(explorer.model)[0].operators")
    notebook.set("Show", "Resize")
    notebook.set("New shape", "1, 28, 28, 3")
    assert "fails on LiteRT at operator 0" in notebook.text()
