"""The child's side of process.py. It answers after each stage, so that a crash can be placed."""

import os
import pickle
import signal
import sys
from collections.abc import Iterator
from typing import Any

from ..._base.options import Feed
from ..._runtime import die_with_parent
from ..._targets import runner_named
from ..._targets.runner import Runner


def serve() -> None:
    if sys.platform != "win32":
        _end_group_with_this_process()
    die_with_parent(int(sys.argv[2]))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the runtime prints must not mix with the answers
    for answer in _answers(runner_named(sys.argv[1])):
        pickle.dump(answer, answers)
        answers.flush()


def _end_group_with_this_process() -> None:
    """Leave a guard that stops the converters which this process starts, however it ends."""
    reading, writing = os.pipe()
    if os.fork():
        os.close(reading)
        return
    for descriptor in (0, 1, writing):
        os.close(descriptor)
    os.read(reading, 1)  # nothing is written, so this returns when the other end is gone
    os.killpg(0, signal.SIGKILL)


def _answers(runner: Runner) -> Iterator[tuple[Any, ...]]:
    try:
        yield runner.start(), ""
    except Exception as error:
        yield None, _message(error)
        return
    while True:
        yield from _attempt(runner, *pickle.load(sys.stdin.buffer))


def _attempt(
    runner: Runner, path: str, feeds: list[Feed], outputs: list[str]
) -> Iterator[tuple[Any, ...]]:
    stage = "not loaded"
    try:
        run = runner.load(path, feeds[0], outputs)
        if run is None:
            yield ("built",)
            return
        yield (stage := "not run",)
        yield "ran", "", [run(feed) for feed in feeds]
    except Exception as error:  # each runtime has its own
        yield stage, _message(error)


def _message(error: Exception) -> str:
    return str(error).strip() or type(error).__name__
