"""Running a model in a process of its own.

Some of onnxruntime's kernels abort on inputs of a shape that they do not expect, and inputs that
stand in for an unknown op's results are only guesses.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._runtime import RunError, Session

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from {} import serve; serve()"


class IsolatedSession:
    """Like Session, except that a crash is a RunError. The next run starts a new process."""

    def __init__(self, model: bytes | Path, *, libraries: Sequence[Path] = ()) -> None:
        self._arguments = (model, libraries)
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, feed: Mapping[str, Any], seconds: float | None = None) -> list[Any]:
        try:
            if self._child is None:
                command = [sys.executable, "-c", _SERVE.format(__name__), *sys.path]
                pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
                self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere)
                self._send(self._arguments)
            self._send((dict(feed), seconds))
            assert self._child.stdout
            answer = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise RunError("onnxruntime crashed.") from None
        if isinstance(answer, RunError):
            raise answer
        return list(answer)

    def _send(self, message: object) -> None:
        assert self._child
        assert self._child.stdin
        pickle.dump(message, self._child.stdin)
        self._child.stdin.flush()

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()


def serve() -> None:
    """The child's side."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a kernel prints must not mix with the answers
    model, libraries = pickle.load(requests)
    session = None
    while True:
        feed, seconds = pickle.load(requests)
        try:
            session = session or Session(model, libraries=libraries)
            pickle.dump(session.run(feed, seconds), answers)
        except RunError as error:
            pickle.dump(error, answers)
        answers.flush()
