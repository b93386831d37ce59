"""Lowerings of the ops whose result follows from each element's position."""

import math

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._dims import bounds
from ..._graph import Node, Tensor, Value, dtypes, from_front
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .axes import counting, places_along
from .slices import from_the_front


def _length_of_range(b: Patch, node: Node) -> Value:
    """Give the number of elements of a Range, as a vector."""
    start, limit, delta = node.inputs
    step = scalar(delta)
    if start.fact.dtype in dtypes.INTEGER_RANGES:
        sign = b.Sign(delta) if step is None else math.copysign(1, step)
        count = b.Div(b.Add(b.Sub(limit, start), b.Sub(delta, sign)), delta)
    else:
        # onnxruntime divides in double precision, which only a power of two can do without.
        is_exact = step is not None and abs(math.frexp(step)[0]) == 0.5
        if start.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
            start, limit = b.cast(start, dtypes.FLOAT), b.cast(limit, dtypes.FLOAT)
        dtype = start.fact.dtype if is_exact else dtypes.DOUBLE
        count = b.Ceil(b.Div(b.cast(b.Sub(limit, start), dtype), b.cast(delta, dtype)))
    return b.Reshape(b.Max(b.cast(count, dtypes.INT64), 0), [1])


def _stepped(b: Patch, node: Node, places: Value) -> Value:
    """Give the elements of a Range from their positions."""
    dtype = node.output.fact.dtype
    is_wide = dtype in (dtypes.DOUBLE, *dtypes.INTEGER_RANGES)
    start, delta, places = (
        b.cast(each, dtype if is_wide else dtypes.FLOAT) for each in (*node.inputs[::2], places)
    )
    return b.cast(b.Add(b.Mul(places, delta), start), dtype)


@lowering("Range")
def range_as_slice(b: Patch, node: Node) -> Value | None:
    """A Range whose length has a bound is made from the start of a table of positions."""
    longest = bounds(node.output.fact.dims[0])[1]
    if longest > MAX_LOWERED_ELEMENTS:
        return None
    table = b.constant(np.arange(longest), dtypes.INT64)
    return _stepped(b, node, b.Slice(table, starts=[0], ends=_length_of_range(b, node), axes=[0]))


@lowering("Range")
def range_as_nonzero(b: Patch, node: Node) -> Value:
    """A Range is made from the places of as many ones."""
    ones = b.ConstantOfShape(_length_of_range(b, node), value=Tensor.of([1], dtypes.FLOAT))
    return _stepped(b, node, b.Squeeze(b.NonZero(ones), axes=[0]))


@lowering("Range")
def range_as_running_sum(b: Patch, node: Node) -> Value:
    """A Range is made from the running sum of as many ones."""
    ones = b.Expand(b.ints(1), _length_of_range(b, node))
    return _stepped(b, node, b.Sub(b.CumSum(ones, 0), 1))


@lowering("EyeLike")
def eye_by_equality(b: Patch, node: Node) -> Value:
    """EyeLike is 1 where the column less the row is `k`."""
    rows, columns = (places_along(b, node.inputs[0], axis) for axis in (0, 1))
    return b.cast(b.Equal(b.Add(rows, node.attribute("k")), columns), node.output.fact.dtype)


@lowering("OneHot")
def one_hot_by_equality(b: Patch, node: Node) -> Value:
    """OneHot selects one of its two values, by whether the position equals the index."""
    indices, depth, values = node.inputs
    axis = from_front(node.attribute("axis"), indices.fact.rank + 1)
    size = b.Reshape(b.cast(depth, dtypes.INT64), [1])
    wanted = from_the_front(b, b.unsqueeze(indices, [axis]), size)
    places = counting(b, size, trailing=indices.fact.rank - axis)
    return b.Where(b.Equal(wanted, places), b.Gather(values, 1), b.Gather(values, 0))
