"""The ranges of sums, products of matrices, normalisations and attention."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..._dims import MAX_SIZE, Dim, bounds, product
from ..._graph import (
    Node,
    Shape,
    Unknown,
    Value,
    bounded_recursion,
    dtypes,
    einsum_labels,
    is_training,
)
from ..._graph.op_kinds import VIEW_OPS
from ..._shapes import reduced_axes
from ..queries import either_order, is_over_last_axis, scalar
from .elementwise import exactly, range_rule, without_infinity
from .intervals import ANYTHING, LARGEST, ONE, Range
from .masks import lowest_peak

if TYPE_CHECKING:
    from . import Ranges

_SMALLEST_EPSILON = float(np.finfo(np.float32).tiny)  # a smaller one may be flushed to 0


def _rounding(count: Dim, dtype: int) -> float:
    """Return the factor by which rounding can grow a sum of `count` terms, which is at most 2."""
    if dtype not in dtypes.FLOATS:
        return 1
    return min(2, 1 + (bounds(count)[1] + 8) * float(np.finfo(dtypes.to_numpy(dtype)).eps))


def _sum(terms: Range, count: Dim, dtype: int, weight: float | None = None) -> Range:
    """Bound a sum of `count` terms, with factors that add up to `weight` if it has any."""
    weight = bounds(count)[1] if weight is None else weight
    total = terms.times(Range(0, weight * _rounding(count, dtype))).stored_as(dtype)
    return total if total.magnitude < math.inf else ANYTHING


def _reduced_count(node: Node) -> Dim:
    dims = node.inputs[0].fact.dims
    return product(dims[2:] if "Pool" in node.op else [dims[a] for a in reduced_axes(node)])


@range_rule("ReduceSum")
def summed(node: Node, ranges: Ranges) -> Range:
    return _sum(
        without_infinity(node.inputs[0], ranges), _reduced_count(node), node.output.fact.dtype
    )


@range_rule("CumSum")
def running_sum(node: Node, ranges: Ranges) -> Range:
    data, axis = node.inputs[0].fact, scalar(node.inputs[1])
    if axis is None:
        raise Unknown
    return _sum(
        without_infinity(node.inputs[0], ranges), data.dims[data.axis(int(axis))], data.dtype
    )


@range_rule("ReduceMean", "GlobalAveragePool")
def mean(node: Node, ranges: Ranges) -> Range:
    data, count = ranges.of(node.inputs[0]), _reduced_count(node)
    dtype = node.output.fact.dtype
    if dtype not in dtypes.FLOATS:
        raise Unknown
    if _sum(data, count, dtype) != ANYTHING:
        found = _sum(data, count, dtype, weight=1)
    elif data.low >= 0:
        found = Range(0, math.inf, data.may_be_nan)
    else:
        raise Unknown
    return found._replace(may_be_nan=found.may_be_nan or bounds(count)[0] < 1)


@range_rule("ReduceMax", "ReduceMin", "GlobalMaxPool")
def extreme(node: Node, ranges: Ranges) -> Range:
    data = ranges.of(node.inputs[0])
    if data.may_be_nan:
        raise Unknown
    if bounds(_reduced_count(node))[0] > 0:
        return data
    return data.union(exactly(math.inf if node.op == "ReduceMin" else -math.inf))


@range_rule("MaxPool", "AveragePool")
def pooled(node: Node, ranges: Ranges) -> Range:
    data, kernel = ranges.of(node.inputs[0]), node.attribute("kernel_shape")
    if not data.is_finite:
        raise Unknown
    if node.attribute("ceil_mode") or set(node.attribute("dilations", ())) - {1}:
        raise Unknown  # a window may cover no data
    if any(pad >= size for pad, size in zip(node.attribute("pads", ()), kernel * 2, strict=False)):
        raise Unknown
    if any(bounds(size)[0] < 1 for size in node.inputs[0].fact.dims[2:]):
        raise Unknown
    return data if node.op == "MaxPool" else _sum(data, math.prod(kernel), node.output.fact.dtype)


def _products(node: Node, count: Dim, ranges: Ranges) -> Range:
    """Bound the sums of `count` products of the first two inputs."""
    # Weights are read last, and cached keys, of which nothing is known, first.
    first, second = sorted(node.inputs[1::-1], key=lambda value: value.tensor is not None)
    terms = without_infinity(first, ranges).times(without_infinity(second, ranges))
    return _sum(terms, count, node.output.fact.dtype)


def _plus_bias(data: Range, bias: Value | None, ranges: Ranges) -> Range:
    return data.plus(ranges.of(bias)) if bias else data


@range_rule("MatMul")
def matrix_product(node: Node, ranges: Ranges) -> Range:
    left, right = node.inputs
    return _by_rows(node, (left.fact.dims[-1], right.fact.dims[-2:][0]), ranges)


def _by_rows(node: Node, inner: tuple[Dim, ...], ranges: Ranges) -> Range:
    """Bound a matrix product. The sum of a row, if known, bounds it far better than its peak."""
    count = min(bounds(size)[1] for size in inner)
    found, (left, right) = _products(node, count, ranges), node.inputs[:2]
    if (weight := _weight_of_rows(left, left.fact.dims[-1:], ranges)) == math.inf:
        return found
    terms = ranges.of(right).times(Range(-1 if ranges.of(left).low < 0 else 0, 1))
    other = _sum(terms, count, node.output.fact.dtype, weight * _rounding(count, left.fact.dtype))
    other = other._replace(may_be_nan=other.may_be_nan or ranges.of(left).may_be_nan)
    return min(found, other, key=lambda each: each.magnitude)


@bounded_recursion
def _weight_of_rows(value: Value, length: Shape, ranges: Ranges) -> float:
    """Bound the sum of the absolute values in a row, after a Softmax or a normalisation."""
    node = value.producer
    if node is None or node.kept or value.fact.dims[-1:] != length:
        return math.inf
    if node.op == "Softmax" and is_over_last_axis(node, ranges.opset):
        return 1
    if node.op in ("LayerNormalization", "RMSNormalization") and value is node.output:
        if value.fact.axis(node.attribute("axis")) != value.fact.rank - 1:
            return math.inf
        parameters = ranges.each(*(each for each in node.inputs[1:] if not each.absent))
        return bounds(length[0])[1] * sum(each.magnitude for each in parameters)
    if node.op in VIEW_OPS or (node.op == "Cast" and value.fact.dtype in dtypes.FLOATS):
        return _weight_of_rows(node.inputs[0], length, ranges)
    if node.op == "Where" and scalar(node.inputs[1]) == 0:
        return _weight_of_rows(node.inputs[2], length, ranges)
    return math.inf


@range_rule("Gemm")
def general_product(node: Node, ranges: Ranges) -> Range:
    inner = node.inputs[1].fact.dims[1 if node.attribute("transB") else 0]
    is_by_rows = not node.attribute("transA")
    result = _by_rows(node, (inner,), ranges) if is_by_rows else _products(node, inner, ranges)
    result = result.times(exactly(node.attribute("alpha"))).stored_as(node.output.fact.dtype)
    if bias := node.input(2):
        return result.plus(ranges.of(bias).times(exactly(node.attribute("beta"))))
    return result


@range_rule("Conv", "ConvTranspose")
def convolved(node: Node, ranges: Ranges) -> Range:
    weight = node.inputs[1].fact.dims
    count = product(weight[1:] if node.op == "Conv" else (weight[0], *weight[2:]))
    return _plus_bias(_products(node, count, ranges), node.input(2), ranges)


@range_rule("Einsum")
def einstein_sum(node: Node, ranges: Ranges) -> Range:
    if len(node.inputs) != 2:
        raise Unknown
    inputs, output = einsum_labels(node)
    sizes: dict[str, int] = {}
    for labels, value in zip(inputs, node.inputs, strict=True):
        for label, size in zip(labels, value.fact.dims, strict=True):
            sizes[label] = max(sizes.get(label, 1), bounds(size)[1])
    count = math.prod(size for label, size in sizes.items() if label not in output)
    return _products(node, count, ranges)


@range_rule("Softmax")
def softmax(node: Node, ranges: Ranges) -> Range:
    return Range(0, 1, ranges.of(node.inputs[0]).may_be_nan or may_lack_finite_peak(node, ranges))


def may_lack_finite_peak(softmax: Node, ranges: Ranges) -> bool:
    """Say whether the largest score of a row may be infinite, which makes its weights NaN."""
    scores = ranges.of(softmax.inputs[0])
    if scores.high == math.inf or scores.low > -math.inf:
        return scores.high == math.inf
    is_by_row = is_over_last_axis(softmax, ranges.opset)
    return not is_by_row or lowest_peak(softmax.inputs[0], ranges) == -math.inf


@range_rule("Mul")
def multiplied(node: Node, ranges: Ranges) -> Range:
    left, right = node.inputs
    if left is right:
        return ranges.of(left).absolute().times(ranges.of(left).absolute())
    found = Range.times(*ranges.each(left, right))
    for data, factor in either_order(node):
        inverse = factor.made_by("Reciprocal", "Div", "Pow")
        if inverse and inverse.op == "Pow" and scalar(inverse.inputs[1]) == -0.5:
            return _normalized(data, inverse.inputs[0], ranges) or found
        if inverse and (inverse.op == "Reciprocal" or scalar(inverse.inputs[0]) == 1):
            if inverse.op != "Pow" and (root := inverse.inputs[-1].made_by("Sqrt")):
                return _normalized(data, root.inputs[0], ranges) or found
    return found


@range_rule("Div")
def divided(node: Node, ranges: Ranges) -> Range:
    found = Range.over(*ranges.each(*node.inputs))
    if node.output.fact.dtype not in dtypes.FLOATS and found.magnitude > 2**52:
        raise Unknown  # a float's quotient is not exact there
    root = node.inputs[1].made_by("Sqrt")
    return (root and _normalized(node.inputs[0], root.inputs[0], ranges)) or found


def _normalized(data: Value, variance: Value, ranges: Ranges) -> Range | None:
    """Return the range of `data / sqrt(variance)`, if the variance is `mean(data²) + ε`."""
    padded = variance.made_by("Add")
    if padded is None or data.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        return None
    for spread, epsilon in either_order(padded):
        average = spread.made_by("ReduceMean")
        if not average or not average.attribute("keepdims"):
            continue
        if _is_square(average.inputs[0], data) and (scalar(epsilon) or 0) >= _SMALLEST_EPSILON:
            return _standard_scores(ranges.of(data), _reduced_count(average))
    return None


def _is_square(value: Value, of: Value) -> bool:
    node = value.made_by("Mul", "Pow")
    if node is None or node.inputs[0] is not of:
        return False
    return node.inputs[1] is of if node.op == "Mul" else scalar(node.inputs[1]) == 2


def _standard_scores(data: Range, count: Dim) -> Range:
    """Bound normalised data: no element exceeds the root of the sum of squares.

    If that sum overflows, they become 0.
    """
    largest = math.sqrt(bounds(count)[1]) * _rounding(count, dtypes.FLOAT)
    return Range(-largest if data.low < 0 else 0, largest, not data.is_finite)


@range_rule("LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization")
def normalization(node: Node, ranges: Ranges) -> Range:
    fact, data = node.inputs[0].fact, ranges.of(node.inputs[0])
    first = {"InstanceNormalization": 2, "GroupNormalization": 1}.get(node.op)
    count = product(fact.dims[first or fact.axis(node.attribute("axis", -1)) :])
    if not node.attribute("epsilon") >= _SMALLEST_EPSILON:
        raise Unknown
    if node.attribute("stash_type", dtypes.FLOAT) != dtypes.FLOAT:
        raise Unknown
    if node.op != "RMSNormalization":
        # Kernels sum the elements, and some their squares before they subtract the mean.
        is_summable = _sum(data.times(data), count, dtypes.FLOAT).is_finite
        data = data.minus(data).union(ONE.negated()) if is_summable else ANYTHING
    scaled = _standard_scores(data, count).times(ranges.of(node.inputs[1]))
    return _plus_bias(scaled.stored_as(node.output.fact.dtype), node.input(2), ranges)


@range_rule("BatchNormalization")
def batch_normalization(node: Node, ranges: Ranges) -> Range:
    data = without_infinity(node.inputs[0], ranges)
    scale, bias, centre, variance = ranges.each(*node.inputs[1:])
    variance = variance.plus(exactly(node.attribute("epsilon")))
    if is_training(node) or not variance.within(_SMALLEST_EPSILON, math.inf):
        raise Unknown
    return data.minus(centre).over(variance.mapped(math.sqrt)).times(scale).plus(bias)


@range_rule("RotaryEmbedding")
def rotated(node: Node, ranges: Ranges) -> Range:
    data = without_infinity(node.inputs[0], ranges)
    cosine, sine = (each.absolute() for each in ranges.each(*node.inputs[1:3]))
    factor = cosine.plus(sine).union(ONE)
    return data.times(factor.union(factor.negated()))


def attention_scores(node: Node, ranges: Ranges) -> Range:
    """Return the range of the scores within an Attention, before any mask."""
    terms = _with_cache(node, 1, ranges).times(without_infinity(node.inputs[0], ranges))
    dtype, width = node.inputs[0].fact.dtype, node.inputs[0].fact.dims[-1]
    return _sum(terms, width, dtype).times(exactly(node.attribute("scale") or 1))


def _with_cache(attention: Node, position: int, ranges: Ranges) -> Range:
    parts = (attention.input(position + 3), attention.inputs[position])
    return Range.union(*(without_infinity(each, ranges) for each in parts if each))


@range_rule("Attention")
def attention(node: Node, ranges: Ranges) -> Range:
    values, dtype = _with_cache(node, 2, ranges), node.output.fact.dtype
    scores = attention_scores(node, ranges).stored_as(dtype)
    is_safe = scores.magnitude < LARGEST.get(dtype, 0) * 2**-26  # then no finite bias overflows
    if (mask := node.input(3)) and mask.fact.dtype != dtypes.BOOL:
        scores = scores.plus(ranges.of(mask))
    is_safe &= not scores.may_be_nan and scores.high < math.inf
    mixed = _sum(values, MAX_SIZE, dtype, weight=2)  # a row with no key gives zeros
    return mixed._replace(may_be_nan=mixed.may_be_nan or not is_safe)
