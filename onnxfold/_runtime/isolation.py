"""Running a model in a process of its own, so that a crash or a runaway is only an error."""

import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .._base.errors import OnnxfoldError
from .._base.limits import MAX_VERIFIED_BYTES
from .processes import Channel, Child, limit_memory, start_child
from .session import RunError, RunTimeoutError, Session, import_onnxruntime

_LOADING_SECONDS = 600.0
_GRACE_SECONDS = 2.0  # a session stops between two nodes by itself; within one it must be killed


class IsolatedSession:
    """Like Session. After a crash, the next run starts a new process.

    Loading goes on in the background, and the first run or `wait` tells how it went. `weights`
    gives inputs that are the same in every run; it is called in this process, so that the child
    reads none of our files. `engine` may be any class like Session.
    """

    def __init__(
        self,
        model: bytes | Path,
        *,
        libraries: Sequence[Path] = (),
        weights: Callable[[], Mapping[str, Any]] = dict,
        engine: Callable[..., Any] = Session,
    ) -> None:
        self._load, self._weights = partial(engine, model, libraries=libraries), weights
        self._child: Child | None = None
        self._is_loaded = False
        self._start()

    def wait(self) -> None:
        """Until the model is loaded. Raises RunError if it cannot be."""
        if self._child is None:
            self._start()
        if not self._is_loaded:
            try:
                self._answer(_LOADING_SECONDS)
            except BaseException:
                self.close()
                raise
            self._is_loaded = True

    def run(self, feed: Mapping[str, Any], seconds: float) -> list[Any]:
        self.wait()
        assert self._child
        with suppress(OSError):  # a dead process gives no answer either
            self._child.channel.send((dict(feed), seconds))
        return list(self._answer(seconds))

    def close(self) -> None:
        if child := self._child:
            self._child, self._is_loaded = None, False
            child.end()

    def __del__(self) -> None:
        self.close()

    def _start(self) -> None:
        import_onnxruntime()  # once, rather than in each fork
        try:
            self._child = start_child(_serve, self._load, self._weights())
        except OSError as error:
            raise RunError(f"No process could be started: {error.strerror}.") from None

    def _answer(self, seconds: float) -> Any:
        assert self._child
        child, late = self._child, threading.Event()

        def give_up() -> None:
            late.set()
            child.kill()

        timer = threading.Timer(seconds + _GRACE_SECONDS, give_up)
        timer.start()
        try:
            answer = child.channel.receive()
        except (OSError, EOFError, pickle.UnpicklingError):
            answer = None
        finally:
            timer.cancel()
            timer.join()
        if answer is None or late.is_set():
            self.close()
            if late.is_set():
                raise RunTimeoutError(f"it ran for more than {seconds:g} s.")
            raise RunError("onnxruntime crashed.")
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(channel: Channel, load: Callable[[], Any], weights: Mapping[str, Any]) -> None:
    """The child's side."""
    try:
        session = load()
    except (RunError, OnnxfoldError) as error:
        channel.send(error)
        return
    limit_memory()
    channel.send(True)
    while True:
        feed, seconds = channel.receive()
        try:
            channel.send(list(map(_sendable, session.run({**weights, **feed}, seconds))))
        except RunError as error:
            channel.send(error)


def _sendable(output: Any) -> Any:
    """A sparse tensor cannot leave its process, but its elements can. A huge one may not."""
    if getattr(output, "nbytes", 0) > MAX_VERIFIED_BYTES:
        raise RunError("an output takes more memory than verification allows itself.")
    return output.values() if hasattr(output, "as_coo_view") else output
