"""The results for real models, run in the real runtimes."""

import numpy as np
import pytest
from helpers import FIXTURES
from targets.checks import runs_right

import onnxfold

INPUTS = {
    "resnet50": ("image", [1, 3, 64, 64]),
    "gru_constantfill": ("audio", [5, 1, 10]),
    "gru_spotter": ("audio", [5, 1, 20]),
    "mask_rcnn": ("image", [3, 120, 160]),
    "tf_detector": ("input_tensor", [1, 48, 80, 3]),
    "zoo_rcnn_quirks": ("image", [3, 32, 48]),
}


def feed_of(name):
    key, shape = INPUTS[name]
    numbers = np.random.default_rng(0).random(shape, np.float32)
    return {key: (numbers * 255).astype(np.uint8) if name == "tf_detector" else numbers}


def simplify(name, pinned=True, **options):
    pins = dict([INPUTS[name]]) if pinned else None
    return onnxfold.simplify(FIXTURES / f"{name}.onnx", pins, verify=False, **options)


@pytest.mark.parametrize(
    ("name", "target", "pinned"),
    [
        *((name, "openvino", True) for name in INPUTS),
        *((name, "openvino", False) for name in ("gru_constantfill", "tf_detector")),
        *((name, "tract", False) for name in ("resnet50", "gru_constantfill")),
        *(
            (name, target, True)
            for name in ("resnet50", "gru_spotter", "tf_detector")
            for target in ("tract", "mnn", "opencv")
        ),
        ("mask_rcnn", "mnn", True),
        ("zoo_rcnn_quirks", "tract", True),
        ("mask_rcnn", "opencv", True),
    ],
)
def test_the_result_runs_and_has_no_blocker(name, target, pinned, runtimes):
    runtime, result = runtimes(target), simplify(name, pinned, target=target)
    assert not result.report.blocked
    assert runs_right(runtime, result.model, feed_of(name))
