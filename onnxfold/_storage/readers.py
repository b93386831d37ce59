"""Finding which data files are read by models, whatever those are called."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from .._base.limits import MIB
from .other_formats import IR_VERSION_TAG, is_lfs_pointer
from .wire import IN_THIS_FILE, UnusualEncodingError, strip_weights, varint_at

_QUICKLY_READ = 8 * MIB
_TEXT_SUFFIXES = {".json", ".pbtxt", ".prototxt", ".textproto", ".txtpb"}
# Searching rather than parsing also finds the data of a damaged model that someone means to mend.
_BINARY_LOCATION = re.compile(rb"\n\x08location\x12")
_TEXT_LOCATION = re.compile(rb'"location"[\s,:]*(?:"?value"?\s*:\s*)?"([^"]+)"')


def data_files_of(model: Path) -> set[Path]:
    """The files that a model names, present or not. None if it is no model."""
    locations: set[str] = set()
    with suppress(OSError, ValueError):
        if model.is_file():
            locations = _locations_in(model)
    return {model.parent / location for location in locations if IN_THIS_FILE not in location}


def read_by_neighbours(path: Path) -> set[str]:
    """The identity of each file that is read by a model beside `path`, or one folder up."""
    folder = path.parent.resolve()
    models = [*_entries_of(folder), *_entries_of(folder.parent)]
    return {identity(file) for model in models for file in data_files_of(model)}


def may_be_read(data: Path) -> bool:
    """Tell whether a model may need this file. Only one in its folder or above it can name it."""
    folder = data.parent.resolve()
    if any(map(_is_closed_model, _entries_of(folder))):
        return True
    models = (entry for each in (folder, *folder.parents) for entry in _entries_of(each))
    return identity(data) in (identity(file) for model in models for file in data_files_of(model))


def _is_closed_model(path: Path) -> bool:
    """Nobody can tell what such a model reads."""
    return path.suffix == ".onnx" and (is_lfs_pointer(path) or not os.access(path, os.R_OK))


def identity(path: Path) -> str:
    """One text for all ways to a file. Case is ignored, as some file systems ignore it."""
    return os.path.realpath(path).casefold()


def is_same_file(first: Path, second: Path) -> bool:
    """Tell whether both lead to one file that exists, by whatever spelling or link."""
    with suppress(OSError, ValueError):
        return first.samefile(second)
    return False


def _entries_of(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _locations_in(model: Path) -> set[str]:
    with model.open("rb") as stream:
        named_like_one = model.suffix.startswith(".onnx") or model.suffix in _TEXT_SUFFIXES
        if stream.read(1) != IR_VERSION_TAG and not named_like_one:
            return set()
        if model.stat().st_size < _QUICKLY_READ and not _mentions_a_location(stream):
            return set()
        try:
            return set(_search(strip_weights(stream, model.stat().st_size)))
        except (UnusualEncodingError, DecodeError):
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as whole:
                return set(_search(whole))


def _mentions_a_location(stream: BinaryIO) -> bool:
    """Far quicker than stepping over each node of a deep model."""
    stream.seek(0)
    return b"location" in stream.read()


def _search(content: bytes | mmap.mmap) -> Iterator[str]:
    for end in [match.end() for match in _BINARY_LOCATION.finditer(content)]:
        with suppress(UnusualEncodingError):
            length, used = varint_at(content[end : end + 2], 0)
            yield content[end + used : end + used + length].decode(errors="replace")
    for location in _TEXT_LOCATION.findall(content):
        yield location.decode(errors="replace")
