"""Lowerings of Gather, and of the other ops that take indices."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Array, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .as_floats import Floats, looked_up
from .low_rank import sizes_of, working_axis
from .slices import MAX_PARTS, cut, from_the_front, join

_MAX_SLICES = 1024


@lowering("GatherND")
def gather_nd_as_gather(b: Patch, node: Node) -> Value:
    """GatherND is a Gather from the data with its indexed axes joined."""
    data, indices = node.inputs
    batch, rank = node.attribute("batch_dims"), indices.fact.rank - 1
    (count,) = integers(indices.fact.dims[-1:])
    places = [_own_place(b, indices, axis, rank) for axis in range(batch)]
    for index in range(count):
        given = b.Gather(indices, index, axis=rank)
        places.append(from_the_front(b, given, b.Gather(b.Shape(data), batch + index)))
    return _gather_at(b, data, places)


@lowering("GatherElements")
def gather_elements_as_gather(b: Patch, node: Node) -> Value:
    """GatherElements is a Gather from the flattened data."""
    data, indices = node.inputs
    rank, along = data.fact.rank, data.fact.axis(node.attribute("axis"))
    places = [_own_place(b, indices, axis, rank) for axis in range(rank)]
    places[along] = from_the_front(b, indices, b.Gather(b.Shape(data), along))
    return _gather_at(b, data, places)


def _own_place(b: Patch, indices: Value, axis: int, rank: int) -> Value:
    """Give the position that each of the indices itself has along an axis."""
    return b.unsqueeze(b.positions(indices, axis), range(1, rank - axis))


def _gather_at(b: Patch, data: Value, places: list[Value]) -> Value:
    """Gather by one tensor of indices for each of the first axes of the data."""
    sizes = [b.size_of(data, axis) for axis in range(data.fact.rank)]
    offset = places[0]
    for axis, place in enumerate(places[1:], 1):
        offset = b.Add(b.Mul(offset, b.Gather(b.Shape(data), axis)), place)
    joined = [b.product_of(sizes[: len(places)]), *sizes[len(places) :]]
    return b.Gather(b.reshape(data, b.vector(joined)), offset)


@lowering("ScatterND")
def scatter_rows_as_elements(b: Patch, node: Node) -> Value | None:
    """A ScatterND of a list of rows is a ScatterElements, which more runtimes can reduce with."""
    data, indices, updates = node.inputs
    if indices.fact.dims[1:] != (1,):
        return None
    column = b.Reshape(indices, [-1] + [1] * (data.fact.rank - 1))
    places = b.Expand(column, b.Shape(updates))
    return b.ScatterElements(data, places, updates, reduction=node.attributes.get("reduction"))


@lowering("Gather")
def look_up_by_matmul(b: Patch, node: Node) -> Value | None:
    """Rows of a small table, at computed positions, are its product with one-hot vectors."""
    table, indices = node.inputs
    rows, *rest = table.constant.shape
    if len(rest) != 1 or working_axis(node, b.opset):
        return None
    if rows * prod(sizes_of(indices)) > MAX_LOWERED_ELEMENTS:
        b.decline(f"the one-hot vectors would have over {MAX_LOWERED_ELEMENTS} elements")
    if not indices.made_by("Add", "Cast", "Clip", "CumSum", "Max", "Min", "Mul", "Sub", "Where"):
        return None  # indices that come straight from an input are cheaper to look up
    if table.fact.dtype not in dtypes.FLOATS or not b.ranges.of(table).is_finite:
        return None
    column = b.Unsqueeze(Floats(b).of(indices), axes=[indices.fact.rank])
    if b.ranges.of(indices).low >= 0:
        distances = b.Sub(column, np.arange(rows))
    else:  # a row has two indices, which are equally far from their middle
        distances = b.Sub(b.Abs(b.Sub(column, np.arange(rows) - rows / 2)), rows / 2)
    one_hot = b.Relu(b.Sub(1.0, b.Abs(distances)))
    return b.MatMul(b.cast(one_hot, table.fact.dtype), table)


@lowering("Gather")
def look_up_rows(b: Patch, node: Node) -> Value | None:
    """A lookup in a constant table has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if table.tensor is None or working_axis(node, b.opset):
        return None
    return looked_up(b, table, indices)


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
    parts = [cut(b, data, axis, int(run[0]), int(run[-1]) + 1) for run in runs]
    return b.reshape(join(b, parts, axis), sizes_of(node.output))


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
    """Return the data, the axis, and the constant indices in one row, counted from the front."""
    data, indices = node.inputs
    axis = data.fact.axis(node.attribute("axis"))
    sizes_of(indices)  # it refuses an empty list
    return data, axis, indices.constant.array().ravel() % sizes_of(data)[axis]


def _runs(places: Array) -> list[Array]:
    """Split the indices into runs of consecutive ones."""
    return np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
