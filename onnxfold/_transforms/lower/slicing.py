"""Fixed ways of picking and placing elements, as Slices and Concats."""

from itertools import accumulate, pairwise
from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Array, Node, Unknown, Value, dtypes, integers, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .low_rank import sizes_of, working_axis

_MAX_PARTS = 64
_MAX_SLICES = 1024


@lowering("Gather")
def strided_gather_by_reshape(b: Patch, node: Node) -> Value | None:
    """Every n-th element is a column of the data, viewed in rows of n."""
    data, axis, places = _gathered(node)
    sizes, steps = sizes_of(data), set(np.diff(places).tolist())
    if len(steps) != 1 or (step := steps.pop()) < 2:
        return None
    length = len(places) * step
    start = min(int(places[0]), sizes[axis] - length)
    if start < 0:
        return None
    inner, column = prod(sizes[axis + 1 :]), int(places[0]) - start
    window = _cut(b, data, axis, start, start + length)
    rows = b.reshape(window, [1, prod(sizes[:axis]) * len(places), step * inner])
    picked = _cut(b, rows, 2, column * inner, (column + 1) * inner)
    return b.reshape(picked, sizes_of(node.output))


@lowering("Gather")
def gather_by_matmul(b: Patch, node: Node) -> Value | None:
    """A Gather of finite floats at scattered, constant indices is a product with zeros and ones."""
    data, axis, places = _gathered(node)
    sizes = sizes_of(data)
    if len(_runs(places)) <= _MAX_PARTS or len(places) * sizes[axis] > MAX_LOWERED_ELEMENTS:
        return None
    if data.fact.dtype != dtypes.FLOAT or not b.ranges.of(data).is_finite:
        return None  # 0 times infinity is NaN
    choice = np.equal.outer(places, np.arange(sizes[axis])).astype(np.float32)
    columns = b.reshape(data, [1, prod(sizes[:axis]), sizes[axis], prod(sizes[axis + 1 :])])
    return b.reshape(b.MatMul(choice, columns), sizes_of(node.output))


@lowering("Gather")
def gather_as_slices(b: Patch, node: Node) -> Value | None:
    """A Gather with constant indices joins a Slice for each run of them."""
    data, axis, places = _gathered(node)
    if len(runs := _runs(places)) > _MAX_SLICES:
        return None
    parts = [_cut(b, data, axis, int(run[0]), int(run[-1]) + 1) for run in runs]
    return b.reshape(_join(b, parts, axis), sizes_of(node.output))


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


@lowering("Slice", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ReduceSum")
def one_axis_at_a_time(b: Patch, node: Node) -> Value | None:
    """A Slice or a reduction of floats along several axes is one along each in turn."""
    x = node.inputs[0]
    axes = [x.fact.axis(axis) for axis in operand_ints(node, "axes") or ()]
    if len(axes) < 2 or x.fact.dtype not in dtypes.FLOATS:
        return None
    if node.op != "Slice":
        for axis in sorted(axes, reverse=True):
            x = b.add(node.op, x, axes=[axis], keepdims=node.attribute("keepdims", 1))
        return x
    given = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
    for index in range(len(axes)):
        x = b.Slice(x, **{name: each and [each[index]] for name, each in given.items()})
    return x


@lowering("Concat")
def concat_as_pad(b: Patch, node: Node) -> Value | None:
    """Joining constants to one tensor of floats is padding it with zeros, and adding them."""
    computed = [index for index, each in enumerate(node.inputs) if each.tensor is None]
    if len(computed) != 1 or node.output.fact.dtype != dtypes.FLOAT:
        return None
    axis, (place,) = working_axis(node, b.opset), computed
    parts = [
        each.tensor.array() if each.tensor else np.zeros(sizes_of(each), np.float32)
        for each in node.inputs
    ]
    pads = np.zeros((2, node.output.fact.rank), np.int64)
    pads[:, axis] = [
        sum(p.shape[axis] for p in side) for side in (parts[:place], parts[place + 1 :])
    ]
    padded = b.Pad(node.inputs[place], pads=pads.ravel().tolist(), mode="constant")
    return b.Add(padded, np.concatenate(parts, axis))


@lowering("Tile", "Expand")
def repeat_by_concat(b: Patch, node: Node) -> Value | None:
    """A Tile or an Expand joins copies of its data along each axis that grows."""
    x, result = node.inputs[0], sizes_of(node.output)
    sizes = (1,) * (len(result) - x.fact.rank) + sizes_of(x)
    counts = [new // old for new, old in zip(result, sizes, strict=True)]
    if max(counts, default=1) > _MAX_PARTS:
        return None
    x = b.reshape(x, sizes)
    for axis, count in enumerate(counts):
        x = _join(b, [x] * count, axis)
    return x


@lowering("Concat", "Slice", "Split")
def first_axis_in_a_row(b: Patch, node: Node) -> list[Value] | None:
    """Joining or cutting along the first axis is the same on the data laid out in one row."""
    if working_axis(node, b.opset):
        return None
    data = node.inputs if node.op == "Concat" else node.inputs[:1]
    rows = [b.reshape(value, [1, prod(sizes_of(value))]) for value in data]
    shapes = [sizes_of(value) for value in node.outputs]
    if node.op == "Concat":
        return [b.reshape(_join(b, rows, 1), shapes[0])]
    start = _first_element(node) if node.op == "Slice" else 0
    bounds = pairwise(accumulate(map(prod, shapes), initial=start))
    pairs = zip(bounds, shapes, strict=True)
    return [b.reshape(_cut(b, rows[0], 1, *ends), shape) for ends, shape in pairs]


@lowering("Pad")
def pad_as_gather(b: Patch, node: Node) -> Value | None:
    """A Pad that reflects, or repeats the edge, is a Gather along each padded axis."""
    x, mode, pads = node.inputs[0], node.attribute("mode"), operand_ints(node, "pads") or ()
    if mode not in ("reflect", "edge") or node.input(3) or min(pads) < 0:
        return None
    for axis, widths in enumerate(zip(pads, pads[x.fact.rank :], strict=False)):
        if any(widths):
            (size,) = integers(x.fact.dims[axis : axis + 1])
            x = b.Gather(x, np.pad(np.arange(size, dtype=np.int64), widths, mode), axis=axis)
    return x


def _gathered(node: Node) -> tuple[Value, int, Array]:
    """The data, the axis, and the indices in one row, counted from the front."""
    data, indices = node.inputs
    axis = data.fact.axis(node.attribute("axis", 0))
    sizes_of(indices)
    return data, axis, indices.constant.array().ravel() % sizes_of(data)[axis]


def _runs(places: Array) -> list[Array]:
    return np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)


def _first_element(cut: Node) -> int:
    """Of a Slice along the first axis."""
    if operand_ints(cut, "steps") not in (None, (1,)):
        raise Unknown
    rows, *rest = sizes_of(cut.inputs[0])
    (start,) = operand_ints(cut, "starts") or ()
    return range(rows)[start:].start * prod(rest)


def _cut(b: Patch, data: Value, axis: int, start: int, end: int) -> Value:
    if end - start == data.fact.dims[axis]:
        return data
    return b.Slice(data, starts=[start], ends=[end], axes=[axis])


def _join(b: Patch, parts: list[Value], axis: int) -> Value:
    return b.Concat(*parts, axis=axis) if parts[1:] else parts[0]
