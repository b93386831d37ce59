"""Child processes: forked on Linux, which takes milliseconds, and started afresh elsewhere."""

import ctypes
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from .._base.limits import MAX_RUN_BYTES

CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries do not survive one

_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import boot; boot()"
_PR_SET_PDEATHSIG = 1
_SECONDS_BETWEEN_LOOKS = 0.2
_forking = threading.Lock()  # a pipe's end that leaked into another child would hide a crash


class Channel(NamedTuple):
    incoming: IO[bytes]
    outgoing: IO[bytes]

    def send(self, message: object) -> None:
        pickle.dump(message, self.outgoing, pickle.HIGHEST_PROTOCOL)
        self.outgoing.flush()

    def receive(self) -> Any:
        return pickle.load(self.incoming)


class Child(NamedTuple):
    channel: Channel
    kill: Callable[[], None]
    wait: Callable[[], object]

    def end(self) -> None:
        for step in (self.kill, self.wait, *(stream.close for stream in self.channel)):
            with suppress(OSError):
                step()


def start_child(serve: Callable[..., None], *arguments: object) -> Child:
    """Start a process that calls `serve(channel, *arguments)`, and dies with this one."""
    if CAN_FORK:
        return _fork(lambda channel: serve(channel, *arguments))
    return _spawn((os.getpid(), serve, *arguments))


def _fork(serve: Callable[[Channel], None]) -> Child:
    parent = os.getpid()
    try:
        with _forking, warnings.catch_warnings():
            # The child takes no lock that another thread of ours may hold, and it has a deadline.
            warnings.simplefilter("ignore", DeprecationWarning)
            (their_in, our_out), (our_in, their_out) = _pipe(), _pipe()
            ours, theirs = Channel(our_in, our_out), Channel(their_in, their_out)
            pid = os.fork()
            for stream in theirs if pid else ours:
                stream.close()
        if not pid:
            gc.disable()  # the parent's garbage may own temporary files
            faulthandler.disable()
            die_with_parent(parent)
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            serve(theirs)
    finally:
        if os.getpid() != parent:  # not even an interrupt may lead it into the parent's code
            os._exit(0)
    return Child(ours, partial(os.kill, pid, signal.SIGKILL), partial(os.waitpid, pid, 0))


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    """Make a pipe whose ends do not take the place of a standard stream that is closed."""
    import fcntl

    made = os.pipe()
    reading, writing = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in made)
    for end in made:
        os.close(end)
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def die_with_parent(parent: int) -> None:
    """Have this process end when the one with that id, which started it, does.

    On Linux the kernel sees to it, even within a call that holds the interpreter's lock. Windows
    never reports another parent, so there a child ends only at its next read from the pipe.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
    elif sys.platform != "win32":
        threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


def limit_memory() -> None:
    """From now on, asking for too much fails instead of starving the machine. Linux only."""
    if sys.platform != "linux":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):  # there is no /proc, or a lower limit already
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = pages * resource.getpagesize() + MAX_RUN_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _spawn(job: tuple[Any, ...]) -> Child:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-c", _BOOT, *sys.path]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    assert process.stdin
    assert process.stdout
    channel = Channel(process.stdout, process.stdin)
    with suppress(OSError):  # a dead process gives no answer either
        channel.send(job)
    return Child(channel, process.kill, process.wait)


def boot() -> None:
    """Where a process that was started afresh begins."""
    channel = Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # whatever a kernel prints must not mix with the answers
    parent, serve, *arguments = channel.receive()
    die_with_parent(parent)
    serve(channel, *arguments)
