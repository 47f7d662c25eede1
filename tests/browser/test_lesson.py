"""A student opens a lesson, runs it untouched, guesses, makes a mistake, and mends it."""

from tests.browser.harness import Notebook, Server
from tflviz.course import hand_out


def fill_in(notebook, cell_with, old, new):
    """Edit the first cell that holds some text, run it with Shift+Enter, and return what it prints."""
    cell = notebook.page.locator(".jp-CodeCell", has_text=cell_with).first
    editor = cell.locator(".cm-content")
    source = "\n".join(line.rstrip("\n") for line in editor.locator(".cm-line").all_inner_texts())
    editor.click()
    notebook.keys("ControlOrMeta+a")
    notebook.page.keyboard.insert_text(source.replace(old, new))
    notebook.keys("Shift+Enter")
    return cell.locator(".jp-OutputArea").inner_text()


def test_a_first_lesson(browser, tmp_path):
    hand_out(tmp_path / "notebooks")
    server = Server(tmp_path)
    try:
        lesson = Notebook(browser, server, "01_bytes.ipynb")
        lesson.command("notebook:run-all-cells")
        assert "0 of 4 exercises passed" in lesson.text()
        assert lesson.page.locator(".tv-canvas").count() == 2
        assert "-56" not in lesson.text() and lesson.page.locator("details p").first.is_hidden()

        assert "You said 72. It is -56." in fill_in(lesson, "np.uint8(200)", "...", "72")
        lesson.page.locator("summary").first.click()
        assert lesson.page.locator("details p").first.is_visible()

        assert "The mistake: subtracted 255" in fill_in(
            lesson, "def as_int8", "...", "return byte - 255 * (byte > 127)"
        )
        assert "✓ as_int8" in fill_in(lesson, "def as_int8", "- 255", "- 256")
        lesson.close()
    finally:
        server.stop()
