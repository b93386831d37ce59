"""The second stage of a detector, for runtimes that have neither RoiAlign nor a flexible If."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._dims import Dim, divide_exactly
from ..._graph import If, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .building import cast, number_like, unsqueeze
from .safety import cannot_fail


@lowering("If")
def drop_no_boxes_branch(node: Node, patch: Patch) -> list[Value] | None:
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
    return patch.inline(selecting)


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
def roi_align_as_gathers(node: Node, patch: Patch) -> Value | None:
    """RoiAlign with a fixed number of samples gathers the four pixels around each of them."""
    op, (x, rois, images) = patch.op, node.inputs
    ratio = node.attribute("sampling_ratio")
    if ratio < 1 or node.attribute("mode") != "avg":
        return None
    channels, height, width = integers(x.fact.dims[1:])
    rows, columns = (node.attribute(f"output_{side}", 1) for side in ("height", "width"))
    pixels = op.Reshape(op.Transpose(x, perm=[0, 2, 3, 1]), [-1, channels])
    first = op.Mul(unsqueeze(patch, images, [1, 2]), height * width)
    corners = op.Mul(rois, node.attribute("spatial_scale"))
    total = None
    for down, across in product(
        _neighbours(node, patch, corners, 1, rows, height),
        _neighbours(node, patch, corners, 0, columns, width),
    ):
        row = op.Add(first, op.Mul(unsqueeze(patch, down.pixel, [2]), width))
        picked = op.Gather(pixels, op.Add(row, unsqueeze(patch, across.pixel, [1])))
        weights = unsqueeze(patch, down.weight, [2, 3]), unsqueeze(patch, across.weight, [1, 3])
        term = op.Mul(picked, op.Mul(*weights))
        total = op.Add(total, term) if total else term
    bins = op.Reshape(total, [-1, rows, ratio, columns, ratio, channels])
    return op.Transpose(op.ReduceMean(bins, axes=[2, 4], keepdims=0), perm=[0, 3, 1, 2])


def _neighbours(
    node: Node, patch: Patch, corners: Value, column: int, bins: int, size: int
) -> list[_Neighbour]:
    """A sample more than a pixel outside the image counts as 0, and any other is moved into it."""
    op, count = patch.op, bins * node.attributes["sampling_ratio"]
    start, end = (op.Gather(corners, [each], axis=1) for each in (column, column + 2))
    extent = op.Sub(end, start)
    default = "half_pixel" if patch.opset >= 16 else "output_half_pixel"
    if node.attribute("coordinate_transformation_mode", default) == "half_pixel":
        start = op.Sub(start, 0.5)
    else:
        extent = op.Max(extent, 1)
    shares = number_like(patch, (np.arange(count) + 0.5) / count, corners)
    place = op.Add(start, op.Mul(extent, shares))
    is_outside = op.Or(op.Greater(-1, place), op.Greater(place, size))
    counts = op.Sub(1, cast(patch, is_outside, corners.fact.dtype))
    place = op.Clip(place, min=0.0, max=size - 1.0)
    low = op.Floor(place)
    high, beyond = op.Min(op.Add(low, 1), size - 1), op.Mul(op.Sub(place, low), counts)
    return [
        _Neighbour(cast(patch, low, dtypes.INT64), op.Sub(counts, beyond)),
        _Neighbour(cast(patch, high, dtypes.INT64), beyond),
    ]
