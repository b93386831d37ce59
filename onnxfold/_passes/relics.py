"""The experimental ops that ONNX removed, written in standard ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._graph import Graph, Model, Node, Tensor, Unknown, Value, dtypes, integers, replace
from .._rules import Edit
from .._shapes import TO_THE_END, Propagator
from .._storage import Spill

_Replace = Callable[[Node, Edit], Value]


def replace_relics(model: Model) -> None:
    local = {function.name for function in model.header.functions if not function.domain}
    relics = [n for n in model.graph.walk() if _is_relic(n, model.opset) and n.op_type not in local]
    if not relics:
        return
    facts = Propagator(model)
    edit, pending = Edit(facts, Spill(), None), set(relics)

    def visit(graph: Graph) -> None:
        for node in graph:
            facts.infer(node, visit)
            if node in pending:
                edit.anchor = node
                try:
                    replace(node, [_RELICS[node.op_type][0](node, edit)])
                    model.repairs.append(f"Replaced the removed op {node}.")
                except (Unknown, KeyError, IndexError, TypeError, ValueError):
                    pass  # it is not the op that its name suggests, so it stays as an unknown one
                edit.discard()

    visit(model.graph)


def _is_relic(node: Node, opset: int) -> bool:
    """A user's plugin may share a name, but hardly the attributes too."""
    if node.op_type not in _RELICS or node.domain not in ("", "ai.onnx") or node.kept:
        return False
    if len(node.outputs) != 1 or not node.attributes.keys() <= {*_RELICS[node.op_type][1].split()}:
        return False
    if node.op_type == "ThresholdedRelu":
        return opset < 10
    return opset >= {"Upsample": 10, "Scatter": 11}.get(node.op_type, 0)


def _apply(op: str, data: Value, numbers: Any, edit: Edit) -> Value:
    if data.fact.dtype not in dtypes.FLOATS:
        raise Unknown
    return edit.add(op, data, edit.constant(numbers, data.fact.dtype))


def _affine(node: Node, edit: Edit) -> Value:
    scaled = _apply("Mul", node.inputs[0], node.attribute("alpha", 1.0), edit)
    return _apply("Add", scaled, node.attribute("beta", 0.0), edit)


def _scale(node: Node, edit: Edit) -> Value:
    (data,) = node.inputs
    return _apply("Mul", data, node.attribute("scale", 1.0), edit)


def _image_scaler(node: Node, edit: Edit) -> Value:
    bias = np.reshape(node.attribute("bias", 0.0), (-1, 1, 1))
    return _apply("Add", _scale(node, edit), bias, edit)


def _scaled(op: str) -> _Replace:
    def replacement(node: Node, edit: Edit) -> Value:
        inner = _apply("Mul", node.inputs[0], node.attributes["beta"], edit)
        return _apply("Mul", edit.add(op, inner), node.attributes["alpha"], edit)

    return replacement


def _thresholded_relu(node: Node, edit: Edit) -> Value:
    data = node.inputs[0]
    above = _apply("Greater", data, node.attribute("alpha", 1.0), edit)
    if edit.opset >= 9:
        return edit.add("Where", above, data, edit.constant(0, data.fact.dtype))
    # Clipped first, or -inf times 0 would give NaN.
    kept = edit.add("Clip", data, min=min(node.attribute("alpha", 1.0), 0.0), max=float("inf"))
    return edit.add("Mul", kept, edit.add("Cast", above, to=data.fact.dtype))


def _crop(node: Node, edit: Edit) -> Value:
    left, top, right, bottom = node.attributes["border"]
    if window := node.attribute("scale"):
        ends = [top + window[0], left + window[1]]
    else:
        ends = [-bottom or TO_THE_END, -right or TO_THE_END]
    return edit.add("Slice", node.inputs[0], starts=[top, left], ends=ends, axes=[2, 3])


def _dynamic_slice(node: Node, edit: Edit) -> Value:
    data, starts, ends = node.inputs[:3]
    bounds = {"starts": starts, "ends": ends, "axes": node.input(3)}
    if edit.opset >= 10:
        return edit.add("Slice", data, **bounds)
    return edit.add(
        "Slice", data, **{k: v and integers(v.fact.contents) for k, v in bounds.items()}
    )


def _fill_shape(node: Node, edit: Edit) -> Value:
    if (given := node.input(0)) is None:
        return edit.ints((*node.attribute("shape", ()), *node.attribute("extra_shape", ())))
    as_shape = node.attribute("input_as_shape")
    shape = edit.add("Cast", given, to=dtypes.INT64) if as_shape else edit.add("Shape", given)
    extra = node.attribute("extra_shape")
    return edit.add("Concat", shape, edit.ints(extra), axis=0) if extra else shape


def _constant_fill(node: Node, edit: Edit) -> Value:
    shape, dtype = _fill_shape(node, edit), node.attribute("dtype", dtypes.FLOAT)
    fill = np.array([node.attribute("value", 0.0)]).astype(dtypes.to_numpy(dtype))
    if edit.opset >= 9:
        return edit.add("ConstantOfShape", shape, value=Tensor.of(fill))
    if edit.opset == 8:
        return edit.add("Expand", edit.constant(fill.reshape(())), shape)
    (rank,) = integers(shape.fact.shape)
    return edit.add("Tile", edit.constant(fill.reshape((1,) * rank)), shape)


def _given_tensor_fill(node: Node, edit: Edit) -> Value:
    values = edit.constant(node.attributes["values"], dtypes.FLOAT)
    return edit.add("Reshape", values, _fill_shape(node, edit))


def _upsample(node: Node, edit: Edit) -> Value:
    data, mode = node.inputs[0], node.attribute("mode", "nearest").replace("bilinear", "linear")
    scales = node.input(1) or edit.constant(node.attributes["scales"], dtypes.FLOAT)
    if edit.opset == 10:
        return edit.add("Resize", data, scales, mode=mode)
    no_roi = edit.constant([], dtypes.FLOAT)
    older_way = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return edit.add("Resize", data, no_roi, scales, mode=mode, **older_way)


def _scatter(node: Node, edit: Edit) -> Value:
    return edit.add("ScatterElements", *node.inputs, **node.attributes)


# Each with the attributes that it may have.
_RELICS: dict[str, tuple[_Replace, str]] = {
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
