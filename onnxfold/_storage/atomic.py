"""Writing one file so that its path holds either all of the old or all of the new."""

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from .._base.errors import OutputError
from .files import move_readers_aside

_FIXES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EFBIG: "Write to a disk that takes files of this size.",
    errno.ENOENT: "Create its folder first.",
    errno.EISDIR: "Give the name of a file.",
}


def write_file(path: Path, content: bytes) -> None:
    with explained(path):
        replace(path, [content], [path])


def check_writable(path: Path) -> None:
    """Raise an OutputError now, rather than after the work, if `path` cannot be written."""
    with explained(path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not is_device(path):
            with staged(path, [], []):
                pass


def replace(
    path: Path,
    chunks: Iterable[bytes],
    like: Sequence[Path],
    check: Callable[[Path], None] | None = None,
) -> None:
    """Write a file with the permissions of those in `like`, and rename it to `path`.

    `check` is shown the finished file before anything is replaced, and may refuse it.
    """
    if is_device(path):  # such as /dev/null, which must not be swapped for a file
        _write_to_device(path, chunks, check)
        return
    with staged(path, chunks, like) as scratch:
        if check:
            check(scratch)
        _despite_readers(path, lambda: scratch.replace(path))


def _write_to_device(
    device: Path, chunks: Iterable[bytes], check: Callable[[Path], None] | None
) -> None:
    """Write to a device. It cannot be read back, so a check is made on a temporary file."""
    with device.open("wb") as stream:
        if check is None:
            stream.writelines(chunks)
            return
        with TemporaryDirectory(prefix="onnxfold-") as folder:
            replace(copy := Path(folder, "model.onnx"), chunks, [], check)
            with copy.open("rb") as checked:
                shutil.copyfileobj(checked, stream)


def remove(path: Path) -> None:
    """Delete a file if that is possible; one that is left over harms no model."""
    with suppress(OSError):
        _despite_readers(path, path.unlink)


@contextmanager
def staged(path: Path, chunks: Iterable[bytes], like: Sequence[Path]) -> Iterator[Path]:
    """Write a scratch file beside `path` that is as private as the files in `like`."""
    old = [file.stat() for file in like if file.is_file()]
    scratch = path.with_name(f"{_scratch_prefix(path)}{os.urandom(6).hex()}.tmp")
    try:
        mode = 0o600 if old else 0o666
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.writelines(chunks)
            if old:  # a power cut must not take both the old and the new
                stream.flush()
                os.fsync(stream.fileno())
        if old:
            _inherit_access(scratch, old)
        yield scratch
    finally:
        remove(scratch)


def remove_scratch_files(path: Path) -> None:
    """Delete what killed saves to `path` have left behind."""
    for scratch in path.parent.glob(f"{_scratch_prefix(path)}*.tmp"):
        remove(scratch)


def is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def is_same_file(first: Path, second: Path) -> bool:
    """Tell whether both lead to one file that exists, by whatever spelling or link."""
    with suppress(OSError, ValueError):
        return first.samefile(second)
    return False


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into an OutputError that says what to do."""
    try:
        yield
    except (OSError, ValueError) as error:
        fix = _FIXES.get(getattr(error, "errno", 0), "Choose a place that you may write to.")
        reason = getattr(error, "strerror", None) or error
        raise OutputError(f"Cannot write {path}: {reason}. {fix}") from None


def _scratch_prefix(path: Path) -> str:
    return f".onnxfold-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _inherit_access(file: Path, old: list[os.stat_result]) -> None:
    """Give a file the first old one's owner and mode, less what any of the rest denies."""
    mode = stat.S_IMODE(old[0].st_mode)
    for status in old[1:]:
        mode &= status.st_mode | stat.S_IRWXU
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away, but a member may set the group
            os.chown(file, -1, old[0].st_gid)
            os.chown(file, old[0].st_uid, -1)
    with suppress(OSError):  # FAT has no modes
        file.chmod(mode)


def _despite_readers(path: Path, change: Callable[[], object]) -> None:
    """Replace or delete a file that this process may hold open, which Windows refuses."""
    try:
        change()
    except PermissionError:
        move_readers_aside(path)
        change()
