"""`tflviz info`, `run` and `convert`, and how any command fails."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tflviz
from tests.oracles import real_run
from tflviz import samples
from tflviz.cli import COMMANDS, main

DIGITS = tflviz.sample("digits_int8")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DIGITS.save("m.tflite")
    Image.fromarray(samples.pixels()[0, :, :, 0]).save("digit.png")


def expected(runtime="micro", sample=0):
    return real_run(runtime, DIGITS, (samples.pixels()[sample][None] ^ 128).view(np.int8))


def test_info(capsys):
    assert main(["info", "m.tflite"]) == 0
    assert "CONV_2D" in capsys.readouterr().out
    assert main(["info", "digits_int8", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["tensors"][facts["inputs"][0]]["quantization"]["zero_points"] == [-128]
    assert facts["operators"][0]["options"]["padding"] == "SAME"


@pytest.mark.parametrize("runtime", ["micro", "litert"])
def test_run_prints_and_saves_the_runtimes_integers(capsys, runtime):
    assert main(["run", "m.tflite", "digit.png", "--runtime", runtime, "--json", "-o", "all.npz"]) == 0
    result, real = json.loads(capsys.readouterr().out), expected(runtime)
    assert (result["runtime"], result["outputs"][0]["values"]) == (runtime, real[DIGITS.outputs[0]].tolist())
    with np.load("all.npz") as saved:
        np.testing.assert_equal({int(key): values for key, values in saved.items()}, real)


def test_run_takes_a_batch(capsys):
    np.save("many.npy", samples.data("digits")[0][:3])
    assert main(["run", "m.tflite", "many.npy", "--batch"]) == 0
    last = capsys.readouterr().out.splitlines()[-1]
    assert [int(word) for word in last.split()] == expected(sample=2)[DIGITS.outputs[0]].ravel().tolist()


def test_convert_goes_both_ways():
    assert main(["convert", "m.tflite", "m.h"]) == main(["convert", "m.h", "-o", "back.tflite"]) == 0
    assert tflviz.load("back.tflite").data == DIGITS.data


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["info", "absent.tflite"], "absent.tflite"),
        (["info", "digit.png"], "an image"),
        (["run", "m.tflite"], "1 input"),
        (["run", "m.tflite", "digit.png", "-o", "digit.png"], "is an input"),
        (["convert", "m.tflite", "./m.tflite"], "is an input"),
        (["convert", "m.tflite", "absent/m.h"], "cannot write"),
        (["info", "m.tflite", "--limit", "operators=2"], "--limit operators=N"),
    ],
)
def test_an_error_is_one_message(capsys, monkeypatch, arguments, message):
    monkeypatch.setattr(tflviz.limits, "operators", tflviz.limits.operators)  # to restore it afterwards
    assert main(arguments) == 1
    printed = capsys.readouterr()
    assert not printed.out and message in printed.err and printed.err.count("\n") == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: tflviz {command}" in capsys.readouterr().out


def test_ctrl_c_leaves_no_traceback(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tflviz.cli.common.load", interrupt)
    assert (main(["info", "m.tflite"]), capsys.readouterr().err) == (130, "")


def test_a_closed_pipe_leaves_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "tflviz", "info", "m.tflite"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_names_stay_text_in_an_ascii_terminal():
    b = tflviz.Builder()
    b.build(b.input([1], name="数字\x1b[2J".encode() + b"\xff")).save("odd.tflite")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for command in (["info", "odd.tflite"], ["run", "odd.tflite", "1.5"], ["info", "odd.tflite", "--json"]):
        done = subprocess.run(
            [sys.executable, "-m", "tflviz", *command], capture_output=True, env=ascii_only, check=True
        )
        assert rb"\u6570" in done.stdout and b"\x1b" not in done.stdout
