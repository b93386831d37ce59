"""Running a model in a process of its own.

Some of onnxruntime's kernels abort on inputs that they do not expect: empty ones, or the guesses
that stand in for an unknown op's results.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from .._base.errors import OnnxfoldError
from .._runtime import RunError, Session

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from {} import serve; serve()"


class IsolatedSession:
    """Like Session, except that a crash is a RunError. The next run starts a new process."""

    def __init__(self, model: bytes | Path, *, libraries: Sequence[Path] = ()) -> None:
        self._arguments = (model, libraries)
        self._child: subprocess.Popen[bytes] | None = None
        self._start()

    def run(self, feed: Mapping[str, Any], seconds: float | None = None) -> list[Any]:
        if self._child is None:
            self._start()
        return list(self._ask((dict(feed), seconds)))

    def _start(self) -> None:
        command = [sys.executable, "-c", _SERVE.format(__name__), *sys.path]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        try:
            self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere)
        except OSError as error:
            raise RunError(f"Python could not be started: {error.strerror}.") from None
        try:
            self._ask(self._arguments)
        except BaseException:
            self.close()
            raise

    def _ask(self, request: object) -> Any:
        assert self._child
        requests, answers = cast("tuple[IO[bytes], ...]", (self._child.stdin, self._child.stdout))
        try:
            pickle.dump(request, requests)
            requests.flush()
            answer = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise RunError("onnxruntime crashed.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()


def serve() -> None:
    """The child's side: a model and its libraries come first, then feeds and time limits."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a kernel prints must not mix with the answers
    session = None
    while True:
        first, second = pickle.load(requests)
        answer: object = None
        try:
            if session is None:
                session = Session(first, libraries=second)
            else:
                answer = session.run(first, second)
        except (RunError, OnnxfoldError) as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()
