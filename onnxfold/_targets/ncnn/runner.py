"""Converts a model with pnnx, and runs it in ncnn."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "ncnn"
INSTALL = "pip install ncnn && pip install --no-deps pnnx"
_FOLDER = Path("pnnx")  # it writes beside the model that it reads
_APPROXIMATIONS = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage")


def start() -> str:
    import ncnn

    _converter()
    return str(ncnn.__version__)


def _converter() -> Path:
    """Find pnnx's program without importing its package, which would import torch."""
    package = find_spec("pnnx")
    if package is None or package.origin is None:
        raise ImportError("pnnx is not installed")
    return Path(package.origin).with_name("pnnx.exe" if sys.platform == "win32" else "pnnx")


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import ncnn

    batch_axes = _convert(Path(path))
    net = ncnn.Net()
    for feature in (*_APPROXIMATIONS, "vulkan_compute"):
        setattr(net.opt, f"use_{feature}", False)
    net.opt.num_threads = 1
    stem = _FOLDER / Path(path).stem
    if net.load_param(f"{stem}.ncnn.param") or net.load_model(f"{stem}.ncnn.bin"):
        raise RuntimeError("ncnn does not load what pnnx wrote.")

    def batch(blob: str) -> dict[str, int]:
        return {"batch_index": batch_axes[blob]} if blob in batch_axes else {}

    def run(feed: Feed) -> list[Any]:
        extractor, results = net.create_extractor(), []
        for position, array in enumerate(feed.values()):
            blob, dtype = f"in{position}", np.float32 if array.dtype.kind == "f" else np.int32
            data = np.ascontiguousarray(array, dtype)  # a Mat does not keep its array alive
            extractor.input(blob, ncnn.Mat(data, **batch(blob)).clone())
        for position, name in enumerate(outputs):
            failed, result = extractor.extract(blob := f"out{position}")
            if failed:
                raise RuntimeError(f"ncnn could not compute '{name}'.")
            results.append(np.array(result.numpy(**batch(blob))))
        return results

    return run


def _convert(path: Path) -> dict[str, int]:
    """Run pnnx, and return the axis that it took for the batch of each input and output."""
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir()
    # The names must stay: pnnx reads MODEL.data, whatever file the model names.
    for file in (path, *path.parent.glob(f"{path.name}.data")):
        shutil.copyfile(file, _FOLDER / file.name)
    converted = subprocess.run([_converter(), path.name, "fp16=0"], cwd=_FOLDER, check=False)
    script = _FOLDER / f"{path.stem}_ncnn.py"
    if converted.returncode or not script.exists():
        raise RuntimeError("pnnx failed.")
    found = re.findall(r"\b((?:in|out)\d+)\.numpy\(.*?batch_index=(\d+)", script.read_text("utf-8"))
    return {blob: int(axis) for blob, axis in found}
