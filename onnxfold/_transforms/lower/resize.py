"""Lowerings of Resize."""

from functools import reduce
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..._graph import Array, Node, Unknown, Value, dtypes, integers, node_proto, operand, static
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._runtime import RunError, Session
from .axes import Size, counting, lengths, number, regrouped, times
from .low_rank import known_sizes, sizes_of
from .pads import spread
from .sampling import taps_around

COORDINATES, ROUNDING = "coordinate_transformation_mode", "nearest_mode"
AS_TENSORFLOW: dict[str, Any] = {COORDINATES: "half_pixel", ROUNDING: "round_prefer_ceil"}
_MAX_PROBED_LENGTH = 4096
_ROUNDINGS = {  # the op, and what is added first
    "floor": ("Floor", 0),
    "ceil": ("Ceil", 0),
    "round_prefer_floor": ("Ceil", -0.5),
    "round_prefer_ceil": ("Floor", 0.5),
}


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
def resize_by_planes(b: Patch, node: Node) -> Value | None:
    """A Resize of a volume is one of each plane and one across them, and a signal's is a row's."""
    x, result = node.inputs[0], node.output.fact
    if x.fact.rank not in (3, 5) or not _is_separable(node):
        return None
    wanted = [_wanted(b, node, axis) for axis in range(x.fact.rank)]
    by_sizes = unless_empty(node.input(3)) is not None
    if x.fact.dims[:2] != result.dims[:2] or not (by_sizes or (_scales(node)[:2] == 1).all()):
        return None

    def resized(image: Value, rows: int | None, columns: int | None) -> Value:
        axes, none = (None, None, rows, columns), b.constant([], dtypes.FLOAT)
        empty = none if b.opset < 13 else Value.omitted()
        if not by_sizes:
            scales = [1 if axis is None else _scales(node)[axis] for axis in axes]
            return b.Resize(image, empty, b.constant(scales, dtypes.FLOAT), **node.attributes)
        pairs = zip(axes, lengths(b, image), strict=True)
        sizes = b.vector([size if axis is None else wanted[axis] for axis, size in pairs])
        return b.Resize(image, empty, empty, sizes, **node.attributes)

    if x.fact.rank == 3:
        return b.Squeeze(resized(b.unsqueeze(x, [2]), None, 2), axes=[2])
    batch, channels, depth, *plane = lengths(b, x)
    planes = resized(regrouped(b, x, batch, [channels, depth], *plane), 3, 4)
    y = resized(regrouped(b, planes, batch, channels, depth, wanted[3:]), 2, None)
    return regrouped(b, y, batch, channels, *wanted[2:])


def _is_separable(node: Node) -> bool:
    """Say whether the node's result is that of resizing each of its axes alone."""
    if node.attribute(COORDINATES) == "tf_crop_and_resize" or "axes" in node.attributes:
        return False
    if node.attribute("keep_aspect_ratio_policy") != "stretch":
        return False
    # How integers are rounded is not specified.
    return node.attribute("mode") == "nearest" or node.inputs[0].fact.dtype in dtypes.FLOATS


def _wanted(b: Patch, node: Node, axis: int) -> Size:
    """Give the new size of an axis. Decline if a scale may leave the size as it is."""
    x, new = node.inputs[0], node.output.fact.dims[axis]
    if sizes := unless_empty(node.input(3)):
        return new if isinstance(new, int) else b.Gather(sizes, [axis])
    scale, old = float(_scales(node)[axis]), x.fact.dims[axis]
    if 1 < scale < 2 and (not isinstance(old, int) or old == new):
        b.decline("a scale may leave its axis as long as it is, and onnxruntime then copies it")
    if isinstance(new, int):
        return new
    if scale.is_integer():
        return times(b, [lengths(b, x)[axis], int(scale)])
    return b.Cast(b.Mul(b.Cast(b.size_of(x, axis), to=dtypes.FLOAT), scale), to=dtypes.INT64)


@lowering("Resize")
def resize_as_gathers(b: Patch, node: Node) -> Value | None:
    """A Resize is a weighted sum of Gathers along each axis."""
    x, mode = node.inputs[0], node.attribute("mode")
    if not _is_separable(node):
        return None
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
        if static(sizes) is None and is_plain and not node.attribute("exclude_outside"):
            x = _at_computed_places(b, node, x, axis)
            continue
        old, new = known_sizes(sizes)
        if mode == "linear" and is_plain:
            x = _blended(
                b, x, axis, sample_places(node, old, new, scale or new / old).clip(0, old - 1)
            )
        else:
            x = _weighted(b, x, axis, _measured_weights(b, node, old, new, scale))
    return x


@lowering("Upsample")
def upsample_as_gathers(b: Patch, node: Node) -> Value | None:
    """An Upsample between known sizes is a Gather, or a blend of two, along each axis."""
    x, scales, is_nearest = (
        node.inputs[0],
        operand(node, "scales"),
        node.attribute("mode") == "nearest",
    )
    old, new = sizes_of(x), sizes_of(node.output)
    if scales is None or old == new or not (is_nearest or x.fact.dtype in dtypes.FLOATS):
        return None
    for axis, scale in enumerate(scales.constant.array()):
        places = np.minimum(np.arange(new[axis], dtype=np.float32) / scale, old[axis] - 1)
        if scale != 1 and is_nearest:
            x = b.Gather(x, places.astype(np.int64), axis=axis)
        elif scale != 1:
            x = _blended(b, x, axis, places)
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


def _at_computed_places(b: Patch, node: Node, x: Value, axis: int) -> Value:
    """Resize an axis of dynamic size. The places are worked out in float32, as onnxruntime does."""
    length, mode = _wanted(b, node, axis), node.attribute("mode")
    old, new = (number(b, size, dtypes.FLOAT) for size in (lengths(b, x)[axis], length))
    scale = b.Div(new, old) if unless_empty(node.input(3)) else float(_scales(node)[axis])
    steps, last = counting(b, length, dtypes.FLOAT), b.Sub(old, 1)
    place = b.Sub(b.Div(b.Add(steps, 0.5), scale), 0.5)
    match node.attribute(COORDINATES, "half_pixel"):
        case "pytorch_half_pixel":
            place = b.Where(b.Greater(new, 1), place, 0)
        case "asymmetric":
            place = b.Div(steps, scale)
        case "align_corners":
            place = b.Div(b.Mul(steps, last), b.Max(b.Sub(new, 1), 1))
        case "half_pixel_symmetric":
            b.decline("it is half_pixel_symmetric along a dynamic axis")

    def read(pixel: Value) -> Value:
        return b.Gather(x, b.Cast(b.Min(b.Max(pixel, 0), last), to=dtypes.INT64), axis=axis)

    if mode == "nearest":
        rounding, shift = _ROUNDINGS[node.attribute(ROUNDING, "round_prefer_floor")]
        return read(b.add(rounding, b.Add(place, shift)))
    terms, back = [], range(1, x.fact.rank - axis)
    for pixel, weight in taps_around(b, place, mode, node.attribute("cubic_coeff_a")):
        terms.append(b.Mul(read(pixel), b.unsqueeze(b.cast(weight, x.fact.dtype), back)))
    return reduce(b.Add, terms)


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
