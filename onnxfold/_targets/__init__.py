"""What each runtime rejects. Imported only when a target is asked for."""

from . import openvino, tensorrt, tract

RUNTIMES = {"tensorrt": tensorrt.RUNTIME, "openvino": openvino.RUNTIME, "tract": tract.RUNTIME}

__all__ = ["RUNTIMES"]
