"""Saving a model so that its path holds either all of the old model or all of the new."""

from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto

from .._base.errors import OutputError
from .._base.limits import KIB, MIB
from .._graph import Model, Tensor
from .atomic import explained, is_device, is_same_file, remove, remove_scratch_files, replace
from .data_files import data_files_of, store_data
from .encoding import PROTOBUF_LIMIT, Pieces, chunks_of, encode, length_of, to_proto
from .fingerprint import Fingerprint
from .loading import StoredModel
from .locking import folder_lock


class DataFiles(NamedTuple):
    """The external data files of the model that a save replaced, and of the one that it wrote."""

    old: set[Path]
    new: set[Path]


class Layout:
    """A model as the one or two files that it will be."""

    def __init__(
        self, model: Model, external_data: bool | None = None, verified: Fingerprint | None = None
    ) -> None:
        """If `external_data` is None, the weights are external if they were before, or must be.

        With `verified`, whatever is saved or built is first read back and compared with that.
        """
        self._model, self._check = model, verified.check if verified else None
        self._inline: Pieces | None = None
        if not (model.has_external_data if external_data is None else external_data):
            pieces = encode(model)
            self._inline = pieces if length_of(pieces) <= PROTOBUF_LIMIT else None

    @property
    def nbytes(self) -> int:
        return sum(map(length_of, self.files("model.onnx.data")))

    def files(self, data_name: str) -> tuple[Pieces, Pieces]:
        """Return the model file and the data file, which may be empty."""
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

    def proto(self) -> ModelProto:
        proto = to_proto(self._model)
        if self._check:
            self._check(proto)
        return proto

    def save(self, path: Path, source: StoredModel | None = None) -> DataFiles:
        """Write the model. `source` is the one that it was made from, whose data must stay."""
        with explained(path):
            model, data = self.files("")
            _check_target(path, bool(data), source)
            if is_device(path):
                replace(path, chunks_of(model), [], self._check)
                return DataFiles(set(), set())
            with folder_lock(path.parent) as is_alone:
                old = data_files_of(path)
                if is_alone:  # or else these may belong to a save that is under way
                    remove_scratch_files(path)
                if data:
                    return DataFiles(old, {self._save_with(path, data, old)})
                replace(path, chunks_of(model), [path, *old], self._check)
                return DataFiles(old, set())

    def _save_with(self, path: Path, data: Pieces, old: set[Path]) -> Path:
        """Write the data first, so that one rename switches both the graph and its weights."""
        data_path, is_new = store_data(path, data, old)
        try:
            replace(path, chunks_of(self.files(data_path.name)[0]), [path], self._check)
        except BaseException:
            if is_new and data_path not in data_files_of(path):
                remove(data_path)
            raise
        return data_path


def _check_target(path: Path, has_data: bool, source: StoredModel | None) -> None:
    if has_data and is_device(path):
        raise OutputError(
            f"Cannot write {path}: it is a device, and the weights need a file beside it. "
            "Give the name of a regular file."
        )
    if source and any(is_same_file(path, file) for file in source.data_files):
        raise OutputError(
            f"Cannot write {path}: it holds the weights of {source.path}. Choose another name."
        )
