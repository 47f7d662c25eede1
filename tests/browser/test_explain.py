"""The Explain and Difference tabs in real JupyterLab."""

import tflviz

START = "import tflviz; tflviz.show(tflviz.sample('digits_int8'), tflviz.samples.data('digits')[0][0])"


def digit_trace():
    return tflviz.run(tflviz.sample("digits_int8"), tflviz.samples.data("digits")[0][0])


def test_click_an_output_element_and_step_back(notebook):
    trace = digit_trace()
    notebook.run(START)
    notebook.click("operator:2")
    notebook.set("Channel", 0)
    notebook.click("map", (3, 2))
    assert f"(CONV_2D) on Micro: element [0, 3, 2, 0] is {trace['conv2'][0, 3, 2, 0]}," in notebook.caption()
    assert str(trace.explain(2, (0, 3, 2, 0)).multiplier) in notebook.text()
    notebook.click("part", (0, 5))
    assert "Input channel 5 of 8" in notebook.text()
    notebook.click("term:0:37")  # the middle of the window
    assert (
        f"(MAX_POOL_2D) on Micro: element [0, 3, 2, 5] is {trace['pool1'][0, 3, 2, 5]}," in notebook.caption()
    )
    assert "selected" in notebook.element("operator:1").get_attribute("class")
    notebook.press("Back")
    assert "element [0, 3, 2, 0]" in notebook.caption()
    notebook.set("Channel", 7)
    assert "element [0, 3, 2, 7]" in notebook.caption()


def test_paste_a_dump_and_open_the_element_that_differs(notebook, tmp_path):
    trace = digit_trace()
    wrong = tflviz.analysis.usual_mistakes(trace, 2)["padded with 0"].values
    notebook.run(START)
    notebook.tab("Difference")
    notebook.set("Dump", "conv2: " + ", ".join(str(value % 256) for value in wrong.flat))
    assert "operator 2 (CONV_2D)" in notebook.caption()
    assert "padded with 0" in notebook.text()
    index = list(trace.first_difference({"conv2": wrong}).index)
    notebook.click("element:0")
    assert f"Operator 2 (CONV_2D) on Micro: element {index}" in notebook.caption()
    notebook.tab("Difference")
    trace.outputs[0].tofile(tmp_path / "output.bin")
    notebook.upload("Open dump", tmp_path / "output.bin")
    assert notebook.caption().startswith("No difference")
