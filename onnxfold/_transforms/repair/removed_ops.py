"""The experimental ops that ONNX removed, written in standard ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._graph import Node, Tensor, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, rule
from ..._shapes import TO_THE_END

_Replace = Callable[[Node, Patch], Value]


@rule(ANY_OP)
def replace_removed_op(node: Node, patch: Patch) -> Value | None:
    """An op that ONNX removed is written in standard ones."""
    try:
        return REMOVED_OPS[node.op_type][0](node, patch)
    except (KeyError, IndexError, TypeError, ValueError):
        return None  # it is not the op that its name suggests, so it stays as an unknown one


def was_removed(node: Node, opset: int) -> bool:
    """A user's plugin may share a name, but hardly the attributes too."""
    if node.op_type not in REMOVED_OPS or node.domain not in ("", "ai.onnx"):
        return False
    _, attributes = REMOVED_OPS[node.op_type]
    if len(node.outputs) != 1 or node.attributes.keys() - attributes.split():
        return False
    if node.op_type == "ThresholdedRelu":
        return opset < 10
    return opset >= {"Upsample": 10, "Scatter": 11}.get(node.op_type, 0)


def _apply(op: str, data: Value, numbers: Any, patch: Patch) -> Value:
    if data.fact.dtype not in dtypes.FLOATS:
        raise Unknown
    return patch.add(op, data, patch.constant(numbers, data.fact.dtype))


def _affine(node: Node, patch: Patch) -> Value:
    scaled = _apply("Mul", node.inputs[0], node.attribute("alpha", 1.0), patch)
    return _apply("Add", scaled, node.attribute("beta", 0.0), patch)


def _scale(node: Node, patch: Patch) -> Value:
    (data,) = node.inputs
    return _apply("Mul", data, node.attribute("scale", 1.0), patch)


def _image_scaler(node: Node, patch: Patch) -> Value:
    bias = np.reshape(node.attribute("bias", 0.0), (-1, 1, 1))
    return _apply("Add", _scale(node, patch), bias, patch)


def _scaled(op: str) -> _Replace:
    def replacement(node: Node, patch: Patch) -> Value:
        inner = _apply("Mul", node.inputs[0], node.attributes["beta"], patch)
        return _apply("Mul", patch.add(op, inner), node.attributes["alpha"], patch)

    return replacement


def _thresholded_relu(node: Node, patch: Patch) -> Value:
    data = node.inputs[0]
    above = _apply("Greater", data, node.attribute("alpha", 1.0), patch)
    if patch.opset >= 9:
        return patch.add("Where", above, data, patch.constant(0, data.fact.dtype))
    # Clipped first, or -inf times 0 would give NaN.
    kept = patch.add("Clip", data, min=min(node.attribute("alpha", 1.0), 0.0), max=float("inf"))
    return patch.add("Mul", kept, patch.add("Cast", above, to=data.fact.dtype))


def _crop(node: Node, patch: Patch) -> Value:
    left, top, right, bottom = node.attributes["border"]
    if window := node.attribute("scale"):
        ends = [top + window[0], left + window[1]]
    else:
        ends = [-bottom or TO_THE_END, -right or TO_THE_END]
    return patch.add("Slice", node.inputs[0], starts=[top, left], ends=ends, axes=[2, 3])


def _dynamic_slice(node: Node, patch: Patch) -> Value:
    data, starts, ends = node.inputs[:3]
    bounds = {"starts": starts, "ends": ends, "axes": node.input(3)}
    if patch.opset >= 10:
        return patch.add("Slice", data, **bounds)
    return patch.add(
        "Slice", data, **{k: v and integers(v.fact.contents) for k, v in bounds.items()}
    )


def _fill_shape(node: Node, patch: Patch) -> Value:
    if (given := node.input(0)) is None:
        return patch.ints((*node.attribute("shape", ()), *node.attribute("extra_shape", ())))
    as_shape = node.attribute("input_as_shape")
    shape = patch.add("Cast", given, to=dtypes.INT64) if as_shape else patch.add("Shape", given)
    extra = node.attribute("extra_shape")
    return patch.add("Concat", shape, patch.ints(extra), axis=0) if extra else shape


def _constant_fill(node: Node, patch: Patch) -> Value:
    shape, dtype = _fill_shape(node, patch), node.attribute("dtype", dtypes.FLOAT)
    fill = np.array([node.attribute("value", 0.0)]).astype(dtypes.to_numpy(dtype))
    if patch.opset >= 9:
        return patch.add("ConstantOfShape", shape, value=Tensor.of(fill))
    if patch.opset == 8:
        return patch.add("Expand", patch.constant(fill.reshape(())), shape)
    (rank,) = integers(shape.fact.shape)
    return patch.add("Tile", patch.constant(fill.reshape((1,) * rank)), shape)


def _given_tensor_fill(node: Node, patch: Patch) -> Value:
    values = patch.constant(node.attributes["values"], dtypes.FLOAT)
    return patch.add("Reshape", values, _fill_shape(node, patch))


def _upsample(node: Node, patch: Patch) -> Value:
    data, mode = node.inputs[0], node.attribute("mode", "nearest").replace("bilinear", "linear")
    scales = node.input(1) or patch.constant(node.attributes["scales"], dtypes.FLOAT)
    if patch.opset == 10:
        return patch.add("Resize", data, scales, mode=mode)
    no_roi = patch.constant([], dtypes.FLOAT)
    older_way = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return patch.add("Resize", data, no_roi, scales, mode=mode, **older_way)


def _scatter(node: Node, patch: Patch) -> Value:
    return patch.add("ScatterElements", *node.inputs, **node.attributes)


# Each with the attributes that it may have.
REMOVED_OPS: dict[str, tuple[_Replace, str]] = {
    "Affine": (_affine, "alpha beta"),
    "ConstantFill": (_constant_fill, "value dtype shape input_as_shape extra_shape"),
    "Crop": (_crop, "border scale"),
    "DynamicSlice": (_dynamic_slice, ""),
    "GivenTensorFill": (_given_tensor_fill, "values shape input_as_shape extra_shape"),
    "ImageScaler": (_image_scaler, "scale bias"),
    "ParametricSoftplus": (_scaled("Softplus"), "alpha beta"),
    "Scale": (_scale, "scale"),
    "ScaledTanh": (_scaled("Tanh"), "alpha beta"),
    "Scatter": (_scatter, "axis"),
    "ThresholdedRelu": (_thresholded_relu, "alpha"),
    "Upsample": (_upsample, "mode scales"),
}
