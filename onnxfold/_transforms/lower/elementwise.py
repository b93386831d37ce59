"""Comparisons, logic and rounding, in simpler elementwise ops."""

from functools import reduce

import numpy as np

from ..._graph import Node, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("GreaterOrEqual", "LessOrEqual")
def negate_integer_comparison(b: Patch, node: Node) -> Value | None:
    """For integers, `a >= b` is `Not(a < b)`."""
    if node.inputs[0].fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # NaN is neither
    opposite = b.Less if node.op == "GreaterOrEqual" else b.Greater
    return b.Not(opposite(*node.inputs))


@lowering("GreaterOrEqual", "LessOrEqual")
def split_comparison(b: Patch, node: Node) -> Value:
    """`a >= b` is `Or(a > b, a == b)`."""
    strict = b.Greater if node.op == "GreaterOrEqual" else b.Less
    return b.Or(strict(*node.inputs), b.Equal(*node.inputs))


@lowering("Equal")
def equal_by_order(b: Patch, node: Node) -> Value | None:
    """Two numbers are equal if neither is less, and neither is NaN."""
    left, right = node.inputs
    if left is right:
        return None  # a test for NaN, which has a shorter form
    differ = b.Or(b.Less(left, right), b.Greater(left, right))
    if left.fact.dtype not in dtypes.INTEGER_RANGES:
        differ = b.Or(differ, b.Or(b.IsNaN(left), b.IsNaN(right)))
    return b.Not(differ)


@lowering("IsNaN")
def nan_by_equality(b: Patch, node: Node) -> Value:
    """Only NaN differs from itself."""
    x = node.inputs[0]
    return b.Not(b.Equal(x, x))


@lowering("IsNaN")
def nan_by_order(b: Patch, node: Node) -> Value:
    """Only NaN is neither above 0 nor below 1."""
    x = node.inputs[0]
    return b.Not(b.Or(b.Greater(x, 0), b.Less(x, 1)))


@lowering("IsInf")
def infinity_by_order(b: Patch, node: Node) -> Value | None:
    """Only an infinity lies beyond the largest float."""
    x = node.inputs[0]
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    largest = float(np.finfo(dtypes.to_numpy(x.fact.dtype)).max)
    above = b.Greater(x, largest if node.attribute("detect_positive") else np.inf)
    return b.Or(above, b.Less(x, -largest)) if node.attribute("detect_negative") else above


@lowering("Xor")
def expand_xor(b: Patch, node: Node) -> Value:
    """Xor is Or but not And."""
    return b.And(b.Or(*node.inputs), b.Not(b.And(*node.inputs)))


@lowering("Where")
def where_as_logic(b: Patch, node: Node) -> Value | None:
    """A Where of booleans is two Ands and an Or."""
    condition, left, right = node.inputs
    if left.fact.dtype != dtypes.BOOL:
        return None
    return b.Or(b.And(condition, left), b.And(b.Not(condition), right))


@lowering("Sign")
def expand_sign(b: Patch, node: Node) -> Value:
    """Sign is `(x > 0) - (x < 0)`, and NaN for NaN."""
    x = node.inputs[0]
    above, below = (b.cast(side(x, 0), x.fact.dtype) for side in (b.Greater, b.Less))
    sign = b.Sub(above, below)
    if x.fact.dtype in dtypes.INTEGER_RANGES:
        return sign
    return b.Add(sign, b.Mul(b.Tanh(x), 0))  # Tanh keeps NaN, and makes an infinity finite


@lowering("Round")
def expand_round(b: Patch, node: Node) -> Value:
    """Round is Floor, plus 1 above a half, and at a half if that gives an even number."""
    x = node.inputs[0]
    floor = b.Floor(x)
    rest, half = b.Sub(x, floor), b.Mul(floor, 0.5)
    is_odd = b.Greater(half, b.Floor(half))
    goes_up = b.Or(b.Greater(rest, 0.5), b.And(b.Not(b.Less(rest, 0.5)), is_odd))
    return b.Add(floor, b.cast(goes_up, x.fact.dtype))


@lowering("Mod")
def expand_integer_mod(b: Patch, node: Node) -> Value | None:
    """For integers, Mod is `a - a / b * b`, moved to the sign of `b` unless it is `fmod`."""
    left, right = node.inputs
    if left.fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # the quotient of floats is rounded
    rest = b.Sub(left, b.Mul(b.Div(left, right), right))
    if node.attribute("fmod"):
        return rest
    opposed = b.Less(b.Mul(rest, b.Sign(right)), 0)
    return b.Add(rest, b.Mul(b.cast(opposed, left.fact.dtype), right))


@lowering("Sum", "Mean")
def sum_as_additions(b: Patch, node: Node) -> Value:
    """Sum and Mean are Adds."""
    total = reduce(b.Add, node.inputs)
    return total if node.op == "Sum" else b.Div(total, len(node.inputs))


@lowering("Clip")
def clip_as_extremes(b: Patch, node: Node) -> Value:
    """Clip is `Min(Max(x, min), max)`."""
    x = node.inputs[0]
    low, high = operand(node, "min"), operand(node, "max")
    x = b.Max(x, low) if low else x
    return b.Min(x, high) if high else x


@lowering("Max", "Min")
def integer_extreme_as_where(b: Patch, node: Node) -> Value | None:
    """For integers, `Max(a, b)` is `Where(a > b, a, b)`."""
    if node.inputs[0].fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # Where would lose a NaN
    wins = b.Greater if node.op == "Max" else b.Less
    return reduce(lambda left, right: b.Where(wins(left, right), left, right), node.inputs)
