"""Every control of the overflow lab, in real JupyterLab."""

START = "from tflviz.widgets import OverflowLab; OverflowLab"


def drawn(notebook):
    """The words inside the drawings, so that neither the caption nor the code can stand in for them."""
    return " ".join(notebook.output.locator(".tv svg:visible text").all_text_contents())


def test_the_wheel_and_the_chain(notebook):
    notebook.resize(800)
    notebook.run(f"{START}()")
    assert "wrap -96" in drawn(notebook) and "1 bit falls off" in drawn(notebook)
    notebook.drag(("b", (0, 188)), ("b", (0, 60)))
    assert notebook.control("B").locator("input").input_value() != "60"
    assert "no overflow" in drawn(notebook)
    notebook.set("A type", "uint8")
    assert "result type int32" in drawn(notebook)
    notebook.set("B", 3)
    notebook.set("B type", "uint8")
    notebook.set("A", 200)
    notebook.set("Operation", "×")
    assert "exact 600" in drawn(notebook) and "8 bits stay: 88" in drawn(notebook)
    assert "2 bits fall off" in drawn(notebook)
    notebook.set("Example", "lowest ÷ -1")
    assert "OVERFLOW 127" in drawn(notebook)
    notebook.click("a", (0, 200))
    before = int(notebook.control("A").locator("input").input_value())
    notebook.keys("ArrowRight")
    assert f"A = {before + 1}" in drawn(notebook)

    notebook.tab("Chain")
    notebook.set("Example", "out and back again")
    assert "clear clear overflow overflow overflow" in drawn(notebook)
    notebook.set("Type", "int16")
    assert "clear clear clear clear clear" in drawn(notebook)
    notebook.set("Start", 30000)
    notebook.set("Steps", "*2 /2")
    assert "30,000 -5,536 -2,768" in drawn(notebook)
    notebook.set("Steps", "*")
    assert "Type 1 to 8 steps" in notebook.text()


def test_sizes_and_accumulators(notebook):
    notebook.run(f"{START}(topic='Sizes')")
    notebook.set("Batch", 7133)
    assert "32-bit 4,294,864,896" in drawn(notebook)
    notebook.set("Shape", "65536, 65537")
    notebook.set("Type", "int8")
    assert "the buffer gets 65,536 bytes" in drawn(notebook)
    notebook.set("Tensor", "0 image [1, 28, 28, 1]")
    assert "bytes, exactly 784" in drawn(notebook)

    notebook.tab("Accumulator")

    def maps():
        return [image.get_attribute("href") for image in notebook.output.locator("svg image").all()]

    assert maps()[0] != maps()[1]
    notebook.set("Bits", 20)
    assert maps()[0] == maps()[1] and "wrap in 20 bits 0 of 1,568" in drawn(notebook)
    notebook.set("Channel", 2)
    assert "Channel 2: 20 bits would change 0 of 196" in drawn(notebook)
    notebook.click("bar", (0, 6))
    assert "Channel 6:" in drawn(notebook)
    notebook.set("Operator", "5 FULLY_CONNECTED")
    assert "This layer: 20 bits would change 0 of 10 outputs" in drawn(notebook)
