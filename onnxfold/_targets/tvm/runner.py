"""Compiles a model with the ONNX front end of TVM's Relax, and runs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "tvm"
INSTALL = "pip install apache-tvm"
_UNOPTIMIZED = {"kind": "llvm", "opt-level": 0}  # it is run once, so compiling is what takes time


def start() -> str:
    import tvm

    return str(tvm.__version__)


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    imported = from_onnx(onnx.load(path))
    decomposed = relax.transform.DecomposeOpsForInference()(imported)
    executable = tvm.compile(decomposed, tvm.target.Target(_UNOPTIMIZED))
    main = relax.VirtualMachine(executable, tvm.cpu())["main"]

    def run(feed: Feed) -> list[Any]:
        results = main(*map(tvm.runtime.tensor, feed.values()))
        return [_array(each) for each in ([results] if len(outputs) == 1 else results)]

    return run


def _array(result: Any) -> Any:
    """A Shape node gives a tuple of sizes rather than a tensor."""
    return result.numpy() if hasattr(result, "numpy") else np.array([*result])
