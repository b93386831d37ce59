"""Building the one mask of an Attention from the biases and fills of the scores.

A fill is a number that a Where puts in the place of masked scores, as `masked_fill` does.
"""

import math

import numpy as np

from ..._dims import product
from ..._graph import Shape, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Formula, Pattern, Var, op
from ..._rewrite.queries import scalar
from ..._rewrite.ranges import Range
from ..._rewrite.ranges.intervals import LARGEST
from ..._rewrite.ranges.masks import lowest_peak
from ..._rewrite.reshaping import padded_shape
from .attention_scores import Bias

_UNDERFLOW = 128  # a score this far below another gets a weight of exactly 0
_COARSE_FLOAT16 = 256  # added to a bias beyond it, a float16 score loses its fraction


def outweighs(bias: float, scores: Range) -> bool:
    """Say whether this bias gives its key a weight of 0, beside a key that has no bias."""
    return 2 * scores.magnitude + _UNDERFLOW < -bias


def absorbs(bias: float, scores: Range, dtype: int) -> bool:
    """Say whether this bias is so large that adding a score to it is rounded away."""
    return scores.magnitude < abs(bias) * float(np.finfo(dtypes.to_numpy(dtype)).eps) / 8


def added_fill(b: Patch, bias: Bias, is_alone: bool, scores: Range) -> Value | None:
    """Return a number that gives the same weights as the fill when it is added to the scores.

    There is none for a score that is NaN or infinite, which a fill hides and a sum does not.
    """
    number, dtype = scalar(bias.value), bias.value.fact.dtype
    if number is None or not number < 0 or not scores.is_finite:
        return None
    # Beside other masks, a lower fill would come to outweigh them.
    if is_alone and number > -math.inf and outweighs(number, scores):
        has_open_key = lowest_peak(_filled(b, bias, None), b.ranges) == 0
        number = -math.inf if has_open_key else -LARGEST[dtype] / 2
    return b.constant(number, dtype) if absorbs(number, scores, dtype) else None


def without_filled_keys(b: Patch, keys: Value, bias: Bias) -> Value:
    """Zero the keys that a fill hides from all queries, so that the fill can be added instead."""
    condition = bias.condition
    assert condition
    if bias.batch[1:] != keys.fact.dims[1:-2]:
        raise Unknown
    *batch, queries, length = padded_shape(condition, 2)
    if queries != 1:
        raise Unknown("a mask that varies by query replaces scores that are not proved finite")
    sides = (0, keys) if bias.fills_where else (keys, 0)
    return b.Where(b.view(condition, (*batch, length, 1)), *sides)


def summed(b: Patch, biases: list[Bias]) -> Value | None:
    """Combine the biases into one."""
    total = None
    for bias in biases:
        if bias.condition:
            total = _filled(b, bias, total)
        else:
            total = b.Add(total, bias.value) if total else bias.value
    return total


def _filled(b: Patch, bias: Bias, kept: Value | None) -> Value:
    assert bias.condition
    sides = (bias.value, kept or b.constant(0, bias.value.fact.dtype))
    return b.Where(bias.condition, *(sides if bias.fills_where else sides[::-1]))


def check_alignment(value: Value, old: Shape, new: Shape) -> None:
    """Raise Unknown if the scores were reshaped along the axes that a bias varies on."""
    sizes = value.fact.dims[:-2]
    varying = next((len(sizes) - axis for axis, size in enumerate(sizes) if size != 1), 0)
    if old[len(old) - varying :] != new[len(new) - varying :]:
        raise Unknown


@Formula
def _zero_or_minus_infinity(shown: Var, hidden: Var) -> Pattern:
    return op.Where(shown, 0, -math.inf) | op.Where(hidden, -math.inf, 0)


def as_mask(b: Patch, bias: Value, scores: Range, is_guarded: bool) -> Value:
    """Give a mask with which Attention treats wholly masked rows as the Softmax did.

    Attention gives zeros for a row of -inf, as a guard against NaN does. onnxruntime also gives
    zeros for a row of the lowest finite number, where Softmax weighs all keys alike. And it adds
    that number for a boolean mask, which a large enough score overcomes.
    """
    dtype = bias.fact.dtype
    is_half = dtype == dtypes.FLOAT16
    is_safe = lowest_peak(bias, b.ranges) > -(_COARSE_FLOAT16 if is_half else LARGEST[dtype])
    binary = _zero_or_minus_infinity.match(bias)
    if is_safe or (binary and is_guarded):
        if binary and "shown" in binary and outweighs(-LARGEST[dtype], scores):
            return binary["shown"]
        return bias
    low = b.ranges.of(bias).low
    peak = b.ReduceMax(bias, axes=[-1])
    if is_half:  # Softmax ignores a shift, without which float16 would round the scores away
        return b.Sub(bias, b.Max(peak, -LARGEST[dtype]) if is_guarded else peak)
    if not binary:
        bias = b.Mul(bias, 1 - float(np.finfo(np.float32).epsneg))
    if low == -math.inf and not is_guarded:
        bias = b.Add(bias, b.Sub(peak, peak))  # NaN for such a row, and else 0
    return bias


def laid_out(b: Patch, mask: Value, batch: Shape, queries: Value, keys: Value) -> Value:
    """Give the mask one axis of heads. onnxruntime does not broadcast it over queries or keys."""
    dims = padded_shape(mask, len(batch) + 2)
    heads = dims[1:-2]
    # untestable: an Expand to the same heads would be tidied away
    if product(heads) != 1 and heads != batch[1:]:
        mask = b.Expand(mask, [*integers(batch[1:]), 1, 1])
        heads = batch[1:]
    if len(batch) != 2 or mask.fact.rank < 2:
        mask = b.view(mask, (dims[0], product(heads), *dims[-2:]))
    sizes = [
        b.ints([1]) if size == value.fact.dims[2] else b.size_of(value, 2)
        for size, value in zip(dims[-2:], (queries, keys), strict=True)
    ]
    if all(size.fact.known_elements == (1,) for size in sizes):
        return mask
    return b.Expand(mask, b.Concat(*sizes, axis=0))
