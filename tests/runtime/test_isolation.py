"""A crash or an endless run in a child process is only an error."""

import os
import signal
import time

import numpy as np
import pytest
from helpers import parse

from onnxfold._runtime import IsolatedSession, RunError, RunTimeoutError, worker


class Unruly:
    """An engine that does what its feed says."""

    def __init__(self, model, libraries):
        pass

    def run(self, feed, seconds):
        if "crash" in feed:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(feed.get("sleep", 0))
        return [os.getpid()]


needs_fork = pytest.mark.skipif(not worker.CAN_FORK, reason="the engine is local to this file")


@needs_fork
def test_a_crash_or_a_runaway_kernel_is_only_an_error(monkeypatch):
    monkeypatch.setattr("onnxfold._runtime.isolation._GRACE_SECONDS", 0)
    session = IsolatedSession(b"", engine=Unruly)
    with pytest.raises(RunError, match="crashed"):
        session.run({"crash": True}, 60)
    with pytest.raises(RunTimeoutError):
        session.run({"sleep": 60}, 0.1)
    assert session.run({}, 60) != [os.getpid()]


def test_systems_without_fork_start_a_fresh_process(monkeypatch):
    monkeypatch.setattr(worker, "CAN_FORK", False)
    model = parse("(float[1] x, float[1] w) => (float[1] y) { y = Add(x, w) }")
    session = IsolatedSession(model.SerializeToString(), weights=lambda: {"w": np.float32([2])})
    assert session.run({"x": np.float32([1])}, 60) == [3]
