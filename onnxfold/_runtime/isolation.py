"""Running a model in a process of its own, so that a crash or an endless run is only an error."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .._base.errors import OnnxfoldError
from .._base.limits import MAX_RUN_BYTES, MAX_VERIFIED_BYTES
from .session import RunError, RunTimeoutError, Session, import_onnxruntime
from .worker import Worker, WorkerError

_LOADING_SECONDS = 600.0
_GRACE_SECONDS = 2.0  # a session stops between two nodes by itself; within one it must be killed


class IsolatedSession:
    """A Session in a child process. After a crash, the next run starts a new process.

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
        self._worker: Worker | None = None
        self._is_loaded = False
        self._start()

    def wait(self) -> None:
        """Wait until the model is loaded. Raises RunError if it cannot be."""
        if self._worker is None:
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
        assert self._worker
        self._worker.send((dict(feed), seconds))
        return list(self._answer(seconds))

    def close(self) -> None:
        if worker := self._worker:
            self._worker, self._is_loaded = None, False
            worker.close()

    def __del__(self) -> None:
        self.close()

    def _start(self) -> None:
        import_onnxruntime()  # once, rather than in each fork
        try:
            self._worker = Worker(partial(_serve, self._load, self._weights()), fork=True)
        except OSError as error:
            raise RunError(f"No process could be started: {error.strerror}.") from None

    def _answer(self, seconds: float) -> Any:
        assert self._worker
        try:
            answer = self._worker.receive(seconds + _GRACE_SECONDS)
        except WorkerError as error:
            self.close()
            if error.timed_out:
                raise RunTimeoutError(f"it ran for more than {seconds:g} s.") from None
            raise RunError("onnxruntime crashed.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(
    load: Callable[[], Any], weights: Mapping[str, Any], requests: Iterator[Any]
) -> Iterator[Any]:
    """Load the model in the child, and answer each feed with its outputs or an error."""
    try:
        session = load()
    except (RunError, OnnxfoldError) as error:
        yield error
        return
    _limit_memory()
    yield "loaded"
    for feed, seconds in requests:
        try:
            yield list(map(_picklable, session.run({**weights, **feed}, seconds)))
        except RunError as error:
            yield error


def _limit_memory() -> None:
    """On Linux, have a run that asks for too much memory fail instead of starving the machine."""
    if sys.platform != "linux":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):  # there is no /proc, or a lower limit already
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = pages * resource.getpagesize() + MAX_RUN_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _picklable(output: Any) -> Any:
    """Return an output as it can leave this process: a sparse tensor becomes its elements."""
    if getattr(output, "nbytes", 0) > MAX_VERIFIED_BYTES:
        raise RunError("an output takes more memory than verification allows itself.")
    return output.values() if hasattr(output, "as_coo_view") else output
