"""Naming and writing a model's external data file.

A graph finds its weights by name alone, and an older graph can come back from git or a backup, or
have been copied. So a data file is never rewritten or deleted: other bytes get another name.
"""

import hashlib
import itertools
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from .._base.errors import ModelError
from .atomic import remove, staged
from .encoding import Pieces, chunks_of, graph_protos_in, length_of
from .loading import StoredModel
from .wire import IN_THIS_FILE

_DIGITS = 12


def data_files_of(model: Path) -> set[Path]:
    """Return the data files that a model names, present or not. What is no model names none."""
    try:
        graphs = list(graph_protos_in(StoredModel(model).proto.graph))
    except ModelError:
        return set()
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [each.t for graph in graphs for node in graph.node for each in node.attribute]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    locations = {os.fsdecode(entry.value) for entry in entries if entry.key == "location"}
    return {model.parent / location for location in locations if IN_THIS_FILE not in location}


def store_data(model: Path, data: Pieces, old: Collection[Path]) -> tuple[Path, bool]:
    """Return a file beside `model` that holds `data`, and whether it had to be written.

    `old` has the data files of the model that is about to be replaced.
    """
    usual = model.with_name(f"{model.name}.data")
    if _holds(usual, data):
        return usual, False
    # If this model has had data before, an earlier version of it may refer to the usual name.
    was_used = any(file.name.startswith(f"{model.name}.") for file in old)
    names = itertools.chain([] if was_used else [usual], _names_by_content(model, data))
    while True:
        name = next(names)
        if _holds(name, data):
            return name, False
        if not os.path.lexists(name):
            with staged(model, chunks_of(data), [*sorted(old), model]) as scratch:
                if _take_name(scratch, name):
                    return name, True


def _names_by_content(model: Path, data: Pieces) -> Iterator[Path]:
    digest = hashlib.sha256()
    for chunk in chunks_of(data):
        digest.update(chunk)
    while True:
        yield model.with_name(f"{model.name}.{digest.hexdigest()[:_DIGITS]}.data")
        digest.update(b"\0")  # that name is taken by a file that was changed or linked


def _holds(file: Path, data: Pieces) -> bool:
    with suppress(OSError):
        status = file.lstat()
        is_linked = file.is_symlink() or status.st_nlink > 1  # which onnx.load refuses
        if status.st_size == length_of(data) and not is_linked:
            with file.open("rb") as stream:
                return all(stream.read(len(chunk)) == chunk for chunk in chunks_of(data))
    return False


def _take_name(scratch: Path, name: Path) -> bool:
    """Rename the scratch file, unless another process has just made a file of that name."""
    try:
        name.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        scratch.replace(name)
    except BaseException:
        remove(name)
        raise
    return True
