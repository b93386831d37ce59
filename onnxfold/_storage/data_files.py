"""Naming, writing and removing a model's data file.

A graph finds its weights by name alone, and an older graph can come back from git or a backup.
So a data file is never rewritten: other bytes get another name.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .atomic import remove, staged
from .encoding import Pieces, chunks_of, length_of
from .readers import data_files_of, identity, may_be_read, read_by_neighbours

_DIGITS = 12
_DIGEST = rf"\.[0-9a-f]{{{_DIGITS}}}"
_NUMBER = r"(\.\d+)?"  # earlier releases counted


def store_data(model: Path, data: Pieces) -> tuple[Path, bool]:
    """A file beside `model` that holds `data`, and whether it had to be written."""
    old = sorted(data_files_of(model))
    usual = usual_name(model)
    if _holds(usual, data):
        return usual, False
    # Once a model has left the usual name, an earlier version of it may still refer to that.
    has_left = any(_is_named(file, model, _DIGEST) for file in old)
    is_free = not has_left and identity(usual) not in read_by_neighbours(model)
    names = itertools.chain([usual] if is_free else [], _names_by_content(model, data))
    while True:
        name = next(names)
        if _holds(name, data):
            return name, False
        if not os.path.lexists(name):
            with staged(model, chunks_of(data), [*old, model]) as scratch:
                if _take_name(scratch, name):
                    return name, True


def usual_name(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def unread_data(model: Path, old: set[Path]) -> list[Path]:
    """Pick those of the files in `old` that are named after `model`, and that no model reads."""
    own = [
        file
        for file in sorted(old)
        if file.parent == model.parent and _is_named(file, model, f"({_DIGEST}|{_NUMBER})")
    ]
    return [file for file in own if not may_be_read(file)]


def _is_named(file: Path, model: Path, infix: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(model.name)}{infix}\.data", file.name))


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
    """Renaming alone would overwrite a file that another process has just made."""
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
