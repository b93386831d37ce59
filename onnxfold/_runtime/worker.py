"""The one way to run code in a child process, so that a crash or a hang is only an error."""

import ctypes
import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any, TypeAlias

CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries do not survive one

Serve: TypeAlias = Callable[[Iterator[Any]], Iterable[Any]]
"""What a child runs: a generator that takes the requests, and yields answers as it sees fit."""

_BOOT = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import boot; boot()"
_PR_SET_PDEATHSIG = 1
_starting = threading.Lock()  # a pipe's end that leaked into another child would hide a crash


class WorkerError(Exception):
    """The child gave no answer: it crashed, or it was killed for taking too long."""

    def __init__(self, timed_out: bool) -> None:
        self.timed_out = timed_out


class Worker:
    """A child process that answers requests, and dies with this one. Messages are pickled."""

    def __init__(self, serve: Serve, *, fork: bool = False) -> None:
        """Start a new interpreter in a process group of its own. What it prints is discarded.

        With `fork`, Linux forks this process instead, which takes milliseconds.
        """
        self._process: subprocess.Popen[bytes] | None = None
        self._streams, parent = ExitStack(), os.getpid()
        try:
            with _starting, ExitStack() as theirs:
                requests, self._requests = _pipe(theirs, self._streams)
                self._answers, answers = _pipe(self._streams, theirs)
                self._pid = _fork() if fork and CAN_FORK else self._spawn(requests, answers, theirs)
                if self._pid == 0:  # the child keeps the other ends
                    self._streams.close()
                    self._streams = theirs.pop_all()
            if self._pid == 0:
                _prepare_forked_child(parent)
                _answer(serve, requests, answers)
        except BaseException:
            self._streams.close()
            raise
        finally:
            if os.getpid() != parent:  # not even an interrupt may lead it into the parent's code
                os._exit(0)
        if self._process:
            self.send(serve)

    def send(self, request: object) -> None:
        """Send a request. If the child is dead, the next `receive` tells."""
        with suppress(OSError):
            _write(request, self._requests)

    def receive(self, seconds: float | None = None) -> Any:
        """Return the next answer, or raise WorkerError. After `seconds` the child is killed."""
        timed_out = threading.Event()

        def give_up() -> None:
            timed_out.set()
            self._kill()

        timer = threading.Timer(threading.TIMEOUT_MAX if seconds is None else seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            answer = pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerError(timed_out.is_set()) from None
        finally:
            timer.cancel()
            timer.join()
        if timed_out.is_set():  # the answer came just as the child was killed
            raise WorkerError(timed_out=True)
        return answer

    def interrupt(self) -> None:
        """Ask the child to end: it gets SIGTERM, and no more requests."""
        with suppress(OSError):
            self._requests.close()
        if sys.platform != "win32":  # where this would kill, and Ctrl-C reaches the child anyway
            with suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)

    def close(self, seconds: float = 0) -> None:
        """Kill the child and all that it started. A spawned one gets `seconds` to end first."""
        if self._process and seconds:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        self._kill()
        with suppress(OSError), self._streams:
            if self._process:
                self._process.wait()
            else:
                os.waitpid(self._pid, 0)

    def _spawn(self, requests: IO[bytes], answers: IO[bytes], theirs: ExitStack) -> int:
        lifeline = _pipe(theirs, self._streams)[0].fileno()  # see `_die_with_parent`
        is_windows = sys.platform == "win32"
        watched = os.getpid() if is_windows else lifeline
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, str(watched), *map(os.path.abspath, sys.path)],
            stdin=requests,
            stdout=answers,
            stderr=subprocess.DEVNULL,
            pass_fds=() if is_windows else (lifeline,),
            start_new_session=True,
        )
        return self._process.pid

    def _kill(self) -> None:
        with suppress(OSError):
            if self._process is None:
                os.kill(self._pid, signal.SIGKILL)
            elif sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._pid, signal.SIGKILL)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    """Make a pipe whose ends close with those stacks, and replace no closed standard stream."""
    too_low: list[int] = []
    while min(ends := os.pipe()) <= 2:
        too_low += ends
    for end in too_low:
        os.close(end)
    reading, writing = os.fdopen(ends[0], "rb"), os.fdopen(ends[1], "wb")
    return reader.enter_context(reading), writer.enter_context(writing)


def _write(message: object, stream: IO[bytes]) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _fork() -> int:
    with warnings.catch_warnings():
        # The child takes no lock that another thread of ours may hold, and it has a deadline.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


# The child's side


def _answer(serve: Serve, requests: IO[bytes], answers: IO[bytes]) -> None:
    def incoming() -> Iterator[Any]:
        with suppress(EOFError):
            while True:
                yield pickle.load(requests)

    for answer in serve(incoming()):
        _write(answer, answers)
        del answer  # it may be large, and the next one is made before this name is bound again


def _prepare_forked_child(parent: int) -> None:
    gc.disable()  # the parent's garbage may own temporary files
    faulthandler.disable()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def boot() -> None:
    """Run a spawned child."""
    _die_with_parent(int(sys.argv[1]))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a runtime prints must not mix with the answers
    _answer(pickle.load(sys.stdin.buffer), sys.stdin.buffer, answers)


def _die_with_parent(watched: int) -> None:
    """Have a spawned child end when its parent does, however that ends.

    On Windows a thread waits for the process with the id `watched`. Elsewhere it is a pipe that
    only the parent can write to, and a second process waits for that to close and kills the group.
    So converters that a runtime has started end too, and so does code that holds the GIL.
    """
    if sys.platform == "win32":
        import _winapi

        def watch() -> None:
            parent = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, watched)
            _winapi.WaitForSingleObject(parent, _winapi.INFINITE)
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()
    elif os.fork() == 0:
        os.closerange(0, 3)
        os.read(watched, 1)
        os.killpg(0, signal.SIGKILL)
