"""Spreading tasks over processes, so that a crash costs one task and Ctrl-C stops them all."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from typing import Any, TypeVar

from .._base.interrupts import SIGNALS, catch_interrupts, ignore_interrupts

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_SECONDS_TO_TIDY = 3


def spread(
    work: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int
) -> Generator[Answer | None, None, None]:
    """The answers in the tasks' order, with None where the process died."""
    waiting = deque(enumerate(tasks))
    processes: dict[Any, Any] = {}  # by our end of the pipe to each
    busy: dict[Any, int] = {}
    answers: dict[int, Answer | None] = {}
    idle: list[Any] = []
    try:
        for wanted in range(len(tasks)):
            while wanted not in answers:
                while waiting and len(busy) < jobs:
                    pipe = idle.pop() if idle else _start(work, processes)
                    busy[pipe], task = waiting.popleft()
                    with suppress(OSError):  # a dead process shows when its answer is read
                        pipe.send(task)
                ready: list[Any] = wait(list(busy), timeout=0.2)  # Windows sleeps through Ctrl-C
                for pipe in ready:
                    try:
                        answers[busy[pipe]] = pipe.recv()
                        idle.append(pipe)
                    except (EOFError, OSError):
                        answers[busy[pipe]] = None
                    del busy[pipe]
            yield answers.pop(wanted)
    finally:
        _stop(processes)


def _start(work: Callable[[Any], Any], processes: dict[Any, Any]) -> Any:
    context = multiprocessing.get_context("spawn")  # the one method that every system has
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs), daemon=True)
    with _signals_held(), theirs:
        process.start()
        processes[ours] = process
    return ours


@contextmanager
def _signals_held() -> Iterator[None]:
    """A child inherits this, so Ctrl-C waits until it can stop without a traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # whose start would let the signals through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(work: Callable[[Any], Any], pipe: Any) -> None:
    gc.set_threshold(1_000_000, 50, 50)  # a graph is many objects that all stay alive
    try:
        try:
            catch_interrupts()
            threading.Thread(target=_stop_after_parent, daemon=True).start()
            if hasattr(signal, "pthread_sigmask"):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
            while True:
                pipe.send(work(pipe.recv()))
                gc.collect()
        except (EOFError, OSError):  # the parent has no more work, or is gone
            ignore_interrupts()
    except KeyboardInterrupt:
        ignore_interrupts()


def _stop_after_parent() -> None:
    """A hook that was killed must not go on to rewrite models."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(processes: dict[Any, Any]) -> None:
    for pipe, process in processes.items():
        pipe.close()
        if os.name != "nt":  # where this would kill, and Ctrl-C reaches every process anyway
            process.terminate()
    for process in processes.values():
        process.join(_SECONDS_TO_TIDY)
        process.kill()
        process.join()
