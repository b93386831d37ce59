"""No process outlives the one that started it, and closed streams or a hangup do no harm."""

import signal
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from command_line import finished, python, write

from onnxfold._runtime import Worker, WorkerError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")

# What a child does: it notes an id, and works on. `sum` never lets go of the interpreter's lock.
BUSY = """
import os, subprocess, sys, time
def note(pid):
    with open(os.environ["MARK"], "a") as mark:
        print(pid, file=mark)
def spin(_):
    note(os.getpid())
    sum(range(10**11))
def convert(_):
    note(subprocess.Popen(["sleep", "100"]).pid)
    sum(range(10**11))
"""
WORKERS = {
    "forked": "Worker(busy.spin, fork=True)",
    "spawned": "Worker(busy.spin)",
    "started by a spawned one": "Worker(busy.convert)",
}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("child", WORKERS)
def test_a_child_dies_with_its_parent(child, tmp_path):
    (tmp_path / "busy.py").write_text(BUSY)
    (mark := tmp_path / "mark").touch()
    env = {"MARK": str(mark), "TMPDIR": str(tmp_path)}
    script = f"import busy; from onnxfold._runtime import Worker; {WORKERS[child]}.receive()"
    with python("-c", script, env=env, cwd=tmp_path) as process:
        try:
            eventually(lambda: mark.read_text() or process.poll() is not None)
        finally:
            process.kill()
    eventually(lambda: has_ended(int(mark.read_text())))


@pytest.mark.parametrize("fork", [True, False])
@pytest.mark.parametrize(
    ("last", "timed_out"), [("__import__('os')._exit(1)", False), ("sum(range(10**11))", True)]
)
def test_a_worker_answers_until_it_crashes_or_hangs(fork, last, timed_out):
    with closing(Worker(partial(map, eval), fork=fork)) as worker:
        worker.send("print('noise', flush=True) or 1 + 1")
        assert worker.receive(60) == 2
        worker.send(last)
        with pytest.raises(WorkerError) as failure:
            worker.receive(0.1 if timed_out else 60)
        assert failure.value.timed_out == timed_out


def test_a_program_with_closed_streams_gets_a_verified_result(tmp_path):
    script = """import os, sys, onnx, onnxfold
model = onnx.load(sys.argv[1])
os.closerange(0, 3)
onnxfold.simplify(model, strict=True)"""
    assert finished(python("-c", script, write(tmp_path / "m.onnx"))).code == 0


def test_a_hangup_leaves_nothing_behind(tmp_path):
    script = f"""import os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.addaudithook(lambda event, _: event == "os.rename" and os.kill(os.getpid(), {signal.SIGHUP}))
from onnxfold._cli import main
main()"""
    ran = finished(python("-B", "-c", script, write(tmp_path / "m.onnx"), "--no-verify"))
    assert (ran.code, [path.name for path in tmp_path.iterdir()]) == (2, ["m.onnx"])
