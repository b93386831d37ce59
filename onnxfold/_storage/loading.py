"""Opening a model, with its weights left on disk."""

import io
import os
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, TypeAlias

from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto

from .._base.errors import ModelError
from .._base.limits import GIB, MAX_NESTING, MIB
from .._graph import SMALL_BYTES, Extent, Model, read_model
from .files import SourceFile
from .other_formats import diagnose
from .wire import IN_THIS_FILE, UnusualEncodingError, strip_weights

ModelLike: TypeAlias = ModelProto | bytes | bytearray | memoryview | str | os.PathLike[str]

_FILES_HELD_OPEN = 16
_WORTH_COPYING = 256 * MIB


class StoredModel:
    """A parsed model, from which any number of graphs can be built."""

    def __init__(self, given: ModelLike) -> None:
        self.path: Path | None = None
        self.files: dict[str, SourceFile] = {}  # by location
        self._bytes = b""
        if isinstance(given, ModelProto):
            self.proto = given
            if not given.HasField("graph"):
                raise ModelError("The ModelProto has no graph. Pass a model that onnx.load read.")
        elif isinstance(given, bytes | bytearray | memoryview):
            self._bytes = bytes(given)
            self.proto = _parse(io.BytesIO(self._bytes), len(self._bytes), "The data")
        elif isinstance(given, str | os.PathLike):
            self.path = Path(given)
            self.proto = self._open(self.path)
        else:
            raise ModelError(
                f"A {type(given).__name__} is not a model. Pass a ModelProto, bytes or a path."
            )

    def __del__(self) -> None:
        """Close the files now: graphs have cycles, and would hold them until a collection."""
        for file in self.files.values():
            file.close()

    @property
    def file(self) -> Path | None:
        """The absolute path, which still holds after the working folder has changed."""
        return self.files[IN_THIS_FILE].path if self.path else None

    def is_unchanged(self) -> bool:
        """Tell whether its path still leads to the bytes that were read."""
        return self.files[IN_THIS_FILE].is_unchanged()

    @property
    def data_files(self) -> list[Path]:
        """The external data files that have been read from."""
        return [file.path for location, file in self.files.items() if location != IN_THIS_FILE]

    def _open(self, path: Path) -> ModelProto:
        try:
            if path.exists() and not path.is_file():
                raise ModelError(f"{path} is not a regular file. Pass the .onnx file itself.")
            self.files[IN_THIS_FILE] = source = SourceFile(path)
            with source.buffered() as stream:
                return _parse(stream, source.size, str(path))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise ModelError(f"Cannot read {path}: {reason}. Check the path.") from None

    @property
    def nbytes(self) -> int:
        """The size of the model, with the external data that has been read from."""
        if self.path:
            return sum(file.size for file in self.files.values())
        # In parts, since the whole may be more than protobuf can measure.
        return len(self._bytes) or sum(part.ByteSize() for part in _parts_of(self.proto))

    def as_given(self) -> Path | bytes | None:
        """Return the untouched model for a runtime to load, or None if that takes a large copy."""
        if self.path or self._bytes:
            return self.path or self._bytes
        return self.proto.SerializeToString() if self.nbytes <= _WORTH_COPYING else None

    def read(self) -> Model:
        if self.proto.training_info:
            raise ModelError(
                "The model holds training graphs, which simplifying would break. "
                "Export it for inference, or clear its training_info."
            )
        model = read_model(self.proto, self.locate)
        model.has_external_data = bool(self.data_files)
        return model

    def locate(self, tensor: TensorProto, length: int) -> Extent | bytes:
        """Find a tensor's external data: its place in a file, or its bytes if they are few."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            offset = int(entries.get("offset") or 0)
            length = int(entries.get("length") or 0) or length  # 0 is "all of it" to onnxruntime
            if min(offset, length) < 0 or not isinstance(location, str):
                raise ValueError
        except ValueError:
            raise ModelError(
                f"Tensor '{tensor.name}' has malformed external data entries {entries}. "
                "Export the model again."
            ) from None
        if location == IN_THIS_FILE and self._bytes:
            return self._bytes[offset : offset + length]
        file = self.files.get(location) or self._open_data(location, tensor.name)
        if offset + length > file.size:
            raise ModelError(
                f"The external data file {file.path} is too short: it has {file.size} bytes, and "
                f"tensor '{tensor.name}' ends at {offset + length}. Copy or download it again."
            )
        if checksum := entries.get("checksum"):
            _check_digest(file, offset, length, str(checksum).lower(), tensor.name)
        return file.read(offset, length) if length <= SMALL_BYTES else Extent(file, offset, length)

    def _open_data(self, location: str, tensor: str) -> SourceFile:
        if self.path is None:
            raise ModelError(
                f"Tensor '{tensor}' is in the external data file '{location}', which cannot be "
                "found from a model in memory. Pass the model's path instead."
            )
        if _leaves_folder(location):
            raise ModelError(
                f"Tensor '{tensor}' has its external data at '{location}', outside the model's "
                "folder. Move the data beside the model and refer to it by a relative name."
            )
        # Links are not resolved first: in the Hugging Face cache only the links are neighbours.
        places = [folder / location for folder in (self.path.parent, self.path.resolve().parent)]
        try:
            path = next((place for place in places if place.is_file()), None)
            if path is None:
                raise ModelError(
                    f"The external data file {places[0]} is missing (tensor '{tensor}' is in it). "
                    "Put it beside the model."
                )
            self.files[location] = SourceFile(path, hold=len(self.files) < _FILES_HELD_OPEN)
        except OSError as error:
            raise ModelError(
                f"Cannot read the external data file {places[0]}: {error.strerror}. "
                "Check its name and permissions."
            ) from None
        return self.files[location]


def _check_digest(file: SourceFile, offset: int, length: int, checksum: str, tensor: str) -> None:
    """Accept the SHA-1 of the whole file, which ONNX means, or of the tensor's own bytes."""
    if checksum != file.sha1(0, file.size) and checksum != file.sha1(offset, length):
        raise ModelError(
            f"The external data file {file.path} does not match the checksum of tensor '{tensor}': "
            "it is damaged, or belongs to another version of the model. Copy or download it again."
        )


def _parts_of(proto: ModelProto) -> list[Message]:
    graph = proto.graph
    parts = (graph.node, graph.initializer, graph.sparse_initializer, graph.value_info)
    return [
        part for group in (*parts, graph.input, graph.output, proto.functions) for part in group
    ]


def _leaves_folder(location: str) -> bool:
    spellings = (PurePosixPath(location), PureWindowsPath(location))
    return not location or "\0" in location or any(p.anchor or ".." in p.parts for p in spellings)


def _parse(stream: IO[bytes], size: int, name: str) -> ModelProto:
    head = stream.read(512)
    try:
        try:
            data = strip_weights(stream, size)
        except UnusualEncodingError:
            stream.seek(0)
            data = stream.read() if size < 2 * GIB else b""
        proto = ModelProto.FromString(data)
        if proto.HasField("graph") and (proto.ir_version or proto.graph.node):
            if not proto.opset_import and proto.ir_version >= 3:  # the opset follows the graph
                raise ModelError(
                    f"{name} names no opset, so it is probably truncated. "
                    "Copy, download or export it again."
                )
            return proto
    except DecodeError as error:
        if "depth" in str(error).lower():
            raise ModelError(
                f"{name} nests its subgraphs more than {MAX_NESTING} deep, which is onnxfold's "
                "limit. Export the model with flatter control flow."
            ) from None
    raise ModelError(f"{name} {diagnose(head)}")
