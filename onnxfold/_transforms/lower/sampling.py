"""Lowerings of the ops that read an image at computed places: GridSample and its like."""

from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ..._graph import Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes.ops.spatial import windows
from .axes import Size, counting, lengths, number, plus, regrouped

_GRID_CUBIC = -0.75  # the coefficient of GridSample's cubic filter
_FARTHEST = 2.0**62  # of the places that are still taken for numbers


class Tap(NamedTuple):
    """Holds a pixel along one axis for each sample, as a whole float, and its weight."""

    pixel: Value
    weight: Value


def taps_around(b: Patch, place: Value, mode: str, cubic: float = _GRID_CUBIC) -> list[Tap]:
    """Give the pixels that a linear or a cubic filter reads around each place."""
    low = b.Floor(place)
    share = b.Sub(place, low)
    rest = b.Sub(1, share)
    if mode.endswith("linear"):
        return [Tap(low, rest), Tap(b.Add(low, 1), share)]

    def inner(near: Value) -> Value:
        return b.Add(b.Mul(b.Sub(b.Mul(near, cubic + 2), cubic + 3), b.Mul(near, near)), 1)

    def outer(near: Value, far: Value) -> Value:
        return b.Mul(b.Mul(near, cubic), b.Mul(far, far))

    weights = outer(share, rest), inner(share), inner(rest), outer(rest, share)
    return [Tap(b.Add(low, step), weight) for step, weight in enumerate(weights, -1)]


def _index_within(b: Patch, pixel: Value, last: Value) -> Value:
    """Give whole floats as indices from 0 to `last`."""
    return b.Cast(b.Min(b.Max(pixel, 0), last), to=dtypes.INT64)


def _coordinate_type(value: Value) -> int:
    """Return a type for places, since half precision cannot count the pixels of an image."""
    return dtypes.DOUBLE if value.fact.dtype == dtypes.DOUBLE else dtypes.FLOAT


@lowering("GridSample")
def grid_sample_as_gathers(b: Patch, node: Node) -> Value:
    """GridSample gathers the pixels around each place, and sums them by their weights."""
    x, grid = node.inputs
    if x.fact.dtype not in dtypes.FLOATS and node.attribute("mode") != "nearest":
        b.decline("it interpolates data that is not of a plain float type")
    (batch, channels, *sizes), count = lengths(b, x), x.fact.rank - 2
    wanted = lengths(b, grid)[1:-1]
    points = regrouped(b, b.cast(grid, _coordinate_type(grid)), batch, wanted, count)
    taps = [
        _grid_taps(b, node, b.Gather(points, count - 1 - axis, axis=2), size)
        for axis, size in enumerate(sizes)
    ]
    if node.attribute("padding_mode") == "zeros":  # all that lies outside reads this border
        x = b.Pad(x, pads=[0, 0, *[1] * count] * 2)
        sizes = [plus(b, size, 2) for size in sizes]
    planes = b.Transpose(regrouped(b, x, batch, channels, sizes), perm=[0, 2, 1])
    pixels = regrouped(b, planes, [batch, *sizes], channels)
    terms = []
    for corner in product(*taps):
        row = counting(b, batch, trailing=1)
        for (index, _), size in zip(corner, sizes, strict=True):
            row = b.Add(b.Mul(row, number(b, size)), index)
        terms.append(b.Gather(pixels, row))
        if weights := [weight for _, weight in corner if weight]:
            weight = b.cast(reduce(b.Mul, weights), x.fact.dtype)
            terms[-1] = b.Mul(terms[-1], b.unsqueeze(weight, [2]))
    return regrouped(b, b.Transpose(reduce(b.Add, terms), perm=[0, 2, 1]), batch, channels, *wanted)


def _grid_taps(
    b: Patch, node: Node, given: Value, length: Size
) -> list[tuple[Value, Value | None]]:
    """Give the indices and the weights along one axis, for coordinates from -1 to 1."""
    mode, padding = node.attribute("mode", "linear"), node.attribute("padding_mode")
    is_aligned, dtype = node.attribute("align_corners"), given.fact.dtype
    size, last = number(b, length, dtype), number(b, plus(b, length, -1), dtype)
    if is_aligned:
        place = b.Mul(b.Mul(b.Add(given, 1), 0.5), last)
    else:
        place = b.Mul(b.Sub(b.Mul(b.Add(given, 1), size), 1), 0.5)
    if not b.ranges.of(given).within(-_FARTHEST / 2**32, _FARTHEST / 2**32):
        # ONNX does not say what lies at NaN. onnxruntime reads the start of the image there.
        place = b.Where(b.Less(b.Abs(place), _FARTHEST), place, 0 if is_aligned else -0.5)

    def index(pixel: Value) -> Value:
        if padding == "zeros":
            return _index_within(b, b.Add(pixel, 1), number(b, plus(b, length, 1), dtype))
        if padding == "reflection":
            period = b.Max(b.Add(last, last), 1) if is_aligned else b.Add(size, size)
            pixel = b.Sub(pixel, b.Mul(b.Floor(b.Div(pixel, period)), period))
            pixel = b.Min(pixel, b.Sub(period if is_aligned else b.Sub(period, 1), pixel))
        return _index_within(b, pixel, last)

    if mode == "nearest":
        return [(index(b.Round(place)), None)]
    return [(index(pixel), weight) for pixel, weight in taps_around(b, place, mode)]


@lowering("AffineGrid")
def expand_affine_grid(b: Patch, node: Node) -> Value:
    """AffineGrid sums each column of its matrices times the coordinates along one axis."""
    theta, shape = node.inputs
    count = integers(shape.fact.shape)[0] - 2
    dtype = _coordinate_type(theta)
    matrices = b.cast(theta, dtype)

    def column(index: int) -> Value:
        return b.unsqueeze(b.Gather(matrices, index, axis=2), range(1, count + 1))

    grid = column(count)
    for axis in range(count):
        length = b.Gather(shape, [axis + 2])
        size, steps = number(b, length, dtype), counting(b, length, dtype, count - axis)
        if node.attribute("align_corners"):  # a single pixel lies at 1, as in onnxruntime
            last = b.Sub(size, 1)
            places = b.Sub(1, b.Div(b.Mul(b.Sub(last, steps), 2), b.Max(last, 1)))
        else:
            places = b.Sub(b.Div(b.Add(b.Mul(steps, 2), 1), size), 1)
        grid = b.Add(grid, b.Mul(places, column(count - 1 - axis)))
    return b.cast(grid, theta.fact.dtype)


@lowering("DeformConv")
def deform_by_grid_sample(b: Patch, node: Node) -> Value:
    """DeformConv is a GridSample at the shifted places, and a Conv with a kernel of 1."""
    x, weights, offsets = node.inputs[:3]
    filters, members, *kernel = integers(weights.fact.dims)
    count, taps, groups = len(kernel), prod(kernel), node.attribute("offset_group")
    if count != 2 and (count != 3 or b.opset < 20):
        b.decline(f"this opset has no GridSample along {count} axes")
    (batch, _, *sizes), wanted = lengths(b, x), lengths(b, offsets)[2:]
    channels, dtype = members * node.attribute("group"), _coordinate_type(x)
    shifts = regrouped(b, b.cast(offsets, dtype), [batch, groups * taps], count, *wanted)
    coordinates = []
    for axis, window in enumerate(windows(node, tuple(kernel))):
        starts = b.Mul(counting(b, wanted[axis], dtype, count - 1 - axis), window.stride)
        place = b.Add(b.Gather(shifts, axis, axis=1), starts)
        within = np.indices(kernel)[axis].reshape(taps, 1) * window.dilation - window.before
        centre = b.Add(regrouped(b, place, [batch, groups], taps, wanted), within + 0.5)
        coordinates.append(b.Sub(b.Div(b.Mul(centre, 2), number(b, sizes[axis], dtype)), 1))
    grid = b.unsqueeze(b.stack(coordinates[::-1], 3), range(1, count - 1))
    images = regrouped(b, b.cast(x, dtype), [batch, groups], channels // groups, *sizes)
    sampled = b.cast(b.GridSample(images, grid), x.fact.dtype)
    if mask := node.input(4):
        ones = [1] * (count - 1)
        sampled = b.Mul(sampled, regrouped(b, mask, [batch, groups], *ones, taps, wanted))
    columns = regrouped(b, sampled, batch, channels * taps, wanted[:-1], wanted[-1])
    flat = b.reshape(weights, [filters, members * taps, 1, 1])
    y = b.Conv(columns, flat, node.input(3), group=node.attribute("group"), kernel_shape=[1, 1])
    return regrouped(b, y, batch, filters, *wanted)
