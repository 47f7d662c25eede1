import pytest
from jupyterlab.labapp import LabApp

from tflviz.cli import main
from tflviz.cli.lab import TOUR, WIDGET_VIEW, keep_pictures


def test_the_notebooks_are_copied_and_other_options_reach_jupyter(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(LabApp, "launch_instance", started.extend)
    monkeypatch.chdir(tmp_path)
    assert main(["lab", "--port", "8890", "--no-browser", "--LabApp.default_url=/lab"]) == 0
    assert (tmp_path / "tflviz-notebooks" / TOUR).is_file()
    assert started[-3:] == ["--port=8890", "--no-browser", "--LabApp.default_url=/lab"]
    assert sum("default_url" in option for option in started) == 1


@pytest.mark.parametrize("state_is_saved", [False, True])
def test_saving_drops_the_widget_references_that_would_show_an_error(state_is_saved):
    pictured, plain = {WIDGET_VIEW: {}, "text/html": "<img>"}, {WIDGET_VIEW: {}, "text/plain": "IntSlider"}
    cells = [{"outputs": [{"data": pictured}, {"data": plain}, {"text": "printed"}]}, {"source": "prose"}]
    metadata = {"widgets": {}} if state_is_saved else {}
    keep_pictures({"type": "notebook", "content": {"cells": cells, "metadata": metadata}}, path="a.ipynb")
    assert pictured == {"text/html": "<img>"}
    assert (WIDGET_VIEW in plain) == state_is_saved


@pytest.mark.parametrize(
    ("user", "options", "allowed"),
    [(0, [], True), (1000, [], False), (0, ["--ip", "192.0.2.1"], False), (0, ["--ServerApp.ip=*"], False)],
)
def test_root_gets_a_lab_on_this_machine_only(user, options, allowed, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(LabApp, "launch_instance", started.extend)
    monkeypatch.setattr("os.geteuid", lambda: user, raising=False)
    assert main(["lab", str(tmp_path), *options]) == 0
    assert ("--ServerApp.allow_root=True" in started) == ("--ServerApp.ip=127.0.0.1" in started) == allowed
    assert not any("token" in option for option in started)
