"""Forms that exporters write every day and onnx has no case for, or only beside rarer traits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper

from onnxfold._graph.op_kinds import REDUCTION_OPS

from .cases import COMMON_OPSET, Case, with_outputs

_IMAGE, _TOKENS = (1, 4, 6, 8), (2, 5, 8)
_DOUBLE = np.array([1, 1, 2, 2], np.float32)
_NEAREST = {"mode": "nearest", "nearest_mode": "floor"}
_SCALE, _CHANNEL_SCALES = np.array(0.05, np.float32), np.full(4, 0.05, np.float32)
_BYTES = np.arange(32, dtype=np.int8).reshape(4, 8) - 16
_WINDOW = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [1, 1]}


def _resize(coordinates: str, **attributes: Any) -> dict[str, Any]:
    return {"coordinate_transformation_mode": coordinates, "cubic_coeff_a": -0.75, **attributes}


# An input is an array, a shape to fill with random floats, or None if it is left out.
_FORMS: list[tuple[str, list[Any], dict[str, Any]]] = [
    ("Resize", [_IMAGE, None, _DOUBLE], _resize("asymmetric", **_NEAREST)),
    ("Resize", [_IMAGE, None, None, np.array([1, 4, 12, 16])], _resize("asymmetric", **_NEAREST)),
    *(
        ("Resize", [_IMAGE, None, _DOUBLE], _resize(each, mode="linear", nearest_mode="floor"))
        for each in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    ),
    ("AveragePool", [_IMAGE], {**_WINDOW, "count_include_pad": 1}),
    ("AveragePool", [_IMAGE], {"kernel_shape": [2, 2], "strides": [2, 2], "count_include_pad": 1}),
    ("Conv", [_IMAGE, (4, 1, 3, 3), (4,)], {**_WINDOW, "group": 4, "dilations": [2, 2]}),
    ("Conv", [(1, 4, 9), (6, 4, 3), (6,)], {"kernel_shape": [3]}),
    ("ConvTranspose", [_IMAGE, (4, 3, 2, 2), (3,)], {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ("GlobalLpPool", [_IMAGE], {}),
    ("MaxRoiPool", [_IMAGE, np.array([[0, 1, 1, 5, 4]], np.float32)], {"pooled_shape": [2, 2]}),
    ("Pad", [_IMAGE, np.array([0, 0, 1, 2, 0, 0, 2, 1])], {"mode": "reflect"}),
    ("Pad", [_IMAGE, np.array([0, 0, 1, 2, 0, 0, 2, 1])], {"mode": "edge"}),
    ("Gather", [_TOKENS, np.array(1)], {"axis": 1}),
    ("Pow", [_TOKENS, np.array(2, np.float32)], {}),
    ("Max", [_TOKENS, np.array(0.1, np.float32)], {}),
    ("Min", [_TOKENS, np.array(0.1, np.float32)], {}),
    ("MatMul", [_TOKENS, (8, 3)], {}),
    ("Transpose", [(1, 2, 3, 4, 5)], {"perm": [0, 2, 1, 3, 4]}),
    ("Transpose", [(1, 2, 3, 2, 3, 4)], {"perm": [0, 1, 3, 2, 4, 5]}),
    ("GRU", [(5, 1, 8), (1, 12, 8), (1, 12, 4), (1, 24), None, (1, 1, 4)],
     {"hidden_size": 4, "linear_before_reset": 1}),
    ("LSTM", [(5, 1, 8), (1, 16, 8), (1, 16, 4), (1, 32), None, (1, 1, 4), (1, 1, 4)],
     {"hidden_size": 4}),
    ("QuantizeLinear", [_IMAGE, _SCALE, np.array(3, np.int8)], {}),
    ("QuantizeLinear", [_IMAGE, _SCALE, np.array(128, np.uint8)], {}),
    ("DequantizeLinear", [_BYTES, _SCALE, np.array(3, np.int8)], {}),
    ("DequantizeLinear", [_BYTES, _CHANNEL_SCALES, np.zeros(4, np.int8)], {"axis": 0}),
    ("DequantizeLinear", [_BYTES.astype(np.int32), _SCALE], {}),
    ("RandomNormalLike", [_TOKENS], {}),
    ("RandomUniformLike", [_TOKENS], {}),
    *(
        (op, [np.abs(np.linspace(-2, 3, 80, dtype=np.float32)).reshape(_TOKENS) + 1], attributes)
        for op in REDUCTION_OPS
        if op != "ReduceSum"  # whose axes are an input by now
        for attributes in ({"axes": [-1], "keepdims": 1}, {"axes": [1], "keepdims": 0})
    ),
    ("Less", [_TOKENS, np.array(0.1, np.float32)], {}),
    ("Split", [_TOKENS, np.array([2, 2, 2, 2])], {"axis": 2}),
    ("Gemm", [(2, 8), (3, 8), (3,)], {"transB": 1, "alpha": 1.0, "beta": 1.0}),
    ("Gemm", [(1, 8), (3, 8), (3,)], {"transB": 1}),
    ("LayerNormalization", [_TOKENS, (8,), (8,)], {"axis": -1, "epsilon": 1e-5}),
    ("GRU", [(5, 1, 8), (1, 12, 8), (1, 12, 4), (1, 24), None, (1, 1, 4)], {"hidden_size": 4}),
    ("GRU", [(5, 1, 8), (1, 12, 8), (1, 12, 4), (1, 24), np.array([5], np.int32), (1, 1, 4)],
     {"hidden_size": 4, "linear_before_reset": 1}),
    ("LSTM", [(5, 1, 8), (1, 16, 8), (1, 16, 4), (1, 32), np.array([5], np.int32)],
     {"hidden_size": 4}),
    ("LSTM", [(5, 1, 8), (2, 16, 8), (2, 16, 4), (2, 32), None, (2, 1, 4), (2, 1, 4)],
     {"hidden_size": 4, "direction": "bidirectional"}),
]  # fmt: skip


def exported_cases() -> Iterator[Case]:
    for number, (op, inputs, attributes) in enumerate(_FORMS):
        random = np.random.default_rng(number)
        names = ["" if given is None else f"x{at}" for at, given in enumerate(inputs)]
        arrays = {
            name: random.normal(size=given).astype(np.float32) if type(given) is tuple else given
            for name, given in zip(names, inputs, strict=True)
            if name
        }
        outputs = [f"y{at}" for at in range({"GRU": 2, "LSTM": 3, "Split": 4}.get(op, 1))]
        node = helper.make_node(op, names, outputs, **attributes)
        name = f"exported_{op.lower()}_{number}"
        case = with_outputs(Case(name, node, COMMON_OPSET, arrays, [np.zeros(0)] * len(outputs)))
        assert case, f"onnxruntime does not run {name}"
        yield case
