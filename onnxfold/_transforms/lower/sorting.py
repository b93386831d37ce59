"""Lowerings of the ops that find the largest or the smallest elements along an axis."""

import math

from ..._dims import bounds
from ..._graph import Node, Value, dtypes, operand, softmax_axes, static
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused
from ..._rewrite.reshaping import inverse
from ..._rewrite.rules import lowering
from .axes import (
    Size,
    afford,
    counting,
    counting_type,
    lengths,
    moved,
    number,
    padded,
    places_along,
    regrouped,
)
from .slices import cut, join

_MAX_STEPS = 8  # of a TopK that finds its elements one by one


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


@lowering("ArgMax", "ArgMin")
def index_by_reduction(b: Patch, node: Node) -> Value:
    """ArgMax and ArgMin mark the elements that equal the extreme, and reduce their positions."""
    place = extreme_place(b, node)
    b.ranges.share(node.output, place)
    return b.cast(place, dtypes.INT64)


def extreme_place(b: Patch, node: Node) -> Value:
    """Give the result of an ArgMax or an ArgMin, as floats unless the axis is too long for that.

    As in onnxruntime, a NaN is passed over, unless it is the first element.
    """
    x, is_max = node.inputs[0], node.op == "ArgMax"
    axis = x.fact.axis(node.attribute("axis"))
    dtype, may_be_nan = counting_type(x.fact.dims[axis]), b.ranges.of(x).may_be_nan
    numbers = b.Where(b.IsNaN(x), -math.inf if is_max else math.inf, x) if may_be_nan else x
    extreme = b.add("ReduceMax" if is_max else "ReduceMin", numbers, axes=[axis], keepdims=1)
    marks, places = b.Cast(b.Equal(x, extreme), to=dtype), places_along(b, x, axis, dtype)
    if node.attribute("select_last_index"):
        place = b.ReduceMax(b.Mul(marks, places), axes=[axis], keepdims=1)
    else:
        last = b.Sub(number(b, lengths(b, x)[axis], dtype), 1)
        place = b.Sub(last, b.ReduceMax(b.Mul(marks, b.Sub(last, places)), axes=[axis], keepdims=1))
    if may_be_nan:
        place = b.Mul(place, b.Sub(1, b.Cast(b.IsNaN(cut(b, x, axis, 0, 1)), to=dtype)))
    return place if node.attribute("keepdims") else b.Squeeze(place, axes=[axis])


@lowering("Hardmax")
def hardmax_by_argmax(b: Patch, node: Node) -> Value:
    """Hardmax is 1 where the position is the ArgMax."""
    x, axes = node.inputs[0], softmax_axes(node, b.opset)
    sizes, axis = lengths(b, x), axes[0]
    rows = regrouped(b, x, *sizes[:axis], sizes[axis:]) if axes[1:] else x
    may_be_empty = bounds(rows.fact.dims[axis])[0] < 1  # which ArgMax refuses
    filled = padded(b, rows, axis, 0, 1, -math.inf) if may_be_empty else rows
    chosen = b.Equal(b.ArgMax(filled, axis=axis, keepdims=1), places_along(b, rows, axis))
    if b.ranges.of(x).may_be_nan:  # onnxruntime never marks one
        chosen = b.And(chosen, b.Not(b.IsNaN(rows)))
    return regrouped(b, b.Cast(chosen, to=x.fact.dtype), *sizes)


@lowering("TopK")
def smallest_by_negating(b: Patch, node: Node) -> list[Value] | None:
    """The smallest floats are the largest of their negatives."""
    x, *count = node.inputs
    if node.attribute("largest") or x.fact.dtype not in dtypes.FLOATS:
        return None
    if not b.ranges.of(x).may_be_nan:
        values, indices = b.remake(node, b.Neg(x), *count, largest=None).outputs
        return [b.Neg(values), indices]
    keys = b.Where(b.IsNaN(x), -math.inf, b.Neg(x))  # a NaN would otherwise come first
    indices = b.remake(node, keys, *count, largest=None).outputs[1]
    return [b.GatherElements(x, indices, axis=node.attribute("axis")), indices]


@lowering("TopK")
def sort_then_slice(b: Patch, node: Node) -> list[Value] | None:
    """A TopK whose `k` is computed sorts the whole axis, and is cut to `k` afterwards."""
    x, count = node.inputs[0], node.input(1)
    axis = x.fact.axis(node.attribute("axis"))
    longest = x.fact.dims[axis]
    if count is None or count.tensor or not isinstance(longest, int):
        return None
    whole = b.remake(node, x, b.ints([longest])).outputs
    return [b.Slice(each, starts=[0], ends=count, axes=[axis]) for each in whole]


@lowering("TopK")
def top_k_by_comparing(b: Patch, node: Node) -> list[Value]:
    """TopK takes the extreme a few times over, or else counts how many elements beat each one."""
    rows, choice = _top_choice(b, node)
    chosen = b.Where(b.Greater(choice, 0), b.unsqueeze(rows, [2]), 0)
    values = _in_top_shape(b, node, b.ReduceSum(chosen, axes=[3], keepdims=0))
    if is_unused(node.outputs[1]):
        return [values]
    return [values, b.cast(_chosen_places(b, node, choice), dtypes.INT64)]


def top_places(b: Patch, node: Node) -> Value:
    """Give the indices of a TopK, as floats unless the axis is too long for that."""
    return _chosen_places(b, node, _top_choice(b, node)[1])


def _chosen_places(b: Patch, node: Node, choice: Value) -> Value:
    places = b.Mul(choice, places_along(b, choice, 3, choice.fact.dtype))
    return _in_top_shape(b, node, b.ReduceMax(places, axes=[3], keepdims=0))


def _axis_last(top: Node) -> list[int]:
    data = top.inputs[0].fact
    return moved(data.rank, data.axis(top.attribute("axis")), data.rank - 1)


def _in_top_shape(b: Patch, node: Node, rows: Value) -> Value:
    order, sizes = _axis_last(node), lengths(b, node.inputs[0])
    others = (sizes[axis] for axis in order[:-1])
    return b.transpose(regrouped(b, rows, *others, lengths(b, rows)[2]), inverse(order))


def _top_choice(b: Patch, node: Node) -> tuple[Value, Value]:
    """Give the data as [1, rows, n], and [1, rows, k, n] with a 1 for each element that is taken.

    Of equal elements the first comes first. As in onnxruntime, NaN is larger than any number.
    """
    x, count = b.transpose(node.inputs[0], _axis_last(node)), operand(node, "k")
    assert count
    *others, length = lengths(b, x)
    rows, fixed = regrouped(b, x, 1, others, length), static(count.fact.known_elements)
    is_largest = bool(node.attribute("largest", 1))
    if fixed and 0 < fixed[0] <= _MAX_STEPS:
        return rows, _one_by_one(b, rows, fixed[0], is_largest)
    return rows, _by_rank(b, rows, fixed[0] if fixed else count, is_largest)


def _one_by_one(b: Patch, rows: Value, count: int, is_largest: bool) -> Value:
    dtype, x = counting_type(rows.fact.dims[2]), rows
    length = number(b, lengths(b, rows)[2], dtype)
    priority = b.Sub(length, places_along(b, rows, 2, dtype))
    if b.ranges.of(rows).may_be_nan:  # it counts as infinity, and its priority breaks that tie
        is_nan = b.IsNaN(rows)
        x, nans = b.Where(is_nan, math.inf, rows), b.Cast(is_nan, to=dtype)
        priority = b.Add(priority, b.Mul(nans if is_largest else b.Sub(1, nans), length))
    best, worst = ("ReduceMax", "ReduceMin") if is_largest else ("ReduceMin", "ReduceMax")
    spent, picks = b.add(worst, x, axes=[2], keepdims=1), []
    for _ in range(count):
        ties = b.Cast(b.Equal(x, b.add(best, x, axes=[2], keepdims=1)), to=dtype)
        first = b.ReduceMax(b.Mul(ties, priority), axes=[2], keepdims=1)
        is_taken = b.Greater(b.Add(b.Mul(ties, priority), 1), first)
        taken = b.Cast(is_taken, to=dtype)
        x, priority = b.Where(is_taken, spent, x), b.Mul(priority, b.Sub(1, taken))
        picks.append(b.unsqueeze(taken, [2]))
    return join(b, picks, 2)


def _by_rank(b: Patch, rows: Value, count: Size, is_largest: bool) -> Value:
    afford(b, [*rows.fact.dims, rows.fact.dims[2]])
    length = lengths(b, rows)[2]  # float32 holds any whose square fits in memory
    other, own = b.unsqueeze(rows, [3]), b.unsqueeze(rows, [2])

    def marks(mask: Value) -> Value:
        return b.Cast(mask, to=dtypes.FLOAT)

    order = b.Sub(marks(b.Greater(other, own)), marks(b.Less(other, own)))
    if b.ranges.of(rows).may_be_nan:
        order = b.Sub(b.Add(order, marks(b.IsNaN(other))), marks(b.IsNaN(own)))
    weight = b.Mul(number(b, length, dtypes.FLOAT), 1 if is_largest else -1)
    lead = b.Add(b.Mul(order, weight), counting(b, length, dtypes.FLOAT))
    beats = b.Clip(b.Sub(lead, counting(b, length, dtypes.FLOAT, 1)), min=0.0, max=1.0)
    ranks = b.ReduceSum(beats, axes=[2], keepdims=1)
    distances = b.Abs(b.Sub(ranks, counting(b, count, dtypes.FLOAT, 1)))
    # The sum may be lowered to a mean times a count, so a rank is only near a whole number.
    return b.Clip(b.Sub(1.5, b.Add(distances, distances)), min=0.0, max=1.0)
