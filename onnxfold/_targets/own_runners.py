"""The runners for a user's own runtime: a command, and a function."""

import io
import shutil
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._base.option_kinds import TargetFunction
from .._base.options import Feed
from .runner import Run


@dataclass(frozen=True)
class Command:
    """Runs `WORDS MODEL INPUTS.npz OUTPUTS.npz` in `folder`, once for each feed."""

    words: Sequence[str]
    folder: Path

    def start(self) -> str:
        program = self.words[0]
        if not (shutil.which(program) or shutil.which(self.folder / program)):
            raise RuntimeError(f"there is no program '{program}'")
        return ""

    def load(self, path: str, feed: Feed, outputs: Sequence[str]) -> Run:
        given, result = (Path(path).with_name(name) for name in ("inputs.npz", "outputs.npz"))

        def run(feed: Feed) -> list[Any] | None:
            given.write_bytes(npz_bytes(feed))
            result.unlink(missing_ok=True)
            words = [*self.words, path, str(given), str(result)]
            ended = subprocess.run(words, cwd=self.folder, stdin=subprocess.DEVNULL, check=False)
            if ended.returncode:
                raise RuntimeError(f"The command exits with {ended.returncode}.")
            if not result.exists():
                return None
            with np.load(result) as arrays:
                return _in_order(arrays, outputs)

        return run


@dataclass(frozen=True)
class Function:
    """Calls `function(model, inputs)`, which returns the outputs by name, or None."""

    function: TargetFunction

    def start(self) -> str:
        return ""

    def load(self, path: str, feed: Feed, outputs: Sequence[str]) -> Run:
        def run(feed: Feed) -> list[Any] | None:
            copies = {name: each.copy() for name, each in feed.items()}  # it may write to them
            arrays = self.function(Path(path), copies)
            if not isinstance(arrays, Mapping | None):
                raise RuntimeError("The function must return a mapping from names to arrays.")
            return None if arrays is None else _in_order(arrays, outputs)

        return run


def _in_order(arrays: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    for name in names:
        if name not in arrays:
            raise RuntimeError(f"It gives no output '{name}'. Store each under its name.")
    found = (np.array(arrays[name]) for name in names)
    return [each.astype(object) if each.dtype.kind == "U" else each for each in found]


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    """Do as `np.savez`, which cannot take the name "file", and which would pickle strings."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, each in arrays.items():
            array = np.asarray(each, order="C")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array)
    return stream.getvalue()
