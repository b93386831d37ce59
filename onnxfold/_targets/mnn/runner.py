"""Runs a model in MNN. Only its native converter is called, since its Python tools report usage."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "MNN"
INSTALL = "pip install MNN"
_CONVERTED = Path("model.mnn")


def start() -> str:
    import MNN

    return str(MNN.version())


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import _tools
    from MNN import expr, nn

    _CONVERTED.unlink(missing_ok=True)
    files = ["--modelFile", path, "--MNNModel", str(_CONVERTED)]
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", "--keepInputFormat=1", *files])
    if not _CONVERTED.exists():
        raise RuntimeError("The converter wrote no model.")
    module = nn.load_module_from_file(
        str(_CONVERTED), [*feed], [*outputs], precision_mode=expr.PrecisionMode.High, thread_num=1
    )

    def run(feed: Feed) -> list[Any]:
        results = module.forward([*map(_variable, feed.values())])
        if not results:
            raise RuntimeError("The module gave no outputs.")
        return [_array(expr.convert(each, expr.NCHW)) for each in results]

    return run


def _variable(array: Any) -> Any:
    """MNN computes in float32 and int32, and takes images as uint8."""
    from MNN import expr

    if array.dtype.kind == "f":
        array, dtype = array.astype(np.float32), expr.float
    elif array.dtype == np.uint8:
        dtype = expr.uint8
    else:
        array, dtype = array.astype(np.int32), expr.int
    variable = expr.placeholder([*array.shape], expr.NCHW, dtype)
    variable.write(np.ascontiguousarray(array))
    return variable


def _array(variable: Any) -> Any:
    return np.array(variable.read()) if variable.size else np.empty(variable.shape, np.float32)
