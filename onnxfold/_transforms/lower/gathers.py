"""Lowerings of Gather, and of the other ops that take indices."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._dims import at_most
from ..._graph import Array, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from .as_floats import looked_up
from .axes import MAX_PARTS, afford, lengths, number, places_along, regrouped
from .low_rank import sizes_of, working_axis
from .one_hot import chosen_sum, one_hot
from .slices import cut, from_the_front, join

_MAX_SLICES = 1024


@lowering("GatherND")
def gather_nd_as_gather(b: Patch, node: Node) -> Value:
    """GatherND is a Gather from the data with its indexed axes joined."""
    data, indices = node.inputs
    batch, rank = node.attribute("batch_dims", 0), indices.fact.rank - 1
    (count,) = integers(indices.fact.dims[-1:])
    given = [b.Gather(indices, index, axis=rank) for index in range(count)]
    return _gather_at(b, data, [*(places_along(b, given[0], a) for a in range(batch)), *given])


@lowering("GatherElements")
def gather_elements_as_gather(b: Patch, node: Node) -> Value:
    """GatherElements is a Gather from the flattened data."""
    data, indices = node.inputs
    along = data.fact.axis(node.attribute("axis"))
    if column := row_indices(node):
        indices = regrouped(b, column, *lengths(b, column)[: along + 1])
        if {*data.fact.dims[:along], *indices.fact.dims[:along]} <= {1}:
            return b.Gather(data, regrouped(b, indices, lengths(b, indices)[along]), axis=along)
    places = [places_along(b, indices, axis) for axis in range(indices.fact.rank)]
    places[along] = indices
    return _gather_at(b, data, places)


def row_indices(node: Node) -> Value | None:
    """Return the indices before they were repeated along all later axes, to move whole rows."""
    data, indices = node.inputs[:2]
    kept = data.fact.axis(node.attribute("axis")) + 1
    repeat = indices.made_by("Expand", "Tile")
    column = repeat.inputs[0] if repeat else indices
    wanted = (*indices.fact.dims[:kept], *[1] * (data.fact.rank - kept))
    is_whole = indices.fact.dims[kept:] == data.fact.dims[kept:]
    return column if is_whole and column.fact.shape == wanted else None


def _gather_at(b: Patch, data: Value, places: list[Value]) -> Value:
    """Gather by one tensor of indices for each of the first axes of the data."""
    if len(places) == 1:
        return b.Gather(data, places[0])
    sizes = lengths(b, data)
    rows = regrouped(b, data, sizes[: len(places)], *sizes[len(places) :])
    return b.Gather(rows, joined_offset(b, data, places))


def joined_offset(b: Patch, data: Value, places: list[Value]) -> Value:
    """Give the index into the data's first axes, joined, from an index into each of them."""
    sizes = [number(b, size) for size in lengths(b, data)]
    offset = from_the_front(b, places[0], sizes[0])
    for place, size in zip(places[1:], sizes[1:], strict=False):
        offset = b.Add(b.Mul(offset, size), from_the_front(b, place, size))
    return offset


@lowering("ReverseSequence")
def reverse_by_lengths(b: Patch, node: Node) -> Value:
    """ReverseSequence is a GatherElements, at positions that are mirrored within each length."""
    x, given = node.inputs
    time, batch = node.attribute("time_axis"), node.attribute("batch_axis")
    ends, steps = b.unsqueeze(given, range(1, x.fact.rank - batch)), places_along(b, x, time)
    places = b.Where(b.Less(steps, ends), b.Sub(b.Sub(ends, 1), steps), steps)
    return b.GatherElements(x, b.Expand(places, b.Shape(x)), axis=time)


@lowering("Compress")
def compress_by_nonzero(b: Patch, node: Node) -> Value:
    """Compress is a Gather at the places where its condition holds."""
    (x, condition), axis = node.inputs, node.attribute("axis")
    x = b.Reshape(x, [-1]) if axis is None else x
    if not at_most(condition.fact.dims[0], x.fact.dims[axis or 0]):  # onnxruntime ignores the rest
        condition = b.Slice(condition, starts=[0], ends=b.size_of(x, axis or 0), axes=[0])
    return b.Gather(x, b.Squeeze(b.NonZero(condition), axes=[0]), axis=axis)


@lowering("Gather")
def look_up_rows(b: Patch, node: Node) -> Value | None:
    """A lookup has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if indices.tensor or working_axis(node, b.opset):
        return None
    return looked_up(b, table, indices)


@lowering("Gather")
def look_up_by_matmul(b: Patch, node: Node) -> Value | None:
    """A Gather at computed indices is a product with one-hot vectors."""
    data, indices = node.inputs
    if indices.tensor or data.fact.dtype not in (*dtypes.FLOATS, dtypes.INT32, dtypes.INT64):
        return None
    axis, sizes, counts = working_axis(node, b.opset), lengths(b, data), lengths(b, indices)
    afford(b, [*indices.fact.dims, data.fact.dims[axis]])
    if data.tensor and (data.fact.rank, axis) == (2, 0):
        return chosen_sum(b, one_hot(b, indices, data, 0), data)
    # A 1 goes in front, since runtimes take the first axis for the batch.
    front, back = sizes[:axis], sizes[axis + 1 :]
    choice = regrouped(b, one_hot(b, indices, data, axis), 1, 1, counts, sizes[axis])
    rows = chosen_sum(b, choice, regrouped(b, data, 1, front, sizes[axis], back))
    return regrouped(b, rows, *front, *counts, *back)


@lowering("Gather")
def strided_gather_by_reshape(b: Patch, node: Node) -> Value | None:
    """Every n-th element is a column of the data, viewed in rows of n."""
    data, axis, places = _gathered(node)
    sizes, steps = sizes_of(data), set(np.diff(places).tolist())
    if len(steps) != 1 or (step := steps.pop()) < 2:
        return None
    length = len(places) * step
    start = min(int(places[0]), sizes[axis] - length)
    # untestable: shape inference then refuses the Reshape too
    if start < 0:
        return None
    inner, column = prod(sizes[axis + 1 :]), int(places[0]) - start
    window = cut(b, data, axis, start, start + length)
    rows = b.reshape(window, [1, prod(sizes[:axis]) * len(places), step * inner])
    picked = cut(b, rows, 2, column * inner, (column + 1) * inner)
    return b.reshape(picked, sizes_of(node.output))


@lowering("Gather")
def gather_by_matmul(b: Patch, node: Node) -> Value | None:
    """A Gather of finite floats at scattered, constant indices is a product with zeros and ones."""
    data, axis, places = _gathered(node)
    sizes = sizes_of(data)
    if len(_runs(places)) <= MAX_PARTS or len(places) * sizes[axis] > MAX_LOWERED_ELEMENTS:
        return None
    if data.fact.dtype != dtypes.FLOAT or not b.ranges.of(data).is_finite:
        return None  # 0 times infinity is NaN
    choice = np.equal.outer(places, np.arange(sizes[axis])).astype(np.float32)
    columns = b.reshape(data, [1, prod(sizes[:axis]), sizes[axis], prod(sizes[axis + 1 :])])
    return b.reshape(b.MatMul(choice, columns), sizes_of(node.output))


@lowering("Gather")
def gather_as_slices(b: Patch, node: Node) -> Value:
    """A Gather with constant indices joins a Slice for each run of them."""
    data, axis, places = _gathered(node)
    if len(runs := _runs(places)) > _MAX_SLICES:
        b.decline(f"its indices would need over {_MAX_SLICES} Slices")
    parts = [cut(b, data, axis, int(run[0]), int(run[-1]) + 1 or TO_THE_END) for run in runs]
    sizes, counts = lengths(b, data), node.inputs[1].constant.shape
    return regrouped(b, join(b, parts, axis), *sizes[:axis], *counts, *sizes[axis + 1 :])


@lowering("GatherElements", "GatherND")
def fixed_places_as_gather(b: Patch, node: Node) -> Value | None:
    """A GatherElements or a GatherND with constant indices is a Gather from one row."""
    data, indices = node.inputs
    sizes, given = sizes_of(data), indices.constant.array()
    if node.attribute("batch_dims"):
        return None
    if node.op == "GatherND":
        places = [*np.moveaxis(given, -1, 0)]
    else:
        places = [*np.indices(given.shape)]
        places[working_axis(node, b.opset)] = given
    indexed, rest = sizes[: len(places)], sizes[len(places) :]
    offsets = np.ravel_multi_index(places, indexed, mode="wrap").ravel()
    row = b.reshape(data, [1, prod(indexed), prod(rest)])
    return b.reshape(b.Gather(row, offsets, axis=1), sizes_of(node.output))


def _gathered(node: Node) -> tuple[Value, int, Array]:
    """Return the data, the axis, and the constant indices in one row.

    They are counted from the front, unless the axis is dynamic.
    """
    data, indices = node.inputs
    axis = data.fact.axis(node.attribute("axis"))
    sizes_of(indices)  # it refuses an empty list
    places, size = indices.constant.array().ravel(), data.fact.dims[axis]
    return data, axis, places % size if isinstance(size, int) and size else places


def _runs(places: Array) -> list[Array]:
    """Split the indices into runs of consecutive ones."""
    return np.split(places, np.flatnonzero((np.diff(places) != 1) | (places[1:] == 0)) + 1)
