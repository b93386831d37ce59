"""Child processes: forked on Linux, which takes milliseconds, and started afresh elsewhere."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from .._base.limits import MAX_RUN_BYTES

CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries do not survive one

_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import boot; boot()"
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


def start_child(
    serve: Callable[..., None], load: Callable[[], Any], weights: Callable[[], Mapping[str, Any]]
) -> Child:
    """A process that calls `serve(channel, load, weights)`. A fork reads the weights itself."""
    if CAN_FORK:
        return _fork(lambda channel: serve(channel, load, weights))
    return _spawn((serve, load, partial(dict, weights())))


def _fork(serve: Callable[[Channel], None]) -> Child:
    with _forking, warnings.catch_warnings():
        # The child takes no lock that another thread of ours may hold, and it has a deadline.
        warnings.simplefilter("ignore", DeprecationWarning)
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        ours = Channel(os.fdopen(our_in, "rb"), os.fdopen(our_out, "wb"))
        theirs = Channel(os.fdopen(their_in, "rb"), os.fdopen(their_out, "wb"))
        pid = os.fork()
        for stream in theirs if pid else ours:
            stream.close()
    if pid:
        return Child(ours, partial(os.kill, pid, signal.SIGKILL), partial(os.waitpid, pid, 0))
    try:
        gc.disable()  # the parent's garbage may own temporary files
        faulthandler.disable()
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        serve(theirs)
    finally:
        os._exit(0)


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
    serve, *arguments = channel.receive()
    serve(channel, *arguments)
