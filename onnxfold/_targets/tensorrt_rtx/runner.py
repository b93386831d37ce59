"""TensorRT-RTX, which parses and builds without a GPU."""

from collections.abc import Sequence
from typing import Any

from ..._base.options import Feed
from ..tensorrt.runner import build

INSTALL = "pip install tensorrt-rtx"


def start() -> str:
    return str(_bindings().__version__)


def load(path: str, feed: Feed, outputs: Sequence[str]) -> None:
    build(_bindings(), path, feed)


def _bindings() -> Any:
    """These two suffice, without the CUDA runtime that the package `tensorrt_rtx` pulls in."""
    # isort: off
    import tensorrt_rtx_libs  # noqa: F401  (loads what the bindings link to)
    import tensorrt_rtx_bindings

    return tensorrt_rtx_bindings
