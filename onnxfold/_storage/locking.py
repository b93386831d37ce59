"""A lock on a folder, so that saves into it take turns. A killed process releases it."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .._base.errors import OutputError

_SECONDS_TO_WAIT = 600.0
_SECONDS_BETWEEN_TRIES = 0.02


@contextmanager
def folder_lock(folder: Path) -> Iterator[bool]:
    """Wait for the lock, and yield whether it is held: some file systems have no locks."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while time.monotonic() <= deadline:
        with ExitStack() as cleanup:
            try:
                _lock(folder, cleanup)
                is_held = True
            except (BlockingIOError, FileExistsError):
                time.sleep(_SECONDS_BETWEEN_TRIES)
                continue
            except OSError:
                is_held = False
            yield is_held
            return
    raise OutputError(
        f"Cannot write to {folder.absolute()}: another process keeps it locked. "
        "Let that one finish, or write to another folder."
    )


def _lock(folder: Path, cleanup: ExitStack) -> None:
    if sys.platform == "win32":
        flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY  # the file goes when it is closed
        cleanup.callback(os.close, os.open(folder / ".onnxfold.lock", flags))
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        cleanup.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child has a copy
