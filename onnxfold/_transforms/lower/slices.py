"""Lowerings of Slice and Split."""

from itertools import accumulate, pairwise
from math import prod

import numpy as np

from ..._graph import (
    Node,
    Unknown,
    Value,
    dtypes,
    integers,
    operand,
    operand_ints,
)
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .low_rank import sizes_of, working_axis


@lowering("Split")
def spell_out_split(b: Patch, node: Node) -> list[Value] | None:
    """A Split into equal parts, or into `num_outputs` parts, is given their sizes."""
    if operand(node, "split"):
        return None
    x = node.inputs[0]
    axis, count = x.fact.axis(node.attribute("axis")), len(node.outputs)
    size = b.size_of(x, axis)
    part = b.Div(b.Add(size, count - 1), count)
    sizes = b.vector([*[part] * (count - 1), b.Sub(size, b.Mul(part, count - 1))])
    return b.add_many("Split", count, x, split=sizes, axis=axis)


@lowering("Split")
def split_as_slices(b: Patch, node: Node) -> list[Value] | None:
    """A Split of given sizes is a Slice for each part."""
    if (sizes := operand(node, "split")) is None:
        return None
    x = node.inputs[0]
    axis, start, parts = x.fact.axis(node.attribute("axis")), b.ints([0]), []
    for index in range(len(node.outputs)):
        end = b.Add(start, b.Gather(sizes, [index]))
        parts.append(b.Slice(x, starts=start, ends=end, axes=[axis]))
        start = end
    return parts


@lowering("Slice")
def steps_as_gather(b: Patch, node: Node) -> Value | None:
    """A Slice with steps is a Gather along each axis that it steps over."""
    steps = operand_ints(node, "steps") or ()
    if set(steps) <= {1}:
        return None
    x = node.inputs[0]
    starts, ends = (integers(value.fact.known_elements) for value in node.inputs[1:3])
    axes = operand_ints(node, "axes") or range(len(steps))
    for axis, start, end, step in zip(map(x.fact.axis, axes), starts, ends, steps, strict=False):
        if step == 1:
            x = b.Slice(x, starts=[start], ends=[end], axes=[axis])
        elif not isinstance(x.fact.dims[axis], int):
            x = b.Gather(
                x, _stepped_places(b, b.Gather(b.Shape(x), axis), start, end, step), axis=axis
            )
        else:
            # The result's size is not known where runtimes disagree on the end.
            size, _ = integers((x.fact.dims[axis], node.output.fact.dims[axis]))
            first = max(start, -size)  # ONNX clamps it to the first element, even going backwards
            x = b.Gather(x, np.arange(size, dtype=np.int64)[first:end:step], axis=axis)
    return x


def _stepped_places(b: Patch, size: Value, start: int, end: int, step: int) -> Value:
    """Give the positions that a Slice takes from an axis of a dynamic size."""
    if step < 0 and end >= dtypes.INTEGER_RANGES[dtypes.INT32][1]:
        b.decline("runtimes disagree on where a backward Slice to the end stops")
    last = size if step > 0 else b.Sub(size, 1)

    def clamped(bound: int, least: int) -> Value:
        return b.Min(b.Max(b.Add(size, bound), least) if bound < 0 else bound, last)

    return b.Range(clamped(start, 0), clamped(end, 0 if step > 0 else -1), step)


@lowering("Slice")
def slice_by_mask(b: Patch, node: Node) -> Value | None:
    """A Slice whose bounds or sizes are computed gathers the positions within the bounds."""
    data = node.inputs[0]
    if set(operand_ints(node, "steps") or ()) - {1} or node.output.fact.static_shape is not None:
        return None
    starts, ends = filter(None, (operand(node, "starts"), operand(node, "ends")))
    for index, axis in enumerate(operand_ints(node, "axes") or range(*integers(ends.fact.shape))):
        places, size = b.positions(data, axis), b.size_of(data, axis)
        start, end = (from_the_front(b, b.Gather(each, [index]), size) for each in (starts, ends))
        within = b.And(b.Not(b.Greater(start, places)), b.Greater(end, places))
        data = b.Gather(data, b.Squeeze(b.NonZero(within), axes=[0]), axis=axis)
    return data


@lowering("Slice", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ReduceSum")
def one_axis_at_a_time(b: Patch, node: Node) -> Value | None:
    """A Slice or a reduction of floats along several axes is one along each in turn."""
    x = node.inputs[0]
    axes = [x.fact.axis(axis) for axis in operand_ints(node, "axes") or ()]
    if len(axes) < 2 or x.fact.dtype not in dtypes.FLOATS:
        return None
    if node.op != "Slice":
        for axis in sorted(axes, reverse=True):
            x = b.add(node.op, x, axes=[axis], keepdims=node.attribute("keepdims"))
        return x
    given = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
    for index in range(len(axes)):
        x = b.Slice(x, **{name: [each[index]] for name, each in given.items() if each})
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
        return [b.reshape(join(b, rows, 1), shapes[0])]
    start = _first_element(node) if node.op == "Slice" else 0
    bounds = pairwise(accumulate(map(prod, shapes), initial=start))
    pairs = zip(bounds, shapes, strict=True)
    return [b.reshape(cut(b, rows[0], 1, *ends), shape) for ends, shape in pairs]


def _first_element(node: Node) -> int:
    """Return where a Slice along the first axis starts in the flattened data."""
    if operand_ints(node, "steps") not in (None, (1,)):
        raise Unknown
    rows, *rest = sizes_of(node.inputs[0])
    (start,) = operand_ints(node, "starts") or ()
    return range(rows)[start:].start * prod(rest)


def cut(b: Patch, data: Value, axis: int, start: int, end: int) -> Value:
    """Give a range of one axis, with no Slice if that is all of it."""
    if end - start == data.fact.dims[axis]:
        return data
    return b.Slice(data, starts=[start], ends=[end], axes=[axis])


def join(b: Patch, parts: list[Value], axis: int) -> Value:
    """Concatenate the parts, with no Concat if there is only one."""
    return b.Concat(*parts, axis=axis) if parts[1:] else parts[0]


def from_the_front(b: Patch, indices: Value, size: Value) -> Value:
    """Give the indices as int64, with the size of their axis added to the negative ones."""
    indices = b.cast(indices, dtypes.INT64)
    if b.ranges.of(indices).low >= 0:
        return indices
    return b.Add(indices, b.Mul(b.Cast(b.Less(indices, 0), to=dtypes.INT64), size))
