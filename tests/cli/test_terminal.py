"""Colour, the progress bar, and text that a terminal or a pipe cannot take."""

import contextlib
import os
import re
import subprocess

import onnx
import pytest
from command_line import (
    finished,
    python,
    write,
)
from helpers import ops, parse

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("m.onnx")


def in_terminal(*arguments, **env):
    """The exit code, and all that was sent to a terminal."""
    ours, theirs = os.openpty()
    env = {"TERM": "xterm-256color", "NO_COLOR": ""} | env
    process = python(*arguments, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while part := os.read(ours, 4096):
            shown += part
    os.close(ours)
    return process.wait(), shown.decode()


@posix_only
def test_names_from_a_model_stay_text():
    model = parse("(float[2] x) => (float[2] y) { y = Abs(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "\x1b]0;a\x07[red]b[/]\r\u202e"
    write("m.onnx", model)
    for flags in ([], ["--input-shape", "wrong:2"]):
        _, shown = in_terminal("-m", "onnxfold", "m.onnx", *flags)
        assert r"\x1b]0;a\x07[red]b[/]\r\u202e" in shown
        assert not {"\x07", "\u202e"} & set(shown)


def test_a_narrow_encoding_escapes_what_it_lacks():
    write("\u6a21.onnx")
    ran = finished(python("-m", "onnxfold", "\u6a21.onnx", env={"PYTHONIOENCODING": "cp1252"}))
    assert (ran.code, ran.err) == (0, "")
    assert r"\u6a21.folded.onnx" in ran.out


@posix_only
@pytest.mark.parametrize(
    ("env", "colored"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_color(env, colored):
    code, shown = in_terminal("-m", "onnxfold", "--cuda", **env)
    assert (code, "\x1b[" in shown) == (2, colored)


SLOW_WORK = """
import sys, time
from onnxfold._cli import terminal
terminal._DELAY = 0
seen, write = [], sys.stderr.write
sys.stderr.write = lambda text: seen.append(text) or write(text)
with terminal.progress_bar() as progress:
    progress("[red]Folding")
    for _ in range(600 if sys.stderr.isatty() else 5):
        if "Folding" not in "".join(seen):
            time.sleep(0.05)
"""


@posix_only
def test_the_progress_bar_is_for_terminals_only():
    code, shown = in_terminal("-c", SLOW_WORK, NO_COLOR="1")
    assert code == 0
    assert "[red]Folding" in shown
    assert shown.rfind("\x1b[?25h") > shown.rfind("\x1b[?25l"), "the cursor stays hidden"
    assert not re.search(r"\x1b\[[\d;]*3\d[\d;]*m", shown)
    assert finished(python("-c", SLOW_WORK, env={"FORCE_COLOR": "1"})) == (0, "", "")


def test_a_reader_that_leaves_does_not_change_the_outcome():
    write("n.onnx")
    reading, writing = os.pipe()
    os.close(reading)
    line = ("-m", "onnxfold", "hook", "-j1", "m.onnx", "n.onnx")
    ran = finished(python(*line, stdout=writing, stderr=subprocess.PIPE))
    os.close(writing)
    assert (ran.code, ran.err) == (1, "")
    assert ops(onnx.load("n.onnx")) == ["MatMul"]
