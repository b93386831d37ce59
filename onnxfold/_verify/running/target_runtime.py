"""A runtime in a process and a folder of its own, since runtimes crash and leave files behind."""

import os
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

from ..._base.errors import OptionError
from ..._base.options import Feed
from ..._runtime import Worker, WorkerError
from ..._targets import runner_named
from ..._targets.own_runners import Function
from ..._targets.runner import Run, Runner

_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "RUST_BACKTRACE": "0"}
_START_SECONDS = 120
_MAX_MESSAGE = 600


class Outcome(NamedTuple):
    """How far a model got. A runtime that needs a GPU to run it stops at `built`."""

    stage: Literal["not loaded", "not run", "built", "ran"]
    message: str = ""
    outputs: Sequence[list[Any]] = ()  # for each feed that ran
    seconds: float | None = None  # of the quickest run at the first feed's shapes


class _RefusalError(Exception):
    """The runtime raised an error, crashed or took too long."""


class Runtime:
    """One process that serves many models. After a crash, the next model gets a new one.

    A user's function is called in this process, since it may not survive in another.
    """

    def __init__(self, runner: str | Runner) -> None:
        """Start a runner, or the built-in one of this name. An OptionError says if it cannot."""
        self._runner, self.is_built_in = runner, isinstance(runner, str)
        self._scratch = TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._log = self.folder / "log"
        self._worker: Worker | None = None
        self._local = _Host(runner) if isinstance(runner, Function) else None
        try:
            self.version = self._start()
        except BaseException:
            self.close()
            raise

    def attempt(
        self, path: Path, feeds: Sequence[Feed], outputs: Sequence[str], seconds: float
    ) -> Outcome:
        """Run a model on each feed. It is loaded again only where their shapes change."""
        if not (self._worker or self._local):
            self._start()
        results: list[list[Any]] = []
        times, loaded = [], None
        try:
            for feed in map(dict, feeds):
                self._log.write_bytes(b"")
                outcome = Outcome("not loaded", outputs=results)
                if shapes_of(feed) != loaded:
                    self._ask(seconds, "load", str(path.absolute()), feed, [*outputs])
                outcome, loaded = Outcome("not run", outputs=results), shapes_of(feed)
                result, took = self._ask(seconds, "run", feed)
                if result is None:
                    return Outcome("built")
                results.append(result)
                if loaded == shapes_of(feeds[0]):
                    times.append(took)
        except _RefusalError as refusal:
            return outcome._replace(message=_in_short(f"{refusal} {self._last_lines()}"))
        return Outcome("ran", outputs=results, seconds=min(times))

    def _ask(self, seconds: float, *request: Any) -> Any:
        if self._local:
            answer, message = self._local.answer(*request)
        else:
            assert self._worker
            self._worker.send(request)
            try:
                answer, message = self._worker.receive(seconds)
            except WorkerError as error:
                self.stop()
                message = f"It took more than {seconds:g} s." if error.timed_out else "It crashed."
        if message:
            raise _RefusalError(message)
        return answer

    def _start(self) -> str:
        if not self._local:
            self._worker = Worker(partial(_serve, self._runner, self._log))
        try:
            return str(self._ask(_START_SECONDS, "start"))
        except _RefusalError as refusal:
            self.stop()
            cause, name = _in_short(str(refusal)).rstrip("."), self._runner
            if not isinstance(name, str):
                raise OptionError(f"The target command cannot run: {cause}. Correct it.") from None
            raise OptionError(
                f"The target {name} cannot be tried here: {cause}. "
                f"To get it: {runner_named(name).INSTALL}"
            ) from None

    def _last_lines(self) -> str:
        """Return the end of the log: several runtimes print the cause, and raise a bare error."""
        return " ".join(self._log.read_text("utf-8", "replace").strip().splitlines()[-3:])

    def stop(self) -> None:
        """End the process. The next model gets a new one."""
        if worker := self._worker:
            self._worker = None
            worker.close()

    def close(self) -> None:
        self.stop()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def shapes_of(feed: Feed) -> dict[str, Any]:
    return {name: getattr(each, "shape", None) for name, each in feed.items()}


def _in_short(message: str) -> str:
    """Cut a message to one line with both its ends, since the cause may come first or last."""
    text, half = " ".join(message.split()), _MAX_MESSAGE // 2
    return text if len(text) <= _MAX_MESSAGE else f"{text[:half]} ... {text[-half:]}"


# The runner's side


class _Host:
    """Holds a runner and the model that it has loaded."""

    def __init__(self, runner: Runner) -> None:
        self.start, self._load = runner.start, runner.load
        self._run: Run | None = None

    def answer(self, method: str, *arguments: Any) -> tuple[Any, str]:
        """Return what a method gives, or else the message of its error."""
        try:
            return getattr(self, method)(*arguments), ""
        except (Exception, SystemExit) as error:  # each runtime has its own
            return None, str(error).strip() or type(error).__name__

    def load(self, path: str, feed: Feed, outputs: list[str]) -> None:
        self._run = None  # so that only one model is in memory
        self._run = self._load(path, feed, outputs)

    def run(self, feed: Feed) -> tuple[list[Any] | None, float]:
        started = time.perf_counter()
        return self._run(feed) if self._run else None, time.perf_counter() - started


def _serve(runner: str | Runner, log: Path, requests: Iterator[Any]) -> Iterator[Any]:
    os.chdir(log.parent)
    os.environ.update(_QUIET)
    with log.open("ab") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    host = _Host(runner_named(runner) if isinstance(runner, str) else runner)
    for request in requests:
        yield host.answer(*request)
