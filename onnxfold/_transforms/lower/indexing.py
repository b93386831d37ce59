"""Ways of picking elements, in older and commoner ones."""

import numpy as np

from ..._graph import Node, Value, dtypes, integers, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("GatherND")
def gather_nd_as_gather(b: Patch, node: Node) -> Value:
    """GatherND is a Gather from the data with its indexed axes joined."""
    data, indices = node.inputs
    batch, rank = node.attribute("batch_dims"), indices.fact.rank - 1
    (count,) = integers(indices.fact.dims[-1:])
    places = [_own_place(b, indices, axis, rank) for axis in range(batch)]
    for index in range(count):
        given = b.Gather(indices, index, axis=rank)
        places.append(from_the_front(b, given, data, batch + index))
    return _gather_at(b, data, places)


@lowering("GatherElements")
def gather_elements_as_gather(b: Patch, node: Node) -> Value:
    """GatherElements is a Gather from the flattened data."""
    data, indices = node.inputs
    rank, along = data.fact.rank, data.fact.axis(node.attribute("axis"))
    places = [_own_place(b, indices, axis, rank) for axis in range(rank)]
    places[along] = from_the_front(b, indices, data, along)
    return _gather_at(b, data, places)


@lowering("ArgMax", "ArgMin")
def last_index_by_reversing(b: Patch, node: Node) -> Value | None:
    """The last of equal extremes is the first along the reversed axis."""
    if not node.attribute("select_last_index"):
        return None
    x = node.inputs[0]
    axis = x.fact.axis(node.attribute("axis"))
    last = b.Sub(b.Gather(b.Shape(x), axis), 1)
    backwards = b.Gather(x, b.Sub(last, b.positions(x, axis)), axis=axis)
    return b.Sub(last, b.remake(node, backwards, select_last_index=None).output)


@lowering("TopK")
def smallest_by_negating(b: Patch, node: Node) -> list[Value] | None:
    """The smallest floats are the largest of their negatives."""
    x, *count = node.inputs
    if node.attribute("largest") or x.fact.dtype not in dtypes.FLOATS:
        return None
    values, indices = b.remake(node, b.Neg(x), *count, largest=None).outputs
    return [b.Neg(values), indices]


@lowering("Slice")
def steps_as_gather(b: Patch, node: Node) -> Value | None:
    """A Slice with steps is a Gather along each axis that it steps over, if that size is known."""
    steps = operand_ints(node, "steps") or ()
    if set(steps) <= {1}:
        return None
    x = node.inputs[0]
    starts, ends = (integers(value.fact.known_elements) for value in node.inputs[1:3])
    axes = operand_ints(node, "axes") or range(len(steps))
    for axis, start, end, step in zip(map(x.fact.axis, axes), starts, ends, steps, strict=False):
        if step == 1:
            x = b.Slice(x, starts=[start], ends=[end], axes=[axis])
        else:
            # The result's size is not known where runtimes disagree on the end.
            size, _ = integers((x.fact.dims[axis], node.output.fact.dims[axis]))
            first = max(start, -size)  # ONNX clamps it to the first element, even going backwards
            x = b.Gather(x, np.arange(size, dtype=np.int64)[first:end:step], axis=axis)
    return x


def from_the_front(b: Patch, indices: Value, data: Value, axis: int) -> Value:
    """As int64, with the size of the axis added to those that are negative."""
    indices = b.cast(indices, dtypes.INT64)
    is_negative = b.Cast(b.Less(indices, 0), to=dtypes.INT64)
    return b.Add(indices, b.Mul(is_negative, b.Gather(b.Shape(data), axis)))


def _own_place(b: Patch, indices: Value, axis: int, rank: int) -> Value:
    """Where each of the indices itself lies along an axis."""
    return b.unsqueeze(b.positions(indices, axis), range(1, rank - axis))


def _gather_at(b: Patch, data: Value, places: list[Value]) -> Value:
    """`places` holds the indices for each of the first axes."""
    sizes = [b.size_of(data, axis) for axis in range(data.fact.rank)]
    offset = places[0]
    for axis, place in enumerate(places[1:], 1):
        offset = b.Add(b.Mul(offset, b.Gather(b.Shape(data), axis)), place)
    joined = [b.product_of(sizes[: len(places)]), *sizes[len(places) :]]
    return b.Gather(b.reshape(data, b.vector(joined)), offset)
