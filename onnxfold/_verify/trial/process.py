"""A runtime in a process and a folder of its own, since runtimes crash and leave files behind."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal, NamedTuple, Self, cast

from ..._base.errors import OptionError
from ..._base.options import Feed
from ..._targets import runner_named

_SERVE = f"import sys; sys.path[:] = sys.argv[3:]; from {__package__}.worker import serve; serve()"
_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "RUST_BACKTRACE": "0"}
_START_SECONDS = 120
_MAX_MESSAGE = 600


class Outcome(NamedTuple):
    """`built` is all that a runtime that needs a GPU to run can say."""

    stage: Literal["not loaded", "not run", "built", "ran"]
    message: str = ""
    outputs: Sequence[list[Any]] = ()  # for each feed


class _CrashError(Exception):
    pass


class Runtime:
    """One process serves many models. After a crash, the next model gets a new one."""

    def __init__(self, name: str) -> None:
        """Raises an OptionError that says how to get the runtime, if it is not there."""
        self.name = name
        self._scratch = TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._log = self.folder / "log"
        self._child: subprocess.Popen[bytes] | None = None
        try:
            self.version = self._start()
        except BaseException:
            self.close()
            raise

    def attempt(
        self, path: Path, feeds: Sequence[Feed], outputs: Sequence[str], seconds: float
    ) -> Outcome:
        """The model is loaded at the shapes of the first feed, which all feeds must have."""
        if self._child is None:
            self._start()
        assert self._child
        self._log.write_bytes(b"")
        outcome = Outcome("not loaded")
        with suppress(OSError):  # a dead child shows in its answer
            requests = cast("IO[bytes]", self._child.stdin)
            pickle.dump((str(path.absolute()), [*map(dict, feeds)], [*outputs]), requests)
            requests.flush()
        try:
            outcome = Outcome(*self._answer(seconds))
            if outcome.stage == "not run":
                outcome = Outcome(*self._answer(seconds))
        except _CrashError as crash:
            outcome = outcome._replace(message=str(crash))
        if not outcome.message:
            return outcome
        return outcome._replace(message=_in_short(f"{outcome.message} {self._last_words()}"))

    def _start(self) -> str:
        arguments = [self.name, str(os.getpid()), *map(os.path.abspath, sys.path)]
        command = [sys.executable, "-c", _SERVE, *arguments]
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=os.environ | _QUIET,
                start_new_session=True,  # so that a converter that it starts is stopped with it
            )
        try:
            version, fault = self._answer(_START_SECONDS)
        except _CrashError as crash:
            version, fault = None, str(crash)
        if version is None:
            raise OptionError(
                f"The target {self.name} cannot be tried here: {_in_short(fault).rstrip('.')}. "
                f"To get it: {runner_named(self.name).INSTALL}"
            )
        return str(version)

    def _answer(self, seconds: float) -> Any:
        assert self._child
        child, late = self._child, threading.Event()

        def give_up() -> None:
            late.set()
            _kill(child)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            return pickle.load(cast("IO[bytes]", child.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._stop()
            cause = f"It took more than {seconds:g} s." if late.is_set() else "It crashed."
            raise _CrashError(cause) from None
        finally:
            timer.cancel()

    def _last_words(self) -> str:
        """Several runtimes print the cause, and then raise an error that has none."""
        return " ".join(self._log.read_text("utf-8", "replace").strip().splitlines()[-3:])

    def _stop(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                _kill(child)

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _kill(child: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)


def _in_short(message: str) -> str:
    """One line. Some runtimes give the cause first, and others last."""
    text, half = " ".join(message.split()), _MAX_MESSAGE // 2
    return text if len(text) <= _MAX_MESSAGE else f"{text[:half]} ... {text[-half:]}"
