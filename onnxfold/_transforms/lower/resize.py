"""Lowerings of Resize."""

import numpy as np
from onnx import helper, numpy_helper

from ..._graph import Array, Node, Unknown, Value, dtypes, integers, node_proto
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._runtime import RunError, Session
from .pads import spread

_COORDINATES = "coordinate_transformation_mode"
_MAX_PROBED_LENGTH = 4096


@lowering("Resize")
def resize_every_axis(b: Patch, node: Node) -> Value | None:
    """A Resize with `axes` is given a scale or a size for every axis."""
    if not node.attribute("axes") or not _stretches(node):
        return None
    x, rank = node.inputs[0], node.inputs[0].fact.rank
    axes = [x.fact.axis(axis) for axis in node.attributes["axes"]]
    roi, scales, sizes = (_given(node, position) for position in (1, 2, 3))
    if node.attribute(_COORDINATES) != "tf_crop_and_resize":
        roi = None  # no other mode reads it, so it may have any shape
    if roi:
        whole = b.constant_like([0] * rank + [1] * rank, roi)
        roi = spread(b, roi, [*axes, *(axis + rank for axis in axes)], whole)
    if scales:
        scales = spread(b, scales, axes, b.constant_like([1] * rank, scales))
    if sizes:
        sizes = spread(b, sizes, axes, b.Shape(x))
    inputs = (value or Value.omitted() for value in (roi, scales, sizes))
    return b.remake(node, x, *inputs, axes=None).output


@lowering("Resize")
def linear_resize_as_gathers(b: Patch, node: Node) -> Value | None:
    """A linear Resize between known sizes blends two Gathers along each axis."""
    x = node.inputs[0]
    if node.attribute("mode") != "linear" or node.attribute("antialias"):
        return None
    if b.opset < 11 or node.attribute("axes") or not _stretches(node):
        return None
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    if x.fact.dims == node.output.fact.dims:
        return None  # onnxruntime then copies the data, whatever the scales
    scales = _given(node, 2)
    for axis, sizes in enumerate(zip(x.fact.dims, node.output.fact.dims, strict=True)):
        scale = float(scales.constant.array()[axis]) if scales else None
        if sizes[0] == sizes[1] and scale in (None, 1):
            continue
        old, new = integers(sizes)
        places = np.clip(sample_places(node, old, new, scale or new / max(old, 1)), 0, old - 1)
        below = np.floor(places).astype(np.int64)
        share = (places - below).reshape(-1, *[1] * (x.fact.rank - 1 - axis))
        low, high = (b.Gather(x, np.minimum(below + step, old - 1), axis=axis) for step in (0, 1))
        x = b.Add(b.Mul(low, 1 - share), b.Mul(high, share))
    return x


def _given(node: Node, position: int) -> Value | None:
    value = node.input(position)
    return value if value and value.fact.size != 0 else None


def _stretches(node: Node) -> bool:
    return bool(node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch")


def sample_places(node: Node, old: int, new: int, scale: float) -> Array:
    """Where in the input each element of the output lies."""
    place = np.arange(new, dtype=np.float64)
    centred: Array = (place + 0.5) / scale - 0.5
    match node.attribute(_COORDINATES, "half_pixel"):
        case "half_pixel":
            return centred
        case "pytorch_half_pixel":
            return centred * (new > 1)
        case "half_pixel_symmetric":
            return centred + (old - new / scale) / 2
        case "asymmetric":
            return place / scale
        case "align_corners":
            return place * (old - 1) / max(new - 1, 1)
    raise Unknown


def _is_nearest(node: Node) -> bool:
    return bool(node.attribute("mode", "nearest") == "nearest")


def _scales(node: Node) -> dtypes.Array:
    """One for each axis."""
    scales = node.input(2)
    if scales is None or node.input(3) or "axes" in node.attributes:
        raise Unknown
    return scales.constant.array()


@lowering("Resize")
def resize_by_half_pixels(b: Patch, node: Node) -> Value | None:
    """TensorFlow's nearest Resize, and a symmetric one by whole factors, are half_pixel."""
    coordinates, changes = node.attribute(_COORDINATES), {_COORDINATES: "half_pixel"}
    if coordinates == "tf_half_pixel_for_nn":
        if not _is_nearest(node) or node.attribute("nearest_mode") != "floor":
            return None
        changes["nearest_mode"] = "round_prefer_ceil"
    elif coordinates != "half_pixel_symmetric" or (_scales(node) % 1).any():
        return None
    return b.remake(node, *node.inputs, **changes).output


@lowering("Resize")
def resize_last_axes(b: Patch, node: Node) -> Value | None:
    """A Resize has the axes that it changes last, between two Transposes."""
    scales, (data, region) = _scales(node), node.inputs[:2]
    if node.attribute(_COORDINATES) == "tf_crop_and_resize" or scales[-1] != 1:
        return None
    order = np.argsort(scales != 1, kind="stable")
    moved = b.Transpose(data, perm=order.tolist())
    resized = b.remake(node, moved, region, b.constant(scales[order])).output
    return b.Transpose(resized, perm=np.argsort(order).tolist())


@lowering("Resize")
def resize_by_measured_weights(b: Patch, node: Node) -> Value | None:
    """A Resize of known sizes, antialiased or not, is a weighted sum of Gathers along each axis."""
    data = node.inputs[0]
    if node.attribute(_COORDINATES) == "tf_crop_and_resize" or "axes" in node.attributes:
        return None
    if node.attribute("keep_aspect_ratio_policy") != "stretch":
        return None
    if not _is_nearest(node) and data.fact.dtype not in dtypes.FLOATS:
        return None
    scales = None if node.input(3) else _scales(node)
    for axis, pair in enumerate(zip(data.fact.dims, node.output.fact.dims, strict=True)):
        if pair[0] != pair[1] or (scales is not None and scales[axis] != 1):
            old, new = integers(pair)
            if old == new:  # alone, onnxruntime would copy this axis
                return None
            target = np.array([old, new]) if scales is None else np.array([1, scales[axis]], "f")
            data = _weighted(b, data, axis, _weights(node, old, target, b.opset))
    return data


def _weights(node: Node, length: int, target: dtypes.Array, opset: int) -> dtypes.Array:
    """A row for each output element. A Resize is linear, so the identity matrix shows them all."""
    if not 0 < length <= _MAX_PROBED_LENGTH:
        raise Unknown
    operands = ["x", "none", "to"] if target.dtype.kind == "f" else ["x", "none", "none", "to"]
    arrays = {"x": np.eye(length, dtype="f"), "none": np.zeros(0, "f"), "to": target}
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    result = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node_proto(node, operands, ["y"])], "probe", [], [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    try:
        columns: dtypes.Array = Session(model.SerializeToString(), threads=1).run({})[0]
    except RunError:
        raise Unknown from None
    return columns.T


def _weighted(b: Patch, data: Value, axis: int, weights: dtypes.Array) -> Value:
    """Rows with fewer sources repeat them at a share of their weight: 0 times infinity is NaN."""
    count = np.count_nonzero(weights, axis=1).max(initial=1)
    sources = np.array([np.resize(np.flatnonzero(row), count) for row in weights], np.int64)
    if count == 1:
        return b.Gather(data, sources.reshape(-1), axis=axis)
    repeats = (sources[:, :, None] == sources[:, None, :]).sum(axis=2)
    shares = np.take_along_axis(weights, sources, axis=1) / repeats
    shares = shares.reshape(*shares.shape, *[1] * (data.fact.rank - axis - 1))
    terms = b.Mul(b.Gather(data, sources, axis=axis), shares)
    return b.ReduceSum(terms, axes=[axis + 1], keepdims=0)
