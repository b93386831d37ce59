"""Runs a model in onnxruntime as it is deployed, with its optimiser on."""

from collections.abc import Sequence
from pathlib import Path

from ..._base.options import Feed
from ..._runtime import Session, runtime_version
from ..runner import Run

PACKAGE = "onnxruntime"
INSTALL = "pip install onnxruntime"


def start() -> str:
    return runtime_version()


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    return Session(Path(path), optimize=True).run
