"""Lowerings of masks to floats of 0 and 1, and of Where to arithmetic, for float-only runtimes."""

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_filled_with
from ..._rewrite.rules import lowering
from .as_floats import LARGEST, Floats, is_number, minus_infinity_at, nan_to_zero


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
    """Give the side where the mask is 1, and 0 where it is 0, even for an infinity or NaN."""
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
