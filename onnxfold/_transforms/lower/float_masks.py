"""Masks as floats of 0 and 1, and choices as arithmetic, for runtimes that have only floats."""

from functools import reduce

import numpy as np

from ..._graph import Node, Unknown, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_filled_with, is_over_last_axis, scalar
from ..._rewrite.rules import lowering
from .as_floats import Floats
from .non_finite import LARGEST, LIFT, is_number, minus_infinity_at, nan_to_zero

_HARMLESS = 2.0**100  # no finite float32 overflows when this is added to it


@lowering("And", "Or", "Xor", "Cast", "Concat", "Equal", "Gather")
def logic_in_floats(b: Patch, node: Node) -> Value | None:
    """A boolean is computed as a float of 0 or 1, and then compared with a half."""
    if node.output.fact.dtype != dtypes.BOOL:
        return None
    return b.Greater(Floats(b).of(node.output), 0.5)


@lowering("Cast")
def cast_at_source(b: Patch, node: Node) -> Value | None:
    """Booleans or integers that end as floats are computed as floats from their start."""
    if node.output.fact.dtype != dtypes.FLOAT:
        return None
    return Floats(b).of(node.inputs[0])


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


@lowering("Where")
def select_by_maximum(b: Patch, node: Node) -> Value | None:
    """A Where is the larger of its sides, once the one that is not chosen is minus infinity."""
    condition, first, second = node.inputs
    if first.fact.dtype != dtypes.FLOAT:
        return None
    if not all(side.within(-np.inf, LARGEST) for side in b.ranges.each(first, second)):
        return None  # NaN and infinity would reach the result from the side that is not chosen
    mask = Floats(b).of(condition)
    result = b.Add(first, minus_infinity_at(b, b.Sub(1.0, mask)))
    if is_filled_with(second, -np.inf) and result.fact.dims == node.output.fact.dims:
        return result
    if is_filled_with(first, -np.inf):
        other = b.Add(second, minus_infinity_at(b, mask))
        if other.fact.dims == node.output.fact.dims:
            return other
    return b.Max(result, b.Add(second, minus_infinity_at(b, mask)))


@lowering("Where")
def select_by_shrink(b: Patch, node: Node) -> Value | None:
    """A Where is a sum of masked sides, from which Shrinks take the NaN that is not chosen."""
    condition, first, second = node.inputs
    if first.fact.dtype != dtypes.FLOAT:
        return None
    mask = Floats(b).of(condition)
    return b.Add(_masked(b, first, mask), _masked(b, second, b.Sub(1.0, mask)))


def _masked(b: Patch, side: Value, mask: Value) -> Value:
    """Gives the side where the mask is 1, and 0 where it is 0, even for an infinity or NaN."""
    held = b.ranges.of(side)
    if held.is_finite:
        return b.Mul(side, mask)
    if held.low == held.high and not held.may_be_nan:  # pnnx crashes on one infinite number
        signs = np.full(side.constant.shape, -np.sign(held.low))
        return b.Mul(minus_infinity_at(b, mask), signs)
    numbers = nan_to_zero(b, b.Mul(side, mask))
    if not held.may_be_nan:
        return numbers
    chosen_nan = b.Sqrt(b.Mul(b.Sub(is_number(b, side), 1.0), mask))  # the root of -1 or 0
    return b.Add(numbers, chosen_nan)


def _zeroed_softmax(b: Patch, node: Node) -> Node:
    """Gives the Softmax along the last axis, of which this Where zeroes a part."""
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
    """Tells whether the condition is that the largest bias of a row is minus infinity."""
    test = condition.made_by("Equal")
    if not test or scalar(test.inputs[1]) != -np.inf or condition.fact.rank != bias.fact.rank:
        return False
    largest = test.inputs[0].made_by("ReduceMax")
    if not largest or largest.inputs[0] is not bias:
        return False
    return largest.output.fact.dims == (*bias.fact.dims[:-1], 1)


def _bias_and_scores(b: Patch, total: Value) -> list[Value]:
    """Gives the term that masks, which layers share, and then any finite one."""
    if add := total.made_by("Add"):
        for bias, scores in (add.inputs, add.inputs[::-1]):
            if bias.fact.rank and b.ranges.of(scores).within(-_HARMLESS, _HARMLESS):
                return [bias, scores]
    return [total]
