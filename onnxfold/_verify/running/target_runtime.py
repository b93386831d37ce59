"""A runtime in a process and a folder of its own, since runtimes crash and leave files behind."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

from ..._base.errors import OptionError
from ..._base.options import Feed
from ..._runtime import Worker, WorkerError
from ..._targets import runner_named
from ..._targets.runner import Runner

_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "RUST_BACKTRACE": "0"}
_START_SECONDS = 120
_MAX_MESSAGE = 600


class Outcome(NamedTuple):
    """How far a model got. A runtime that needs a GPU to run it stops at `built`."""

    stage: Literal["not loaded", "not run", "built", "ran"]
    message: str = ""
    outputs: Sequence[list[Any]] = ()  # for each feed


class Runtime:
    """One process that serves many models. After a crash, the next model gets a new one."""

    def __init__(self, name: str) -> None:
        """Start the runtime, or raise an OptionError that says how to install it."""
        self.name = name
        self._scratch = TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._log = self.folder / "log"
        self._worker: Worker | None = None
        try:
            self.version = self._start()
        except BaseException:
            self.close()
            raise

    def attempt(
        self, path: Path, feeds: Sequence[Feed], outputs: Sequence[str], seconds: float
    ) -> Outcome:
        """Load a model at the shapes of the first feed, which all feeds must have, and run it."""
        if self._worker is None:
            self._start()
        assert self._worker
        self._log.write_bytes(b"")
        self._worker.send((str(path.absolute()), [*map(dict, feeds)], [*outputs]))
        outcome = Outcome("not loaded")
        try:
            outcome = self._worker.receive(seconds)
            if outcome.stage == "not run":
                outcome = self._worker.receive(seconds)
        except WorkerError as error:
            self._stop()
            outcome = outcome._replace(message=_cause(error, seconds))
        if not outcome.message:
            return outcome
        return outcome._replace(message=_in_short(f"{outcome.message} {self._last_lines()}"))

    def _start(self) -> str:
        self._worker = Worker(partial(_serve, self.name, self._log))
        try:
            version, failure = self._worker.receive(_START_SECONDS)
        except WorkerError as error:
            version, failure = None, _cause(error, _START_SECONDS)
        if version is None:
            self._stop()
            raise OptionError(
                f"The target {self.name} cannot be tried here: {_in_short(failure).rstrip('.')}. "
                f"To get it: {runner_named(self.name).INSTALL}"
            )
        return str(version)

    def _last_lines(self) -> str:
        """Return the end of the log: several runtimes print the cause, and raise a bare error."""
        return " ".join(self._log.read_text("utf-8", "replace").strip().splitlines()[-3:])

    def _stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.close()

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _cause(error: WorkerError, seconds: float) -> str:
    return f"It took more than {seconds:g} s." if error.timed_out else "It crashed."


def _in_short(message: str) -> str:
    """Cut a message to one line with both its ends, since the cause may come first or last."""
    text, half = " ".join(message.split()), _MAX_MESSAGE // 2
    return text if len(text) <= _MAX_MESSAGE else f"{text[:half]} ... {text[-half:]}"


# The child's side


def _serve(name: str, log: Path, requests: Iterator[Any]) -> Iterator[Any]:
    os.chdir(log.parent)
    os.environ.update(_QUIET)
    with log.open("ab") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    runner = runner_named(name)
    try:
        yield runner.start(), ""
    except Exception as error:
        yield None, _message(error)
        return
    for request in requests:
        yield from _attempt(runner, *request)


def _attempt(runner: Runner, path: str, feeds: list[Feed], outputs: list[str]) -> Iterator[Outcome]:
    """Yield an outcome after loading and after running, so that a crash can be placed."""
    outcome = Outcome("not loaded")
    try:
        run = runner.load(path, feeds[0], outputs)
        if run is None:
            yield Outcome("built")
            return
        yield (outcome := Outcome("not run"))
        yield Outcome("ran", outputs=[run(feed) for feed in feeds])
    except Exception as error:  # each runtime has its own
        yield outcome._replace(message=_message(error))


def _message(error: Exception) -> str:
    return str(error).strip() or type(error).__name__
