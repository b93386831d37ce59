"""Lowerings of Resize."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..._graph import Array, Node, Unknown, Value, dtypes, integers, node_proto
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._runtime import RunError, Session
from .low_rank import known_sizes
from .pads import spread

COORDINATES, ROUNDING = "coordinate_transformation_mode", "nearest_mode"
AS_TENSORFLOW: dict[str, Any] = {COORDINATES: "half_pixel", ROUNDING: "round_prefer_ceil"}
_MAX_PROBED_LENGTH = 4096


@lowering("Resize")
def resize_every_axis(b: Patch, node: Node) -> Value | None:
    """A Resize with `axes` is given a scale or a size for every axis."""
    if not node.attribute("axes") or node.attribute("keep_aspect_ratio_policy") != "stretch":
        return None
    x, rank = node.inputs[0], node.inputs[0].fact.rank
    axes = [x.fact.axis(axis) for axis in node.attributes["axes"]]
    roi, scales, sizes = (unless_empty(node.input(position)) for position in (1, 2, 3))
    if node.attribute(COORDINATES) != "tf_crop_and_resize":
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
def resize_by_half_pixels(b: Patch, node: Node) -> Value | None:
    """TensorFlow's nearest Resize, and a symmetric one by whole factors, are half_pixel."""
    if samples_like_tensorflow(node):
        return b.remake(node, *node.inputs, **AS_TENSORFLOW).output
    if node.attribute(COORDINATES) != "half_pixel_symmetric" or (_scales(node) % 1).any():
        return None
    return b.remake(node, *node.inputs, coordinate_transformation_mode="half_pixel").output


@lowering("Resize")
def resize_as_gathers(b: Patch, node: Node) -> Value | None:
    """A Resize between known sizes is a weighted sum of Gathers along each axis."""
    x, mode = node.inputs[0], node.attribute("mode")
    if node.attribute(COORDINATES) == "tf_crop_and_resize" or "axes" in node.attributes:
        return None
    if node.attribute("keep_aspect_ratio_policy") != "stretch":
        return None
    if mode != "nearest" and x.fact.dtype not in dtypes.FLOATS:
        return None  # how integers are rounded is not specified
    if x.fact.dims == node.output.fact.dims:
        return None  # onnxruntime then copies the data, whatever the scales
    scales = None if unless_empty(node.input(3)) else _scales(node)
    is_plain = node.attribute(COORDINATES) != "tf_half_pixel_for_nn" and not node.attribute(
        "antialias"
    )
    for axis, sizes in enumerate(zip(x.fact.dims, node.output.fact.dims, strict=True)):
        scale = None if scales is None else float(scales[axis])
        if sizes[0] == sizes[1] and scale in (None, 1):
            continue
        old, new = known_sizes(sizes)
        if mode == "linear" and is_plain:
            x = _blended(
                b, x, axis, sample_places(node, old, new, scale or new / old).clip(0, old - 1)
            )
        else:
            x = _weighted(b, x, axis, _measured_weights(b, node, old, new, scale))
    return x


@lowering("Resize")
def resize_last_axes(b: Patch, node: Node) -> Value | None:
    """A Resize has the axes that it changes last, between two Transposes."""
    scales, (data, region) = _scales(node), node.inputs[:2]
    if node.attribute(COORDINATES) == "tf_crop_and_resize" or scales[-1] != 1:
        return None
    order = np.argsort(scales != 1, kind="stable")
    moved = b.Transpose(data, perm=order.tolist())
    resized = b.remake(node, moved, region, b.constant(scales[order])).output
    return b.Transpose(resized, perm=np.argsort(order).tolist())


def _blended(b: Patch, x: Value, axis: int, places: Array) -> Value:
    """Interpolate linearly between the two elements around each of the places."""
    below = np.floor(places).astype(np.int64)
    share = (places - below).reshape(-1, *[1] * (x.fact.rank - 1 - axis))
    above = np.minimum(below + 1, integers(x.fact.dims[axis : axis + 1])[0] - 1)
    low, high = (b.Gather(x, indices, axis=axis) for indices in (below, above))
    return b.Add(b.Mul(low, 1 - share), b.Mul(high, share))


def _weighted(b: Patch, x: Value, axis: int, weights: Array) -> Value:
    """Sum the elements of an axis by each row of the weights."""
    count = np.count_nonzero(weights, axis=1).max(initial=1)
    # A row with fewer sources repeats them at a share of their weight: 0 times infinity is NaN.
    sources = np.array([np.resize(np.flatnonzero(row), count) for row in weights], np.int64)
    if count == 1:
        return b.Gather(x, sources.reshape(-1), axis=axis)
    repeats = (sources[:, :, None] == sources[:, None, :]).sum(axis=2)
    shares = np.take_along_axis(weights, sources, axis=1) / repeats
    shares = shares.reshape(*shares.shape, *[1] * (x.fact.rank - axis - 1))
    terms = b.Mul(b.Gather(x, sources, axis=axis), shares)
    return b.ReduceSum(terms, axes=[axis + 1], keepdims=0)


def _measured_weights(b: Patch, node: Node, old: int, new: int, scale: float | None) -> Array:
    """Resize the identity matrix in onnxruntime, which shows the weights of each output element."""
    if old == new:
        raise Unknown  # alone, onnxruntime would copy this axis
    if old > _MAX_PROBED_LENGTH:
        b.decline(f"an axis is longer than {_MAX_PROBED_LENGTH}")
    operands = ["x", "none", "to"] if scale else ["x", "none", "none", "to"]
    target = np.array([1, scale], "f") if scale else np.array([old, new])
    arrays = {"x": np.eye(old, dtype="f"), "none": np.zeros(0, "f"), "to": target}
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    result = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node_proto(node, operands, ["y"])], "probe", [], [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", b.opset)], ir_version=8)
    try:
        columns: Array = Session(model.SerializeToString(), threads=1).run({})[0]
    except RunError:
        raise Unknown from None
    return columns.T


def _scales(node: Node) -> Array:
    """Return the constant scale of each axis, or raise Unknown if it is resized in another way."""
    scales = unless_empty(node.input(2))
    if scales is None or "axes" in node.attributes:
        raise Unknown
    if scales.tensor is None:
        raise Unknown("its scales are computed at run time")
    return scales.tensor.array()


def unless_empty(value: Value | None) -> Value | None:
    """Return an input of a Resize, which is left out by being absent or by being empty."""
    return value if value and value.fact.size != 0 else None


def samples_like_tensorflow(node: Node) -> bool:
    """Say whether a Resize picks the elements that it would with the attributes `AS_TENSORFLOW`."""
    sampling = tuple(map(node.attribute, ("mode", COORDINATES, ROUNDING)))
    return sampling == ("nearest", "tf_half_pixel_for_nn", "floor")


def sample_places(node: Node, old: int, new: int, scale: float) -> Array:
    """Return where in the input each element of the output lies, along one axis."""
    place = np.arange(new, dtype=np.float64)
    centred: Array = (place + 0.5) / scale - 0.5
    match node.attribute(COORDINATES, "half_pixel"):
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
