"""The second stage of a detector, for runtimes that have neither RoiAlign nor a flexible If."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._dims import Dim, divide_exactly
from ..._graph import If, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .safety import cannot_fail


@lowering("If")
def drop_no_boxes_branch(b: Patch, node: Node) -> list[Value] | None:
    """An If that spares NonMaxSuppression an empty input goes, since that selects nothing too."""
    spared, selecting = If(node).branches
    test = node.inputs[0].made_by("Equal")
    if not test or scalar(test.inputs[1]) != 0 or [v.fact.shape for v in spared.outputs] != [(0,)]:
        return None
    boxes = _boxes_of(selecting.outputs[0])
    (tested,) = test.inputs[0].fact.elements
    factor = None if boxes is None else divide_exactly(tested, boxes)
    if not isinstance(factor, int) or not all(map(cannot_fail, selecting)):
        return None
    return b.inline(selecting)


def _boxes_of(column: Value) -> Dim | None:
    """The number of boxes from which these indices were selected."""
    gather = column.made_by("Gather")
    if not gather or (gather.attribute("axis"), column.fact.rank) != (1, 1):
        return None
    selection = gather.inputs[0].made_by("NonMaxSuppression")
    return selection.inputs[0].fact.dims[1] if selection else None


class _Neighbour(NamedTuple):
    """For each roi and each of its samples along one axis."""

    pixel: Value
    weight: Value


@lowering("RoiAlign")
def roi_align_as_gathers(b: Patch, node: Node) -> Value | None:
    """RoiAlign with a fixed number of samples gathers the four pixels around each of them."""
    x, rois, images = node.inputs
    ratio = node.attribute("sampling_ratio")
    if ratio < 1 or node.attribute("mode") != "avg":
        return None
    channels, height, width = integers(x.fact.dims[1:])
    rows, columns = (node.attribute(f"output_{side}", 1) for side in ("height", "width"))
    pixels = b.Reshape(b.Transpose(x, perm=[0, 2, 3, 1]), [-1, channels])
    first = b.Mul(b.unsqueeze(images, [1, 2]), height * width)
    corners = b.Mul(rois, node.attribute("spatial_scale"))
    total = None
    for down, across in product(
        _neighbours(b, node, corners, 1, rows, height),
        _neighbours(b, node, corners, 0, columns, width),
    ):
        row = b.Add(first, b.Mul(b.unsqueeze(down.pixel, [2]), width))
        picked = b.Gather(pixels, b.Add(row, b.unsqueeze(across.pixel, [1])))
        weights = b.unsqueeze(down.weight, [2, 3]), b.unsqueeze(across.weight, [1, 3])
        term = b.Mul(picked, b.Mul(*weights))
        total = b.Add(total, term) if total else term
    bins = b.Reshape(total, [-1, rows, ratio, columns, ratio, channels])
    return b.Transpose(b.ReduceMean(bins, axes=[2, 4], keepdims=0), perm=[0, 3, 1, 2])


def _neighbours(
    b: Patch, node: Node, corners: Value, column: int, bins: int, size: int
) -> list[_Neighbour]:
    """A sample more than a pixel outside the image counts as 0, and any other is moved into it."""
    count = bins * node.attributes["sampling_ratio"]
    start, end = (b.Gather(corners, [each], axis=1) for each in (column, column + 2))
    extent = b.Sub(end, start)
    default = "half_pixel" if b.opset >= 16 else "output_half_pixel"
    if node.attribute("coordinate_transformation_mode", default) == "half_pixel":
        start = b.Sub(start, 0.5)
    else:
        extent = b.Max(extent, 1)
    shares = b.constant_like((np.arange(count) + 0.5) / count, corners)
    place = b.Add(start, b.Mul(extent, shares))
    is_outside = b.Or(b.Greater(-1, place), b.Greater(place, size))
    counts = b.Sub(1, b.cast(is_outside, corners.fact.dtype))
    place = b.Clip(place, min=0.0, max=size - 1.0)
    low = b.Floor(place)
    high, beyond = b.Min(b.Add(low, 1), size - 1), b.Mul(b.Sub(place, low), counts)
    return [
        _Neighbour(b.cast(low, dtypes.INT64), b.Sub(counts, beyond)),
        _Neighbour(b.cast(high, dtypes.INT64), beyond),
    ]
