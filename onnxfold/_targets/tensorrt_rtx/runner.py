"""Parses and builds a model with TensorRT-RTX, which needs no GPU for that."""

from collections.abc import Sequence
from typing import Any

from ..._base.options import Feed
from ..tensorrt.runner import build

PACKAGE = "tensorrt_rtx_bindings"
INSTALL = "pip install tensorrt-rtx"


def start() -> str:
    return str(_bindings().__version__)


def load(path: str, feed: Feed, outputs: Sequence[str]) -> None:
    build(_bindings(), path, feed)


def _bindings() -> Any:
    """Import the bindings alone, since the package `tensorrt_rtx` also needs the CUDA runtime."""
    # isort: off
    import tensorrt_rtx_libs  # noqa: F401  (loads what the bindings link to)
    import tensorrt_rtx_bindings

    return tensorrt_rtx_bindings
