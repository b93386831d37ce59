"""The hook's processes: one that dies, and Ctrl-C."""

import os
import signal
import time

import pytest
from command_line import (
    ROOT,
    assert_refused,
    contents,
    finished,
    python,
    write,
)

from onnxfold._hook.workers import spread

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs process groups or links")


def test_a_process_that_dies_costs_only_its_task():
    tasks = ["1", "__import__('os')._exit(9)", "3", "4"]
    assert list(spread(eval, tasks, 2)) == [1, None, 3, 4]


# Every process runs this first. A worker says that it has come to the chosen place, and waits.
STALLING = """
import os, pathlib, signal, sys, time
def stall():
    pathlib.Path(os.environ["MARKS"], str(os.getpid())).touch()
    for _ in range(5000):  # one long sleep misses a signal that another thread takes
        time.sleep(0.02)
if "hook" in sys.argv:
    signal.signal(signal.SIGINT, signal.default_int_handler)
elif os.environ["PLACE"] == "starting":
    stall()
else:
    sys.addaudithook(lambda event, at: event == "os.rename" and ".onnx" in at[1] and stall())
"""


@posix_only
@pytest.mark.parametrize(
    ("place", "group"), [("starting", True), ("writing", True), ("writing", False)]
)
def test_an_interruption_stops_every_process(place, group, tmp_path_factory):
    paths = [write(f"{n}/m.onnx") for n in range(4)]  # saves into one folder would take turns
    marks, site = map(tmp_path_factory.mktemp, ("marks", "site"))
    (site / "sitecustomize.py").write_text(STALLING)
    before = contents(".")
    env = {"PLACE": place, "MARKS": str(marks), "PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}
    line = ("-m", "onnxfold", "hook", "-j2", *paths)
    process = python(*line, env=env, start_new_session=True)
    while len(list(marks.iterdir())) < 2 and process.poll() is None:
        time.sleep(0.02)
    if group:
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.terminate()
    assert_refused(finished(process), "Interrupted")
    assert contents(".") == before
    for mark in marks.iterdir():
        with pytest.raises(ProcessLookupError):
            os.kill(int(mark.name), 0)
