"""Comparisons, logic and rounding, in simpler elementwise ops."""

from functools import reduce

import numpy as np

from ..._graph import Node, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import cast


@lowering("GreaterOrEqual", "LessOrEqual")
def negate_integer_comparison(node: Node, patch: Patch) -> Value | None:
    """For integers, `a >= b` is `Not(a < b)`."""
    if node.inputs[0].fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # NaN is neither
    opposite = patch.op.Less if node.op == "GreaterOrEqual" else patch.op.Greater
    return patch.op.Not(opposite(*node.inputs))


@lowering("GreaterOrEqual", "LessOrEqual")
def split_comparison(node: Node, patch: Patch) -> Value:
    """`a >= b` is `Or(a > b, a == b)`."""
    strict = patch.op.Greater if node.op == "GreaterOrEqual" else patch.op.Less
    return patch.op.Or(strict(*node.inputs), patch.op.Equal(*node.inputs))


@lowering("Equal")
def equal_by_order(node: Node, patch: Patch) -> Value | None:
    """Two numbers are equal if neither is less, and neither is NaN."""
    op, (a, b) = patch.op, node.inputs
    if a is b:
        return None  # a test for NaN, which has a shorter form
    differ = op.Or(op.Less(a, b), op.Greater(a, b))
    if a.fact.dtype not in dtypes.INTEGER_RANGES:
        differ = op.Or(differ, op.Or(op.IsNaN(a), op.IsNaN(b)))
    return op.Not(differ)


@lowering("IsNaN")
def nan_by_equality(node: Node, patch: Patch) -> Value:
    """Only NaN differs from itself."""
    op, x = patch.op, node.inputs[0]
    return op.Not(op.Equal(x, x))


@lowering("IsNaN")
def nan_by_order(node: Node, patch: Patch) -> Value:
    """Only NaN is neither above 0 nor below 1."""
    op, x = patch.op, node.inputs[0]
    return op.Not(op.Or(op.Greater(x, 0), op.Less(x, 1)))


@lowering("IsInf")
def infinity_by_order(node: Node, patch: Patch) -> Value | None:
    """Only an infinity lies beyond the largest float."""
    op, x = patch.op, node.inputs[0]
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    largest = float(np.finfo(dtypes.to_numpy(x.fact.dtype)).max)
    above = op.Greater(x, largest if node.attribute("detect_positive") else np.inf)
    return op.Or(above, op.Less(x, -largest)) if node.attribute("detect_negative") else above


@lowering("Xor")
def expand_xor(node: Node, patch: Patch) -> Value:
    """Xor is Or but not And."""
    op = patch.op
    return op.And(op.Or(*node.inputs), op.Not(op.And(*node.inputs)))


@lowering("Where")
def where_as_logic(node: Node, patch: Patch) -> Value | None:
    """A Where of booleans is two Ands and an Or."""
    op, (condition, a, b) = patch.op, node.inputs
    if a.fact.dtype != dtypes.BOOL:
        return None
    return op.Or(op.And(condition, a), op.And(op.Not(condition), b))


@lowering("Sign")
def expand_sign(node: Node, patch: Patch) -> Value:
    """Sign is `(x > 0) - (x < 0)`, and NaN for NaN."""
    op, x = patch.op, node.inputs[0]
    above, below = (cast(patch, side(x, 0), x.fact.dtype) for side in (op.Greater, op.Less))
    sign = op.Sub(above, below)
    if x.fact.dtype in dtypes.INTEGER_RANGES:
        return sign
    return op.Add(sign, op.Mul(op.Tanh(x), 0))  # Tanh keeps NaN, and makes an infinity finite


@lowering("Round")
def expand_round(node: Node, patch: Patch) -> Value:
    """Round is Floor, plus 1 above a half, and at a half if that gives an even number."""
    op, x = patch.op, node.inputs[0]
    floor = op.Floor(x)
    rest, half = op.Sub(x, floor), op.Mul(floor, 0.5)
    is_odd = op.Greater(half, op.Floor(half))
    goes_up = op.Or(op.Greater(rest, 0.5), op.And(op.Not(op.Less(rest, 0.5)), is_odd))
    return op.Add(floor, cast(patch, goes_up, x.fact.dtype))


@lowering("Mod")
def expand_integer_mod(node: Node, patch: Patch) -> Value | None:
    """For integers, Mod is `a - a / b * b`, moved to the sign of `b` unless it is `fmod`."""
    op, (a, b) = patch.op, node.inputs
    if a.fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # the quotient of floats is rounded
    rest = op.Sub(a, op.Mul(op.Div(a, b), b))
    if node.attribute("fmod"):
        return rest
    opposed = op.Less(op.Mul(rest, op.Sign(b)), 0)
    return op.Add(rest, op.Mul(cast(patch, opposed, a.fact.dtype), b))


@lowering("Sum", "Mean")
def sum_as_additions(node: Node, patch: Patch) -> Value:
    """Sum and Mean are Adds."""
    total = reduce(patch.op.Add, node.inputs)
    return total if node.op == "Sum" else patch.op.Div(total, len(node.inputs))


@lowering("Clip")
def clip_as_extremes(node: Node, patch: Patch) -> Value:
    """Clip is `Min(Max(x, min), max)`."""
    op, x = patch.op, node.inputs[0]
    low, high = operand(node, "min"), operand(node, "max")
    x = op.Max(x, low) if low else x
    return op.Min(x, high) if high else x


@lowering("Max", "Min")
def integer_extreme_as_where(node: Node, patch: Patch) -> Value | None:
    """For integers, `Max(a, b)` is `Where(a > b, a, b)`."""
    if node.inputs[0].fact.dtype not in dtypes.INTEGER_RANGES:
        return None  # Where would lose a NaN
    wins = patch.op.Greater if node.op == "Max" else patch.op.Less
    return reduce(lambda a, b: patch.op.Where(wins(a, b), a, b), node.inputs)
