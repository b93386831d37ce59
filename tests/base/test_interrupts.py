"""A signal ends the command with one line, and leaves the files as they were."""

from pathlib import Path

import pytest
from command_line import (
    assert_refused,
    contents,
    finished,
    python,
    write,
)

MAIN = "from onnxfold._cli import main; main()"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("m.onnx")


AT_EVENT = """
import signal, sys
left = [1]
def listen(event, details):
    if event == {event!r} and {part!r} in str(details[0]) and left:
        left.pop()
        {action}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(listen)
"""


CTRL_C = "signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize(
    ("event", "part", "action"),
    [
        ("import", "typer", CTRL_C),
        ("import", "_multiarray_umath", CTRL_C),
        ("import", "onnxruntime_pybind11_state", CTRL_C),
        ("os.rename", ".tmp", CTRL_C),
        ("os.rename", ".tmp", "signal.raise_signal(signal.SIGTERM)"),
    ],
)
def test_an_interruption_leaves_the_old_output(event, part, action):
    Path("out.onnx").write_text("old")
    before = contents(".")
    script = AT_EVENT.format(event=event, part=part, action=action) + MAIN
    assert_refused(finished(python("-c", script, "m.onnx", "out.onnx")), "Interrupted")
    assert contents(".") == before
