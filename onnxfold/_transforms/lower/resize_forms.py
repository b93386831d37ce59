"""Resize without its newer attributes, or without Resize."""

import numpy as np

from ..._graph import Array, Node, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .layout import spread

_COORDINATES = "coordinate_transformation_mode"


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
