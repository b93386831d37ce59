"""Writing files so that each path holds either all of the old or all of the new."""

import errno
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._base.errors import ModelError, OutputError
from .._base.limits import KIB, MIB
from .._graph import Model, Tensor
from .encoding import PROTOBUF_LIMIT, Pieces, chunks_of, encode, length_of
from .loading import StoredModel
from .wire import IN_THIS_FILE

_CURES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EFBIG: "Write to a disk that takes files of this size.",
    errno.ENOENT: "Create its folder first.",
    errno.EISDIR: "Give the name of a file.",
}


class Layout:
    """A model as the one or two files that it will be."""

    def __init__(self, model: Model, external_data: bool | None = None) -> None:
        """With `external_data` of None, weights are external if they were, or must be."""
        self._model = model
        self._inline: Pieces | None = None
        if not (model.has_external_data if external_data is None else external_data):
            pieces = encode(model)
            self._inline = pieces if length_of(pieces) <= PROTOBUF_LIMIT else None

    @property
    def is_one_file(self) -> bool:
        return self._inline is not None

    @property
    def nbytes(self) -> int:
        return sum(map(length_of, self.files("model.onnx.data")))

    def files(self, data_name: str) -> tuple[Pieces, Pieces]:
        """The model file, and the data file, which may be empty."""
        if self._inline is not None:
            return self._inline, []
        data: Pieces = []
        end = 0

        def place(tensor: Tensor) -> tuple[str, int]:
            nonlocal end
            # Runtimes map large tensors, and Windows maps at multiples of 64 KiB.
            padding = -end % (64 * KIB if tensor.nbytes >= MIB else 4 * KIB)
            data.extend((bytes(padding), tensor))
            end += padding + tensor.nbytes
            return data_name, end - tensor.nbytes

        return encode(self._model, place), data

    def save(self, path: Path, source: StoredModel | None = None) -> None:
        """`source` is the model that this was made from, whose files must stay whole."""
        with _explained(path):
            data_path = path.with_name(f"{path.name}.data")
            self._check_target(path, source)
            if os.name == "nt" and source:
                for file in source.files.values():
                    if _same_file(file.path, path) or _same_file(file.path, data_path):
                        file.move_aside()
            if self.is_one_file or not os.path.lexists(data_path):
                self._save_with(path, data_path)
                return
            # Two files cannot be replaced at once, so the model first moves to a new data file.
            names = (path.with_name(f"{path.name}.{n}.data") for n in itertools.count(1))
            fresh = next(name for name in names if not os.path.lexists(name))
            if self._save_with(path, fresh) and not _is_shared(data_path, path, source):
                with suppress(OSError):  # the model is whole as it is
                    self._rename_data(path, fresh, data_path)

    def _check_target(self, path: Path, source: StoredModel | None) -> None:
        if _is_device(path) and self.files("")[1]:
            raise OutputError(
                f"Cannot write {path}: it is a device, and the weights need a file beside it. "
                "Give the name of a regular file."
            )
        if source and _reads_data_from(source, path):
            raise OutputError(
                f"Cannot write {path}: it holds the weights of {source.path}. Choose another name."
            )

    def _save_with(self, path: Path, data_path: Path) -> bool:
        model, data = self.files(data_path.name)
        if not data:
            _replace(path, chunks_of(model))
            return False
        try:
            _replace(data_path, chunks_of(data))
            _replace(path, chunks_of(model))
        except BaseException:
            if not _refers_to(path, data_path):
                with suppress(OSError):
                    data_path.unlink()
            raise
        return True

    def _rename_data(self, path: Path, current: Path, wanted: Path) -> None:
        with _scratch_beside(wanted) as link:
            os.link(current, link)
            link.replace(wanted)
        _replace(path, chunks_of(self.files(wanted.name)[0]))
        current.unlink()


def write_file(path: Path, content: bytes) -> None:
    with _explained(path):
        _replace(path, [content])


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work."""
    with _explained(path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not _is_device(path):
            with _scratch_beside(path) as scratch:
                scratch.touch()


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    if _is_device(path):  # such as /dev/null, which must not be swapped for a file
        with path.open("wb") as stream:
            stream.writelines(chunks)
        return
    with _scratch_beside(path) as scratch:
        with scratch.open("xb") as stream:
            stream.writelines(chunks)
        if path.is_file():
            shutil.copymode(path, scratch)
        scratch.replace(path)


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    scratch = path.with_name(f".onnxfold-{os.urandom(6).hex()}.tmp")
    try:
        yield scratch
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cure = _CURES.get(getattr(error, "errno", 0), "Choose a place that you may write to.")
        reason = getattr(error, "strerror", None) or error
        raise OutputError(f"Cannot write {path}: {reason}. {cure}") from None


def _is_shared(data: Path, owner: Path, source: StoredModel | None) -> bool:
    """Whether a model other than `owner`, beside it or in the folder above, reads `data`."""
    folder = data.absolute().parent
    others = [*folder.glob("*.onnx*"), *folder.parent.glob("*.onnx")]
    others += [source.path.absolute()] if source and source.path else []
    candidates = (other for other in others if other.suffix != ".data")
    return any(other != owner.absolute() and _refers_to(other, data) for other in candidates)


def _refers_to(model: Path, data: Path) -> bool:
    try:
        stored = StoredModel(model)
    except ModelError:
        return False
    try:
        stored.read()
    except ModelError:  # it may be a broken model that someone means to mend
        return data.name.encode() in stored.proto.SerializeToString()
    return _reads_data_from(stored, data)


def _reads_data_from(stored: StoredModel, data: Path) -> bool:
    files = (file for location, file in stored.files.items() if location != IN_THIS_FILE)
    return any(_same_file(file.path, data) for file in files)


def _same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)
