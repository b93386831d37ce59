"""One mask for Attention that does what the biases and fills of the scores did."""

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
from .scores import Bias

_UNDERFLOW = 128  # a score this far below another gets a weight of exactly 0
_COARSE_FLOAT16 = 256  # added to a bias beyond it, a float16 score loses its fraction


def outweighs(bias: float, scores: Range) -> bool:
    """Whether this bias gives its key a weight of 0, beside a key that has no bias."""
    return scores.magnitude < math.inf and bias + 2 * scores.magnitude + _UNDERFLOW < 0


def absorbs(bias: float, scores: Range, dtype: int) -> bool:
    """Whether adding a score to this bias leaves it as it is."""
    return scores.magnitude < abs(bias) * float(np.finfo(dtypes.to_numpy(dtype)).eps) / 8


def added_fill(b: Patch, bias: Bias, is_alone: bool, scores: Range) -> Value | None:
    """A number that gives the same weights if it is added to scores, rather than put for them.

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
    """Zeros for the keys that a fill hides from all queries, so that it can be added."""
    condition = bias.condition
    if condition is None or bias.batch[1:] != keys.fact.dims[1:-2]:
        raise Unknown
    *batch, queries, length = (1,) * (2 - condition.fact.rank) + condition.fact.dims
    if queries != 1:
        raise Unknown
    sides = (0, keys) if bias.fills_where else (keys, 0)
    return b.Where(b.view(condition, (*batch, length, 1)), *sides)


def summed(b: Patch, biases: list[Bias]) -> Value | None:
    """One bias for them all."""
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
    """The scores may have been reshaped, but not along the axes that a bias varies on."""
    sizes = value.fact.dims[:-2]
    varying = next((len(sizes) - axis for axis, size in enumerate(sizes) if size != 1), 0)
    if old[len(old) - varying :] != new[len(new) - varying :]:
        raise Unknown


@Formula
def _zero_or_minus_infinity(shown: Var, hidden: Var) -> Pattern:
    return op.Where(shown, 0, -math.inf) | op.Where(hidden, -math.inf, 0)


def as_mask(b: Patch, bias: Value, scores: Range, is_guarded: bool) -> Value:
    """A mask with which Attention gives wholly masked rows what Softmax gave them.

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
    """With one axis for the heads. onnxruntime broadcasts neither over queries nor over keys."""
    dims = (1,) * (len(batch) + 2 - mask.fact.rank) + mask.fact.dims
    heads = dims[1:-2]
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
