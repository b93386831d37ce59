"""The experimental ops that ONNX removed, written in standard ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._graph import Node, Tensor, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, rule
from ..._shapes import TO_THE_END

_Replace = Callable[[Patch, Node], Value]


@rule(ANY_OP)
def replace_removed_op(b: Patch, node: Node) -> Value | None:
    """An op that ONNX removed is written in standard ones."""
    try:
        with b.without_folding():  # an edit may yet change the shapes
            return REMOVED_OPS[node.op_type][0](b, node)
    except (KeyError, IndexError, TypeError, ValueError):
        return None  # it is not the op that its name suggests, so it stays as an unknown one


def was_removed(node: Node, opset: int) -> bool:
    """Tell the removed op from a plugin, which may share its name but hardly its attributes."""
    _, attributes = REMOVED_OPS[node.op_type]
    if node.domain not in ("", "ai.onnx") or len(node.outputs) != 1:
        return False
    if node.attributes.keys() - attributes.split():
        return False
    if node.op_type == "ThresholdedRelu":
        return opset < 10
    return opset >= {"Upsample": 10, "Scatter": 11}.get(node.op_type, 0)


def _apply(b: Patch, op: str, data: Value, numbers: Any) -> Value:
    if data.fact.dtype not in dtypes.FLOATS:
        raise Unknown
    return b.add(op, data, b.constant_like(numbers, data))


def _affine(b: Patch, node: Node) -> Value:
    scaled = _apply(b, "Mul", node.inputs[0], node.attribute("alpha", 1.0))
    return _apply(b, "Add", scaled, node.attribute("beta", 0.0))


def _scale(b: Patch, node: Node) -> Value:
    (data,) = node.inputs
    return _apply(b, "Mul", data, node.attribute("scale", 1.0))


def _image_scaler(b: Patch, node: Node) -> Value:
    bias = np.reshape(node.attribute("bias", 0.0), (-1, 1, 1))
    return _apply(b, "Add", _scale(b, node), bias)


def _scaled(op: str) -> _Replace:
    def replacement(b: Patch, node: Node) -> Value:
        inner = _apply(b, "Mul", node.inputs[0], node.attributes["beta"])
        return _apply(b, "Mul", b.add(op, inner), node.attributes["alpha"])

    return replacement


def _thresholded_relu(b: Patch, node: Node) -> Value:
    data = node.inputs[0]
    above = _apply(b, "Greater", data, node.attribute("alpha", 1.0))
    if b.opset >= 9:
        return b.Where(above, data, b.constant_like(0, data))
    # Clipped first, or -inf times 0 would give NaN.
    kept = b.Clip(data, min=min(node.attribute("alpha", 1.0), 0.0), max=float("inf"))
    return b.Mul(kept, b.Cast(above, to=data.fact.dtype))


def _crop(b: Patch, node: Node) -> Value:
    left, top, right, bottom = node.attributes["border"]
    if window := node.attribute("scale"):
        ends = [top + window[0], left + window[1]]
    else:
        ends = [-bottom or TO_THE_END, -right or TO_THE_END]
    return b.Slice(node.inputs[0], starts=[top, left], ends=ends, axes=[2, 3])


def _dynamic_slice(b: Patch, node: Node) -> Value:
    data, starts, ends = node.inputs[:3]
    bounds = {"starts": starts, "ends": ends, "axes": node.input(3)}
    if b.opset >= 10:
        return b.Slice(data, **bounds)
    return b.Slice(data, **{k: integers(v.fact.elements) for k, v in bounds.items() if v})


def _fill_shape(b: Patch, node: Node) -> Value:
    if (given := node.input(0)) is None:
        return b.ints((*node.attribute("shape", ()), *node.attribute("extra_shape", ())))
    as_shape = node.attribute("input_as_shape")
    shape = b.Cast(given, to=dtypes.INT64) if as_shape else b.Shape(given)
    extra = node.attribute("extra_shape")
    return b.Concat(shape, extra, axis=0) if extra else shape


def _constant_fill(b: Patch, node: Node) -> Value:
    shape, dtype = _fill_shape(b, node), node.attribute("dtype", dtypes.FLOAT)
    fill = np.array([node.attribute("value", 0.0)]).astype(dtypes.to_numpy(dtype))
    if b.opset >= 9:
        return b.ConstantOfShape(shape, value=Tensor.of(fill))
    if b.opset == 8:
        return b.Expand(b.constant(fill.reshape(())), shape)
    (rank,) = integers(shape.fact.shape)
    return b.Tile(b.constant(fill.reshape((1,) * rank)), shape)


def _given_tensor_fill(b: Patch, node: Node) -> Value:
    values = b.constant(node.attributes["values"], dtypes.FLOAT)
    return b.Reshape(values, _fill_shape(b, node))


def _upsample(b: Patch, node: Node) -> Value:
    data, mode = node.inputs[0], node.attribute("mode", "nearest").replace("bilinear", "linear")
    scales = node.input(1) or b.constant(node.attributes["scales"], dtypes.FLOAT)
    if b.opset == 10:
        return b.Resize(data, scales, mode=mode)
    no_roi = b.constant([], dtypes.FLOAT)
    older_way = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return b.Resize(data, no_roi, scales, mode=mode, **older_way)


def _scatter(b: Patch, node: Node) -> Value:
    return b.ScatterElements(*node.inputs, **node.attributes)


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
