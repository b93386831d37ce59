"""Lowerings of the ops of a detector's second stage: RoiAlign, NonZero and NonMaxSuppression."""

import math
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from ..._dims import Dim, divide_exactly
from ..._graph import Fact, Graph, If, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .axes import Size, lengths, number, plus, regrouped, times
from .safety import cannot_fail
from .slices import cut


@lowering("If")
def drop_no_boxes_branch(b: Patch, node: Node) -> list[Value] | None:
    """An If that skips NonMaxSuppression for no boxes goes, since that selects nothing too."""
    skipping, selecting = If(node).branches
    test = node.inputs[0].made_by("Equal")
    if (
        not test
        or scalar(test.inputs[1]) != 0
        or [v.fact.shape for v in skipping.outputs] != [(0,)]
    ):
        return None
    boxes = _boxes_of(selecting.outputs[0])
    (tested,) = test.inputs[0].fact.elements
    factor = None if boxes is None else divide_exactly(tested, boxes)
    if not isinstance(factor, int) or factor == 0 or not all(map(cannot_fail, selecting)):
        return None
    return b.inline(selecting)


def _boxes_of(column: Value) -> Dim | None:
    """Return the number of boxes from which NonMaxSuppression selected these indices."""
    gather = column.made_by("Gather")
    if not gather or (gather.attribute("axis"), column.fact.rank) != (1, 1):
        return None
    selection = gather.inputs[0].made_by("NonMaxSuppression")
    return selection.inputs[0].fact.dims[1] if selection else None


class _Neighbour(NamedTuple):
    """Holds a pixel's index and its weight, for each box and each of its samples along one axis."""

    pixel: Value
    weight: Value


@lowering("RoiAlign")
def roi_align_as_gathers(b: Patch, node: Node) -> Value:
    """RoiAlign with a fixed number of samples gathers the four pixels around each of them."""
    x, rois, images = node.inputs
    ratio = node.attribute("sampling_ratio")
    if ratio < 1:
        b.decline("its sampling_ratio is 0, so the number of samples depends on the boxes")
    combine, pool = (
        ("Add", "ReduceMean") if node.attribute("mode") == "avg" else ("Max", "ReduceMax")
    )
    batch, channels, height, width = lengths(b, x)
    rows, columns = (node.attribute(f"output_{side}") for side in ("height", "width"))
    pixels = regrouped(b, b.Transpose(x, perm=[0, 2, 3, 1]), [batch, height, width], channels)
    first = b.Mul(b.unsqueeze(images, [1, 2]), number(b, times(b, [height, width])))
    corners = b.Mul(rois, node.attribute("spatial_scale"))
    terms = []
    for down, across in product(
        _neighbours(b, node, corners, 1, rows, height),
        _neighbours(b, node, corners, 0, columns, width),
    ):
        row = b.Add(first, b.Mul(b.unsqueeze(down.pixel, [2]), number(b, width)))
        picked = b.Gather(pixels, b.Add(row, b.unsqueeze(across.pixel, [1])))
        weights = b.unsqueeze(down.weight, [2, 3]), b.unsqueeze(across.weight, [1, 3])
        terms.append(b.Mul(picked, b.Mul(*weights)))
    total = reduce(partial(b.add, combine), terms)
    bins = regrouped(b, total, lengths(b, total)[0], rows, ratio, columns, ratio, channels)
    return b.Transpose(b.add(pool, bins, axes=[2, 4], keepdims=0), perm=[0, 3, 1, 2])


def _neighbours(
    b: Patch, node: Node, corners: Value, column: int, bins: int, length: Size
) -> list[_Neighbour]:
    """Give the pixels before and after each sample along one axis.

    A sample more than a pixel outside the image counts as 0, and any other is moved into it.
    """
    count = bins * node.attributes["sampling_ratio"]
    start, end = (b.Gather(corners, [each], axis=1) for each in (column, column + 2))
    extent = b.Sub(end, start)
    size, last = (number(b, each, corners.fact.dtype) for each in (length, plus(b, length, -1)))
    default = "half_pixel" if b.opset >= 16 else "output_half_pixel"
    if node.attribute("coordinate_transformation_mode", default) == "half_pixel":
        start = b.Sub(start, 0.5)
    else:
        extent = b.Max(extent, 1)
    shares = b.constant_like((np.arange(count) + 0.5) / count, corners)
    place = b.Add(start, b.Mul(extent, shares))
    is_outside = b.Or(b.Greater(-1, place), b.Greater(place, size))
    counts = b.Sub(1, b.cast(is_outside, corners.fact.dtype))
    place = b.Min(b.Max(place, 0), last)
    low = b.Floor(place)
    high, beyond = b.Min(b.Add(low, 1), last), b.Mul(b.Sub(place, low), counts)
    return [
        _Neighbour(b.cast(low, dtypes.INT64), b.Sub(counts, beyond)),
        _Neighbour(b.cast(high, dtypes.INT64), beyond),
    ]


def _is_nested(node: Node) -> bool:
    """Say whether it is in an If or a Loop, where a computed count is refused too."""
    assert node.graph
    return node.graph.owner is not None


@lowering("NonZero")
def nonzero_by_scatter(b: Patch, node: Node) -> Value | None:
    """NonZero moves the places of true elements to the front, and cuts off the others."""
    data = node.inputs[0]
    if data.fact.rank == 0 or _is_nested(node):
        return None
    flat = b.Reshape(b.cast(data, dtypes.BOOL), [-1])
    places, so_far = b.positions(flat, 0), b.CumSum(b.cast(flat, dtypes.INT64), 0)
    count = b.Gather(b.Concat([0], so_far, axis=0), [-1])
    # The others go behind, so that no place is written twice.
    moves = b.Where(flat, b.Sub(so_far, 1), b.Add(count, b.Sub(places, so_far)))
    chosen = b.Slice(b.ScatterElements(places, moves, places), starts=[0], ends=count, axes=[0])
    sizes = [b.Max(b.size_of(data, axis), 1) for axis in range(data.fact.rank)]
    rows = [chosen]
    if len(sizes) > 1:
        steps = (b.product_of(sizes[axis + 1 :]) for axis in range(len(sizes)))
        rows = [b.Mod(b.Div(chosen, s), size) for s, size in zip(steps, sizes, strict=True)]
    return b.stack(rows)


@lowering("NonMaxSuppression")
def boxes_by_corners(b: Patch, node: Node) -> Value | None:
    """Boxes that are given by their centres and sizes are given by their corners."""
    if not node.attribute("center_point_box"):
        return None
    boxes, *others = node.inputs
    centres, halves = cut(b, boxes, 2, 0, 2), b.Mul(cut(b, boxes, 2, 2, 4), 0.5)
    halves = b.Relu(halves)  # a box of a negative size overlaps no other
    corners = b.Concat(b.Sub(centres, halves), b.Add(centres, halves), axis=2)
    return b.remake(node, corners, *others, center_point_box=None).output


@lowering("NonMaxSuppression")
def suppress_in_a_loop(b: Patch, node: Node) -> Value | None:
    """NonMaxSuppression is a Loop that takes each class's best box, and strikes out its like."""
    (boxes, scores), limit = node.inputs[:2], node.input(2)
    if limit is None or _is_nested(node):
        return None
    if node.attribute("center_point_box"):
        b.decline("its boxes are given by their centres")
    most = max(integers(limit.fact.known_elements)[0], 0)  # of each class
    # One box more, which is never taken, so that there is a best one even if there are none.
    boxes = b.Pad(boxes, pads=[0, 0, 0, 0, 1, 0])
    floor = node.input(4)
    alive = b.Greater(scores, floor) if floor else b.Equal(scores, scores)
    alive = b.Cast(b.Pad(b.Cast(alive, to=dtypes.FLOAT), pads=[0] * 5 + [1]), to=dtypes.BOOL)
    scores = b.Pad(b.Max(scores, np.finfo(np.float32).min), pads=[0] * 5 + [1])
    iterations = b.Min(b.size_of(scores, 2), most)
    sizes = b.vector([b.size_of(scores, 0), b.size_of(scores, 1), iterations])
    taken = b.Expand(b.ints(-1), sizes)
    body = _greedy_step(b, boxes, scores, node.input(3), [alive, taken])
    inputs = [b.Reshape(iterations, []), b.constant(True), alive, taken]
    final = b.insert(Node("Loop", inputs, 2, {"body": body})).outputs[1]
    final.fact, final.source = taken.fact._replace(known_elements=None), scores.source
    found = b.Transpose(b.NonZero(b.Greater(final, -1)))
    numbers = b.Unsqueeze(b.GatherND(final, found), axes=[1])
    return b.Concat(b.Gather(found, [0, 1], axis=1), numbers, axis=1)


def _greedy_step(
    b: Patch, boxes: Value, scores: Value, overlap: Value | None, states: list[Value]
) -> Graph:
    """Build the Loop's body. It carries the boxes that are left, and those taken, padded by -1."""
    corners = b.Gather(boxes, [0, 1], axis=2), b.Gather(boxes, [2, 3], axis=2)
    low, high = b.Min(*corners), b.Max(*corners)
    area = _area(b, b.Sub(high, low))
    numbers, slots = b.positions(scores, 2), b.positions(states[1], 2)
    body = Graph()
    iteration, _, alive, taken = body.inputs = [Value() for _ in range(4)]
    facts = Fact(dtypes.INT64, ()), Fact(dtypes.BOOL, ()), *(state.fact for state in states)
    for value, fact in zip(body.inputs, facts, strict=True):
        value.fact = fact._replace(known_elements=None)

    b = b.within(body)
    best = b.ArgMax(b.Where(alive, scores, -math.inf), axis=2)
    is_best = b.And(alive, b.Equal(numbers, best))
    took_one = b.ReduceMax(b.Cast(is_best, to=dtypes.FLOAT), axes=[2])
    is_slot = b.And(b.Equal(slots, iteration), b.Greater(took_one, 0))

    def of_best(value: Value) -> Value:
        return b.Unsqueeze(b.GatherND(value, best, batch_dims=1), axes=[2])

    def of_all(value: Value) -> Value:
        return b.Unsqueeze(value, axes=[1])

    sides = b.Sub(b.Min(of_best(high), of_all(high)), b.Max(of_best(low), of_all(low)))
    shared = _area(b, b.Max(sides, 0))
    ratio = b.Div(shared, b.Sub(b.Add(of_best(area), of_all(area)), shared))
    left = b.And(alive, b.Not(b.Or(is_best, b.Greater(ratio, overlap or 0))))
    goes_on = b.Greater(b.ReduceMax(b.Cast(left, to=dtypes.FLOAT), keepdims=0), 0)
    body.set_outputs([goes_on, left, b.Where(is_slot, best, taken)])
    return body


def _area(b: Patch, sides: Value) -> Value:
    return b.Mul(*(b.Gather(sides, each, axis=-1) for each in (0, 1)))
