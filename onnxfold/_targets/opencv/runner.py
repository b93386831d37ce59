"""Runs a model in the dnn module of OpenCV 5."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "cv2"
INSTALL = 'pip install "opencv-python-headless>=5"'


def start(major: str = "5") -> str:
    # Two versions cannot be installed together, so one may be in a folder of the environment.
    sys.path.insert(0, str(Path(sys.prefix, f"opencv{major}")))
    import cv2

    found = str(cv2.__version__)
    if found.partition(".")[0] != major:
        raise ImportError(f"the installed OpenCV is {found}")
    return found


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import cv2

    net = cv2.dnn.readNetFromONNX(path)

    def run(feed: Feed) -> list[Any]:
        for name, array in feed.items():
            # A bare array of rank 3 would be taken for an image with channels.
            net.setInput(cv2.Mat(array, wrap_channels=False) if array.ndim else array, name)
        return [*map(np.array, net.forward([*outputs]))]

    return run
