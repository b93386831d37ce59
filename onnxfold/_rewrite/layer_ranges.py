"""The ranges of sums, products of matrices, normalisations and attention."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .._dims import Dim, bounds, product
from .._graph import Node, Unknown, Value, dtypes, is_training
from .._shapes import reduced_axes
from .intervals import ANYTHING, ONE, ZERO, Range
from .op_ranges import exactly, finite, range_rule
from .queries import VIEW_OPS, either_order, scalar

if TYPE_CHECKING:
    from .ranges import Ranges

_ROUNDING = 2  # rounding a sum of any length at most doubles it
_SMALLEST_EPSILON = float(np.finfo(np.float32).tiny)  # a smaller one may be flushed to 0


def _sum(terms: Range, count: Dim, dtype: int) -> Range:
    """The range of a sum of up to `count` terms, and of each partial sum."""
    room = _ROUNDING if dtype in dtypes.FLOATS else 1
    total = terms.stored_as(dtype).times(Range(0, bounds(count)[1] * room)).stored_as(dtype)
    return total if total.is_finite else ANYTHING


def _reduced_count(node: Node) -> Dim:
    dims = node.inputs[0].fact.dims
    return product(dims[2:] if "Pool" in node.op else [dims[a] for a in reduced_axes(node)])


@range_rule("ReduceSum")
def summed(node: Node, ranges: Ranges) -> Range:
    return _sum(finite(node.inputs[0], ranges), _reduced_count(node), node.output.fact.dtype)


@range_rule("CumSum")
def running_sum(node: Node, ranges: Ranges) -> Range:
    data, axis = node.inputs[0].fact, scalar(node.inputs[1])
    if axis is None:
        raise Unknown
    return _sum(finite(node.inputs[0], ranges), data.dims[data.axis(int(axis))], data.dtype)


@range_rule("ReduceMean", "GlobalAveragePool")
def mean(node: Node, ranges: Ranges) -> Range:
    data, count = ranges.of(node.inputs[0]), _reduced_count(node)
    dtype = node.output.fact.dtype
    if dtype not in dtypes.FLOATS:
        raise Unknown
    if _sum(data, count, dtype).is_finite:
        found = data.times(Range(0, _ROUNDING))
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
    data, kernel = finite(node.inputs[0], ranges), node.attribute("kernel_shape")
    if node.attribute("ceil_mode") or set(node.attribute("dilations", ())) - {1}:
        raise Unknown  # a window may cover no data
    if any(pad >= size for pad, size in zip(node.attribute("pads", ()), kernel * 2, strict=False)):
        raise Unknown
    if any(bounds(size)[0] < 1 for size in node.inputs[0].fact.dims[2:]):
        raise Unknown
    return data if node.op == "MaxPool" else _sum(data, math.prod(kernel), node.output.fact.dtype)


def _products(node: Node, count: Dim, ranges: Ranges) -> Range:
    """The sums of `count` products of the first two inputs. Weights are read last."""
    first, second = sorted(node.inputs[:2], key=lambda value: value.tensor is not None)
    return _sum(finite(first, ranges).times(finite(second, ranges)), count, node.output.fact.dtype)


def _plus_bias(data: Range, bias: Value | None, ranges: Ranges) -> Range:
    return data.plus(ranges.of(bias)) if bias else data


@range_rule("MatMul")
def matrix_product(node: Node, ranges: Ranges) -> Range:
    left, right = node.inputs
    if _is_softmax_by_row(left, ranges.opset):
        return _products(node, 1, ranges)
    inner = left.fact.dims[-1], right.fact.dims[-2:][0]
    return _products(node, min(bounds(size)[1] for size in inner), ranges)


def _is_softmax_by_row(weights: Value, opset: int) -> bool:
    """Whether each row adds up to at most 1, however long it is."""
    length = weights.fact.dims[-1:]
    while (node := weights.producer) and not node.kept and weights.fact.dims[-1:] == length:
        if node.op == "Softmax":
            return is_over_last_axis(node, opset)
        if node.op in VIEW_OPS or (node.op == "Cast" and weights.fact.dtype in dtypes.FLOATS):
            weights = node.inputs[0]
        elif node.op == "Where" and scalar(node.inputs[1]) == 0:
            weights = node.inputs[2]
        else:
            break
    return False


def is_over_last_axis(softmax: Node, opset: int) -> bool:
    data = softmax.inputs[0].fact
    return data.axis(softmax.attribute("axis", -1 if opset >= 13 else 1)) == data.rank - 1


@range_rule("Gemm")
def general_product(node: Node, ranges: Ranges) -> Range:
    inner = node.inputs[1].fact.dims[1 if node.attribute("transB") else 0]
    # Kernels apply `alpha` before the sum or after it.
    result = _products(node, inner, ranges).times(exactly(node.attribute("alpha", 1)).union(ONE))
    if bias := node.input(2):
        return result.plus(ranges.of(bias).times(exactly(node.attribute("beta", 1))))
    return result


@range_rule("Conv", "ConvTranspose")
def convolved(node: Node, ranges: Ranges) -> Range:
    weight = node.inputs[1].fact.dims
    count = product(weight[1:] if node.op == "Conv" else (weight[0], *weight[2:]))
    return _plus_bias(_products(node, count, ranges), node.input(2), ranges)


@range_rule("Einsum")
def einstein_sum(node: Node, ranges: Ranges) -> Range:
    terms, arrow, result = node.attribute("equation", "").replace(" ", "").partition("->")
    if len(node.inputs) != 2 or not arrow or ("..." in terms and "..." not in result):
        raise Unknown
    sizes: dict[str, int] = {}
    for term, value in zip(terms.split(","), node.inputs, strict=False):
        before, _, after = term.partition("...")
        dims = value.fact.dims
        labelled = *zip(before, dims, strict=False), *zip(after[::-1], dims[::-1], strict=False)
        for label, size in labelled:
            sizes[label] = max(sizes.get(label, 1), bounds(size)[1])
    count = math.prod(size for label, size in sizes.items() if label not in result)
    return _products(node, count, ranges)


@range_rule("Softmax")
def softmax(node: Node, ranges: Ranges) -> Range:
    return Range(0, 1, not ranges.of(node.inputs[0]).is_finite)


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
    """The range of `data / sqrt(variance)`, if the variance is `mean(data²) + ε`."""
    padded = variance.made_by("Add")
    if padded is None or data.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        return None
    for spread, epsilon in either_order(padded):
        average = spread.made_by("ReduceMean")
        if not average or not average.attribute("keepdims", 1):
            continue
        if _is_square(average.inputs[0], data) and (scalar(epsilon) or 0) >= _SMALLEST_EPSILON:
            return _standard_scores(finite(data, ranges), _reduced_count(average))
    return None


def _is_square(value: Value, of: Value) -> bool:
    node = value.made_by("Mul", "Pow")
    if node is None or node.inputs[0] is not of:
        return False
    return node.inputs[1] is of if node.op == "Mul" else scalar(node.inputs[1]) == 2


def _standard_scores(data: Range, count: Dim) -> Range:
    """No element exceeds the root of the sum of squares. If that overflows, they become 0."""
    largest = _ROUNDING * math.sqrt(bounds(count)[1])
    return Range(-largest if data.low < 0 else 0, largest)


@range_rule("LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization")
def normalization(node: Node, ranges: Ranges) -> Range:
    fact, data = node.inputs[0].fact, finite(node.inputs[0], ranges)
    first = {"InstanceNormalization": 2, "GroupNormalization": 1}.get(node.op)
    count = product(fact.dims[first or fact.axis(node.attribute("axis", -1)) :])
    if not node.attribute("epsilon", 1e-5) >= _SMALLEST_EPSILON:
        raise Unknown
    if node.attribute("stash_type", dtypes.FLOAT) != dtypes.FLOAT:
        raise Unknown
    # Kernels sum the elements, and some their squares before they subtract the mean.
    summands = data if node.op == "RMSNormalization" else data.times(data).union(data)
    if not _sum(summands, count, dtypes.FLOAT).is_finite:
        raise Unknown
    scaled = _standard_scores(ANYTHING, count).times(ranges.of(node.inputs[1]))
    return _plus_bias(scaled.stored_as(node.output.fact.dtype), node.input(2), ranges)


@range_rule("BatchNormalization")
def batch_normalization(node: Node, ranges: Ranges) -> Range:
    data = finite(node.inputs[0], ranges)
    scale, bias, centre, variance = ranges.each(*node.inputs[1:])
    variance = variance.plus(exactly(node.attribute("epsilon", 1e-5)))
    if is_training(node) or not variance.within(_SMALLEST_EPSILON, math.inf):
        raise Unknown
    return data.minus(centre).over(variance.mapped(math.sqrt)).times(scale).plus(bias)


@range_rule("RotaryEmbedding")
def rotated(node: Node, ranges: Ranges) -> Range:
    data = finite(node.inputs[0], ranges)
    cosine, sine = (finite(value, ranges).magnitude for value in node.inputs[1:3])
    return data.times(Range.around_zero(max(cosine + sine, 1)))


@range_rule("Attention")
def attention(node: Node, ranges: Ranges) -> Range:
    queries, dtype = finite(node.inputs[0], ranges), node.output.fact.dtype
    keys, values = (
        Range.union(
            *(finite(each, ranges) for each in (node.inputs[new], node.input(past)) if each)
        )
        for new, past in ((1, 4), (2, 5))
    )
    scale = exactly(node.attribute("scale", 1)).union(ONE)
    scores = _sum(queries.times(keys).times(scale), node.inputs[0].fact.dims[-1], dtype)
    if (mask := node.input(3)) and mask.fact.dtype != dtypes.BOOL:
        scores = scores.plus(ranges.of(mask)).stored_as(dtype)
    if scores.may_be_nan or scores.high == math.inf:
        raise Unknown
    return _sum(values.union(ZERO), 1, dtype)  # a row with no key gives zeros
