"""The Where that zeroes the fully masked rows of a Softmax, for ncnn, which has no Where."""

from functools import reduce

import numpy as np

from ...._graph import Node, Unknown, Value, dtypes
from ...._rewrite.patch import Patch
from ...._rewrite.queries import is_over_last_axis, scalar
from ...._rewrite.rules import lowering
from ...._transforms.lower.as_floats import LARGEST, LIFT, is_number, minus_infinity_at

_HARMLESS = 2.0**100  # no finite float32 overflows when this is added to it


@lowering("Where")
def guard_rows_before_softmax(b: Patch, node: Node) -> Value | None:
    """With finite scores, wholly masked rows are opened for the Softmax and zeroed after it."""
    softmax = _zeroed_softmax(b, node)
    bias, *scores = _bias_and_scores(b, softmax.inputs[0])
    condition = node.inputs[0]
    if not (_finds_nan(condition, softmax) or _finds_masked_rows(condition, bias)):
        return None
    if not b.ranges.of(bias).within(-np.inf, LARGEST):
        return None
    is_open = b.Sub(1.0, b.Sign(b.Sub(b.Max(bias, -LARGEST), bias)))
    has_key = b.Sign(b.ReduceMean(is_open, axes=[-1], keepdims=1))
    opened = b.Max(bias, minus_infinity_at(b, has_key))
    weights = b.Mul(b.remake(softmax, reduce(b.Add, scores, opened)).output, has_key)
    b.ranges.share(node.output, weights)  # the next layer's scores are bounded by it
    return weights


@lowering("Where")
def zero_nan_rows_by_shrink(b: Patch, node: Node) -> Value | None:
    """A Shrink zeroes the rows that a Softmax makes NaN, whatever its scores are."""
    softmax = _zeroed_softmax(b, node)
    if not _finds_nan(node.inputs[0], softmax):
        return None
    # The rows are told by the scores, since ncnn's Softmax may give numbers for them.
    (scores,) = softmax.inputs
    shifted = b.Sub(scores, b.ReduceMax(scores, axes=[-1], keepdims=1))
    is_kept = is_number(b, b.ReduceMean(shifted, axes=[-1], keepdims=1))
    return b.Mul(b.Shrink(b.Mul(softmax.output, LIFT)), b.Mul(is_kept, 1 / LIFT))


def _zeroed_softmax(b: Patch, node: Node) -> Node:
    """Return the Softmax along the last axis, of which this Where zeroes a part."""
    _, zero, weights = node.inputs
    softmax = weights.made_by("Softmax")
    if not softmax or scalar(zero) != 0 or zero.fact.rank > weights.fact.rank:
        raise Unknown
    if weights.fact.dtype != dtypes.FLOAT or not is_over_last_axis(softmax, b.opset):
        raise Unknown
    return softmax


def _finds_nan(condition: Value, softmax: Node) -> bool:
    test = condition.made_by("IsNaN")
    return test is not None and test.inputs[0] is softmax.output


def _finds_masked_rows(condition: Value, bias: Value) -> bool:
    """Say whether the condition is that the largest bias of a row is minus infinity."""
    test = condition.made_by("Equal")
    if not test or scalar(test.inputs[1]) != -np.inf or condition.fact.rank != bias.fact.rank:
        return False
    largest = test.inputs[0].made_by("ReduceMax")
    if not largest or largest.inputs[0] is not bias:
        return False
    return largest.output.fact.dims == (*bias.fact.dims[:-1], 1)


def _bias_and_scores(b: Patch, total: Value) -> list[Value]:
    """Return the term that masks, which layers share, and then any finite one."""
    if add := total.made_by("Add"):
        for bias, scores in (add.inputs, add.inputs[::-1]):
            if bias.fact.rank and b.ranges.of(scores).within(-_HARMLESS, _HARMLESS):
                return [bias, scores]
    return [total]
