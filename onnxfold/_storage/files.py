"""Files that tensors are read from while a model is worked on."""

import hashlib
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from .._base.errors import ModelError, OutputError
from .._base.limits import GIB, KIB, MIB
from .._graph import Extent, Tensor

_SPILL_FROM = 64 * KIB
_MEMORY_BUDGET = 8 * MIB
_CHUNK = 4 * MIB
_MOST_AT_ONCE = 2 * GIB - MIB  # systems refuse or shorten a larger read or write
_HELD: "weakref.WeakSet[SourceFile]" = weakref.WeakSet()
_HELD_LOCK = threading.Lock()


class SourceFile:
    """A file of weights.

    Held open, it outlives being deleted or replaced. Models with a file per tensor would run out
    of descriptors, so `hold` can be declined; a change to the file is then an error.
    """

    def __init__(self, path: Path, hold: bool = True) -> None:
        self.path = path.absolute()
        self._lock = threading.Lock()
        self._held: IO[bytes] | None = None
        self._digests: dict[tuple[int, int], str] = {}
        stream = self.path.open("rb", buffering=0)
        self._stamp = _stamp(stream)
        self.size = self._stamp[0]
        if hold:
            self._hold(stream)
        else:
            stream.close()

    def _hold(self, stream: IO[bytes]) -> None:
        self._held, self._stamp = stream, _stamp(stream)
        weakref.finalize(self, stream.close)
        with _HELD_LOCK:
            _HELD.add(self)

    def close(self) -> None:
        """Stop holding the file. Later reads open it by name, and fail if it has changed."""
        held, self._held = self._held, None
        if held:
            held.close()

    def buffered(self) -> IO[bytes]:
        """Open a buffered stream of the held file, which its name may no longer lead to."""
        assert self._held
        return open(self._held.fileno(), "rb", closefd=False)

    def holds(self, path: Path) -> bool:
        with suppress(OSError):
            return bool(self._held and os.path.samestat(os.fstat(self._held.fileno()), path.stat()))
        return False

    def is_unchanged(self) -> bool:
        with suppress(OSError), self.path.open("rb", buffering=0) as stream:
            return _stamp(stream) == self._stamp
        return False

    def sha1(self, offset: int, length: int) -> str:
        if (offset, length) not in self._digests:
            digest = hashlib.sha1(usedforsecurity=False)
            for chunk in self._chunks(offset, offset + length):
                digest.update(chunk)
            self._digests[offset, length] = digest.hexdigest()
        return self._digests[offset, length]

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        return (self.read(at, min(_CHUNK, end - at)) for at in range(start, end, _CHUNK))

    def read(self, offset: int, length: int) -> bytes:
        try:
            with self._lock:
                if self._held:
                    return self._read(self._held, offset, length)
                with self.path.open("rb", buffering=0) as stream:
                    return self._read(stream, offset, length)
        except OSError as error:
            raise ModelError(
                f"Cannot read weights from {self.path}: {error.strerror}. "
                "Keep the file in place until the result is saved."
            ) from None

    def _read(self, stream: IO[bytes], offset: int, length: int) -> bytes:
        data = _read_exactly(stream, offset, length)
        if _stamp(stream) != self._stamp:  # checked last, to notice a write during the read
            raise ModelError(
                f"{self.path} changed while its weights were in use. "
                "Run again, and save the result before writing to that file."
            )
        return data

    def move_aside(self) -> None:
        """Go on from a private copy, for systems that cannot replace an open file."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.writelines(self._chunks(0, self.size))
        copy.flush()
        with self._lock:
            self.close()
            self._hold(copy)


def move_readers_aside(path: Path) -> None:
    """Close the file wherever this process holds it."""
    with _HELD_LOCK:
        held = list(_HELD)
    for file in held:
        if file.holds(path):
            file.move_aside()


class Spill:
    """A temporary file that takes computed weights once they would add up in memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stream: IO[bytes] | None = None
        self._in_memory = self._on_disk = 0

    def keep(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor.data, bytes) or tensor.nbytes < _SPILL_FROM:
            return tensor
        if self._in_memory + tensor.nbytes <= _MEMORY_BUDGET:
            self._in_memory += tensor.nbytes
            return tensor
        try:
            with self._lock:
                if self._stream is None:
                    self._stream = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._stream.close)
                offset = self._on_disk
                _write_exactly(self._stream, offset, tensor.data)
                self._on_disk += tensor.nbytes
        except OSError as error:
            raise OutputError(
                f"Cannot write rewritten weights to the temporary folder: {error.strerror}. "
                "Free some space there, or set TMPDIR to another disk."
            ) from None
        return tensor.moved_to(Extent(self, offset, tensor.nbytes))

    def read(self, offset: int, length: int) -> bytes:
        assert self._stream
        with self._lock:
            return _read_exactly(self._stream, offset, length)


def _stamp(stream: IO[bytes]) -> tuple[int, int, int]:
    status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ino


def _read_exactly(stream: IO[bytes], offset: int, length: int) -> bytes:
    """Read at an offset. Only Windows seeks, since a forked process shares the position."""
    parts, end = [], offset + length
    while offset < end:
        wanted = min(end - offset, _MOST_AT_ONCE)
        if sys.platform == "win32":
            stream.seek(offset)
            part = stream.read(wanted)
        else:
            part = os.pread(stream.fileno(), wanted, offset)
        if not part:
            break
        parts.append(part)
        offset += len(part)
    return b"".join(parts)


def _write_exactly(stream: IO[bytes], offset: int, data: bytes) -> None:
    view, done = memoryview(data), 0
    while done < len(data):
        part = view[done : done + _MOST_AT_ONCE]
        if sys.platform == "win32":
            stream.seek(offset + done)
            done += stream.write(part)
        else:
            done += os.pwrite(stream.fileno(), part, offset + done)
