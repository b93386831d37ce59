"""Lowerings of reductions, and of running sums and products."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._dims import bounds
from ..._graph import Node, Value, dtypes, integers
from ..._graph.op_kinds import REDUCTION_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END, reduced_axes
from .axes import afford, counting, lengths, moved, number, padded, regrouped, times
from .low_rank import known_sizes
from .one_hot import chosen_sum
from .slices import cut

_PAIRWISE = {"ReduceMax": "Max", "ReduceMin": "Min", "ReduceProd": "Mul", "ReduceSum": "Add"}


@lowering("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def expand_reduction(b: Patch, node: Node) -> Value:
    """ReduceL1, ReduceL2, ReduceSumSquare and ReduceLogSum are written with ReduceSum."""
    x = node.inputs[0]
    terms = b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x
    if node.op != "ReduceLogSum":
        terms = b.Abs(terms) if node.op == "ReduceL1" else b.Mul(terms, terms)
    if axes := reduced_axes(node):
        terms = b.ReduceSum(terms, axes=list(axes), keepdims=node.attribute("keepdims"))
    if finish := {"ReduceL2": b.Sqrt, "ReduceLogSum": b.Log}.get(node.op):
        terms = finish(terms)
    return b.cast(terms, x.fact.dtype)


@lowering("ReduceMax", "ReduceMin")
def reduce_booleans_as_floats(b: Patch, node: Node) -> Value | None:
    """Any and all of booleans are a sum of floats, compared with 0."""
    x = node.inputs[0]
    if x.fact.dtype != dtypes.BOOL:
        return None
    if not (axes := reduced_axes(node)):
        return x
    counted = b.Cast(x if node.op == "ReduceMax" else b.Not(x), to=dtypes.FLOAT)
    count = b.ReduceSum(counted, axes=list(axes), keepdims=node.attribute("keepdims"))
    return b.Greater(count, 0) if node.op == "ReduceMax" else b.Less(count, 1)


@lowering("ReduceLogSumExp")
def expand_log_sum_exp(b: Patch, node: Node) -> Value | None:
    """ReduceLogSumExp is `Log(ReduceSum(Exp(x - m))) + m`, where m is the maximum."""
    x, axes = node.inputs[0], reduced_axes(node)
    if x.fact.dtype not in dtypes.FLOATS or not axes:
        return None
    terms = b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x
    largest = float(np.finfo(dtypes.to_numpy(terms.fact.dtype)).max)
    # An infinite maximum would be taken from itself.
    shift = b.Min(b.Max(b.ReduceMax(terms, axes=axes, keepdims=1), -largest), largest)
    total = b.ReduceSum(b.Exp(b.Sub(terms, shift)), axes=axes, keepdims=1)
    result = b.cast(b.Add(b.Log(total), shift), x.fact.dtype)
    return result if node.attribute("keepdims") else b.Squeeze(result, axes=axes)


@lowering("ReduceSum")
def sum_by_mean(b: Patch, node: Node) -> Value | None:
    """A sum of floats along axes of known sizes is their mean times their number."""
    x, axes = node.inputs[0], reduced_axes(node)
    if x.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE) or not axes:
        return None  # float16 cannot hold every count
    count = prod(known_sizes([x.fact.dims[axis] for axis in axes]))
    return b.Mul(b.ReduceMean(x, axes=axes, keepdims=node.attribute("keepdims")), count)


@lowering("ReduceMean")
def mean_by_sum(b: Patch, node: Node) -> Value | None:
    """A mean is the sum over the number of elements."""
    x, axes = node.inputs[0], reduced_axes(node)
    if not axes:
        return None
    terms = b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x
    total, sizes = b.ReduceSum(terms, axes=axes, keepdims=node.attribute("keepdims")), lengths(b, x)
    count = number(b, times(b, [sizes[axis] for axis in axes]), terms.fact.dtype)
    return b.cast(b.Div(total, b.Max(count, 1)), x.fact.dtype)  # onnxruntime's mean of none is 0


@lowering("ReduceMax", "ReduceMin")
def extreme_by_negating(b: Patch, node: Node) -> Value | None:
    """The least of floats is the negative of the largest of their negatives, and the reverse."""
    x, *axes = node.inputs
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    other = "ReduceMin" if node.op == "ReduceMax" else "ReduceMax"
    return b.Neg(b.remake(node, b.Neg(x), *axes, op=other).output)


def _as_rows(b: Patch, reduction: Node) -> Value:
    """Give a reduction's data as [1, rows, n], with a row for each element of the result."""
    x, axes = reduction.inputs[0], reduced_axes(reduction)
    kept, sizes = [axis for axis in range(x.fact.rank) if axis not in axes], lengths(b, x)
    groups = ([sizes[axis] for axis in group] for group in (kept, axes))
    return regrouped(b, b.transpose(x, kept + axes), 1, *groups)


def _in_reduced_shape(b: Patch, reduction: Node, results: Value) -> Value:
    axes, keeps = reduced_axes(reduction), reduction.attribute("keepdims")
    sizes = enumerate(lengths(b, reduction.inputs[0]))
    return regrouped(
        b, results, *(1 if a in axes else s for a, s in sizes if keeps or a not in axes)
    )


@lowering("ReduceMean", "ReduceMax")
def reduce_by_global_pool(b: Patch, node: Node) -> Value | None:
    """A mean or a maximum is a global pool, with a channel for each element of the result."""
    x, is_mean = node.inputs[0], node.op == "ReduceMean"
    if x.fact.dtype not in (dtypes.FLOAT16, dtypes.FLOAT):
        return None  # few runtimes pool any other type
    if not (is_mean or b.ranges.of(x).is_finite):
        return None  # a pool may give the lowest number for minus infinity
    known_sizes(x.fact.dims)  # a pool refuses empty data
    image = b.unsqueeze(_as_rows(b, node), [3])
    return _in_reduced_shape(
        b, node, b.add("GlobalAveragePool" if is_mean else "GlobalMaxPool", image)
    )


@lowering("ReduceSum")
def sum_as_matmul(b: Patch, node: Node) -> Value | None:
    """A sum of floats is a product with a column of ones."""
    if node.inputs[0].fact.dtype not in dtypes.FLOATS:
        return None
    rows = _as_rows(b, node)
    ones = b.Expand(b.constant_like(1, rows), b.vector([lengths(b, rows)[2], 1]))
    return _in_reduced_shape(b, node, b.MatMul(rows, ones))


@lowering(*_PAIRWISE)
def reduce_by_halves(b: Patch, node: Node) -> Value:
    """A reduction along axes of known sizes combines one half with the other, again and again."""
    x, combine = node.inputs[0], _PAIRWISE[node.op]
    if x.fact.dtype == dtypes.FLOAT16 and combine in ("Add", "Mul"):
        x = b.cast(x, dtypes.FLOAT)
    for axis in reduced_axes(node):
        (length,), left_over = known_sizes([x.fact.dims[axis]]), []
        while length > 1:
            half = length // 2
            if length % 2:
                left_over.append(cut(b, x, axis, length - 1, length))
            x, length = (
                b.add(combine, cut(b, x, axis, 0, half), cut(b, x, axis, half, 2 * half)),
                half,
            )
        for each in left_over:
            x = b.add(combine, x, each)
    return _in_reduced_shape(b, node, b.cast(x, node.output.fact.dtype))


def _running_axis(node: Node) -> int:
    return node.inputs[0].fact.axis(integers(node.inputs[1].fact.known_elements)[0])


@lowering("CumSum", "CumProd")
def run_in_float32(b: Patch, node: Node) -> Value | None:
    """CumSum and CumProd of float16 are taken in float32, so that no step rounds by itself."""
    x, axis = node.inputs
    if x.fact.dtype != dtypes.FLOAT16:
        return None
    return b.cast(b.remake(node, b.cast(x, dtypes.FLOAT), axis).output, dtypes.FLOAT16)


@lowering("CumSum")
def running_sum_as_matmul(b: Patch, node: Node) -> Value | None:
    """CumSum is a product with a triangle of ones."""
    x, axis = node.inputs[0], _running_axis(node)
    length = x.fact.dims[axis]
    if isinstance(length, int):
        is_plain = x.fact.dtype in dtypes.FLOATS and b.ranges.of(x).is_finite
        if not is_plain or length**2 > MAX_LOWERED_ELEMENTS:
            return None  # doubling is cheaper then
    afford(b, [length, length])
    order = moved(x.fact.rank, axis, 0)
    x = b.transpose(x, order)
    size, *others = lengths(b, x)
    ends, terms = counting(b, size, trailing=1), counting(b, size)
    gaps = b.Sub(terms, ends) if node.attribute("reverse") else b.Sub(ends, terms)
    triangle = b.Cast(b.Greater(gaps, node.attribute("exclusive") - 1), to=dtypes.FLOAT)
    sums = chosen_sum(b, triangle, regrouped(b, x, 1, size, others))
    return b.transpose(regrouped(b, sums, size, *others), inverse(order))


@lowering("CumSum", "CumProd")
def running_by_doubling(b: Patch, node: Node) -> Value:
    """CumSum and CumProd combine each element with that 1 before it, then 2, then 4, and so on."""
    x, axis = node.inputs[0], _running_axis(node)
    combine, neutral = ("Add", 0) if node.op == "CumSum" else ("Mul", 1)
    longest = bounds(x.fact.dims[axis])[1]
    if longest > MAX_LOWERED_ELEMENTS:
        b.decline("its axis is too long, or is dynamic and has no bound from --max-dim")

    def shifted(x: Value, step: int) -> Value:
        if node.attribute("reverse"):
            longer = padded(b, x, axis, 0, step, neutral)
            return b.Slice(longer, starts=[step], ends=[TO_THE_END], axes=[axis])
        return b.Slice(padded(b, x, axis, step, 0, neutral), starts=[0], ends=[-step], axes=[axis])

    if node.attribute("exclusive"):
        x = shifted(x, 1)
    for power in range(max(int(longest) - 1, 0).bit_length()):
        x = b.add(combine, x, shifted(x, 2**power))
    return x


@lowering(*REDUCTION_OPS)
def reduce_scalar_as_vector(b: Patch, node: Node) -> Value | None:
    """A reduction of a scalar is that of a vector of one element."""
    if node.inputs[0].fact.rank:
        return None
    return b.add(node.op, b.Unsqueeze(node.inputs[0], axes=[0]), keepdims=0)


@lowering("ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "Softmax")
def vector_as_row(b: Patch, node: Node) -> Value | None:
    """An op along a vector is the same along the row of a matrix."""
    if node.inputs[0].fact.rank != 1:
        return None
    row = b.Unsqueeze(node.inputs[0], axes=[0])
    return b.Squeeze(b.remake(node, row, axis=1).output, axes=[0])
