"""Spreading tasks over processes, so that a crash costs one task and Ctrl-C stops them all."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from .._base.interrupts import catch_interrupts
from .._runtime import Worker, WorkerError

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_SECONDS_TO_CLEAN_UP = 3


def spread(
    work: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int
) -> Generator[Answer | None, None, None]:
    """Yield the answers in the tasks' order, with None where the process died."""
    waiting = deque(enumerate(tasks))
    idle: list[Worker] = []
    busy: dict[Future[Answer], tuple[int, Worker]] = {}
    answers: dict[int, Answer | None] = {}
    readers = ThreadPoolExecutor(jobs)
    try:
        for wanted in range(len(tasks)):
            while wanted not in answers:
                while waiting and len(busy) < jobs:
                    worker = idle.pop() if idle else Worker(partial(_serve, work))
                    index, task = waiting.popleft()
                    busy[readers.submit(worker.receive)] = index, worker
                    worker.send(task)
                # Without a timeout, Windows would sleep through Ctrl-C.
                for answer in wait(busy, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    index, worker = busy.pop(answer)
                    try:
                        answers[index] = answer.result()
                        idle.append(worker)
                    except WorkerError:
                        answers[index] = None
                        worker.close()
            yield answers.pop(wanted)
    finally:
        workers = [*idle, *(worker for _, worker in busy.values())]
        for worker in workers:
            worker.interrupt()
        for worker in workers:
            worker.close(_SECONDS_TO_CLEAN_UP)
        readers.shutdown(wait=False)


def _serve(work: Callable[[Task], Answer], tasks: Iterator[Task]) -> Iterator[Answer]:
    gc.set_threshold(1_000_000, 50, 50)  # a graph is many objects that all stay alive
    catch_interrupts()
    for task in tasks:
        answer = work(task)
        gc.collect()
        yield answer
