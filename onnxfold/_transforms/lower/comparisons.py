"""Lowerings of comparisons and logic."""

from functools import reduce

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .formulas import decomposition

_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual"}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}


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


@lowering(*_MIRRORED)
def swap_comparison(b: Patch, node: Node) -> Value:
    """`a < b` is `b > a`."""
    return b.add(_MIRRORED[node.op], *reversed(node.inputs))


@decomposition("Greater")
def strict_comparison(b: Patch, node: Node) -> Value:
    """`a > b` is `a >= b`, but not `b >= a`."""
    left, right = node.inputs
    return b.And(b.GreaterOrEqual(left, right), b.Not(b.GreaterOrEqual(right, left)))


@decomposition("Equal")
def equal_as_logic(b: Patch, node: Node) -> Value | None:
    """For booleans, Equal is `Not(Xor(a, b))`."""
    return b.Not(b.Xor(*node.inputs)) if node.inputs[0].fact.dtype == dtypes.BOOL else None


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


@lowering("Equal")
def self_equality_as_nan_test(b: Patch, node: Node) -> Value | None:
    """`x == x` is `Not(IsNaN(x))`."""
    left, right = node.inputs
    return b.Not(b.IsNaN(left)) if left is right else None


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


@decomposition("And", "Or")
def apply_de_morgan(b: Patch, node: Node) -> Value:
    """Or is `Not(And(Not(a), Not(b)))`, and And is the same of Or."""
    other = b.And if node.op == "Or" else b.Or
    return b.Not(other(*map(b.Not, node.inputs)))


@decomposition("And", "Not", "Or")
def logic_by_counting(b: Patch, node: Node) -> Value:
    """And, Or and Not count their true operands in floats, and compare that count."""
    count = reduce(b.Add, (b.cast(each, dtypes.FLOAT) for each in node.inputs))
    if node.op == "Not":
        return b.Greater(0.5, count)
    return b.Greater(count, 1.5 if node.op == "And" else 0.5)
