"""Runs a model on OpenVINO's CPU device."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "openvino"
INSTALL = "pip install openvino"
# Left to itself it computes in bfloat16 where the processor has that.
_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32"}


def start() -> str:
    # The package imports its converter if it can, and the converter reports usage.
    for reporter in ("openvino_telemetry", "openvino.tools.ovc"):
        sys.modules[reporter] = None  # type: ignore[assignment]
    import openvino

    return str(openvino.__version__).partition("-")[0]


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    # It drops the inputs that nothing reads, and gives the others the names of their copies too.
    names = [next(name for name in feed if name in each.names) for each in model.inputs]
    model.reshape({name: openvino.PartialShape([*feed[name].shape]) for name in names})
    request = core.compile_model(model, "CPU", _SETTINGS).create_infer_request()

    def run(feed: Feed) -> list[Any]:
        return [np.array(each) for each in request.infer([feed[n] for n in names]).to_tuple()]

    return run
