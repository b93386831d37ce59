"""What each runtime rejects. Imported only when a target is asked for."""

from . import openvino, tensorrt, tract
from .blockers import model_blockers, node_blockers, with_cures
from .cuts import cut_before

RUNTIMES = {"tensorrt": tensorrt.RUNTIME, "openvino": openvino.RUNTIME, "tract": tract.RUNTIME}

__all__ = ["RUNTIMES", "cut_before", "model_blockers", "node_blockers", "with_cures"]
