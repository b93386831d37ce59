"""Runs a model in the dnn module of OpenCV 4, whose tensors all hold floats."""

from collections.abc import Sequence

import numpy as np

from ..._base.options import Feed
from ..opencv import runner as opencv
from ..runner import Run

PACKAGE = "cv2"
INSTALL = 'pip install "opencv-python-headless>=4.10,<5"'


def start() -> str:
    return opencv.start("4")


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    run = opencv.load(path, feed, outputs)
    return lambda feed: run({name: array.astype(np.float32) for name, array in feed.items()})
