"""Doing work ahead of time on another core."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from .session import import_onnxruntime
from .worker import CAN_FORK, Worker, WorkerError

_SECONDS = 3600.0  # its runs have limits of their own, so this only ends a deadlock
_NICENESS = 5


class Background:
    """Runs a generator in a fork of this process. It may give nothing, so it only saves time."""

    def __init__(self, work: Callable[[], Iterable[Any]]) -> None:
        self._worker: Worker | None = None
        # A lock that another thread holds would stay held in the fork.
        others = set(threading.enumerate()) - {threading.current_thread()}
        if CAN_FORK and all(thread.daemon for thread in others):
            import_onnxruntime()
            with suppress(OSError):
                self._worker = Worker(partial(_serve, work), fork=True)

    def next_result(self) -> Any:
        """Wait for the next thing that it yields. Returns None if it has failed or never ran."""
        if self._worker:
            with suppress(WorkerError):
                return self._worker.receive(_SECONDS)
        self.close()
        return None

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.close()

    def __del__(self) -> None:
        self.close()


def _serve(work: Callable[[], Iterable[Any]], _: Iterable[Any]) -> Iterable[Any]:
    os.nice(_NICENESS)  # onnxruntime takes every core, and would slow the work that goes on here
    return work()
