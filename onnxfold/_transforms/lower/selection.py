"""Lowerings of Where, and of the Casts that choose between 0 and 1."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .formulas import decomposition


@lowering("Where")
def where_as_logic(b: Patch, node: Node) -> Value | None:
    """A Where of booleans is two Ands and an Or."""
    condition, left, right = node.inputs
    if left.fact.dtype != dtypes.BOOL:
        return None
    return b.Or(b.And(condition, left), b.And(b.Not(condition), right))


@decomposition("Where")
def select_by_products(b: Patch, node: Node) -> Value | None:
    """A Where of finite numbers is `mask * a + (1 - mask) * b`."""
    condition, first, second = node.inputs
    if first.fact.dtype == dtypes.BOOL:  # untestable: a Mul of booleans is refused as illegal
        return None
    if not all(side.is_finite for side in b.ranges.each(first, second)):
        b.decline("the side that is not chosen may be infinite or NaN")
    mask = b.cast(condition, first.fact.dtype)
    return b.Add(b.Mul(mask, first), b.Mul(b.Sub(1, mask), second))


@decomposition("Where")
def guard_the_divisor(b: Patch, node: Node) -> Value | None:
    """`Where(n > 0, x / n, y)` divides by 1 where the guard fails, and masks the dividend."""
    condition, first, second = node.inputs
    guard = condition.made_by("Greater", "Less", "Equal")
    if guard is None or first.fact.dtype not in dtypes.FLOATS:
        return None
    count, bound = guard.inputs[::-1] if guard.op == "Less" else guard.inputs
    quotient, other = (second, first) if guard.op == "Equal" else (first, second)
    division, least = quotient.made_by("Div"), scalar(bound)
    if division is None or least is None or least < 0 or (guard.op == "Equal" and least):
        return None
    x, divisor = division.inputs
    cast = divisor.made_by("Cast")
    if divisor is not count:
        if not (cast and cast.inputs[0] is count and count.fact.dtype in dtypes.INTEGER_RANGES):
            return None
    if not all(each.is_finite for each in b.ranges.each(x, other)):
        b.decline("the dividend, or the other side, may be infinite or NaN")
    if b.ranges.of(divisor).may_be_nan:
        b.decline("the divisor may be NaN")
    holds = b.cast(condition, first.fact.dtype)
    if guard.op == "Equal":
        passes, fails, safe = b.Sub(1, holds), holds, b.Add(divisor, holds)
    else:
        passes, fails = holds, b.Sub(1, holds)
        safe = b.Max(divisor, fails)
    return b.Add(b.Div(b.Mul(x, passes), safe), b.Mul(other, fails))


@decomposition("Where")
def select_by_gather(b: Patch, node: Node) -> Value:
    """A Where picks each element from a stack of its sides, and so takes any type and NaN."""
    condition, first, second = node.inputs
    index = b.Cast(condition, to=dtypes.INT64)
    shape = b.Shape(b.Expand(b.Expand(index, b.Shape(first)), b.Shape(second)))
    sides = b.stack([b.Expand(second, shape), b.Expand(first, shape)])
    if condition.fact.size == 1:
        return b.Gather(sides, b.Reshape(index, []))
    picked = b.GatherElements(sides, b.unsqueeze(b.Expand(index, shape), [0]))
    return b.Squeeze(picked, axes=[0])


@lowering("Cast")
def cast_by_comparison(b: Patch, node: Node) -> Value | None:
    """A Cast to booleans compares with 0, and one from booleans is a Where of 1 and 0."""
    x, dtype = node.inputs[0], node.output.fact.dtype
    if not dtypes.NATIVE.issuperset((x.fact.dtype, dtype)):
        return None
    if dtype == dtypes.BOOL:
        return b.Not(b.Equal(x, 0))
    return b.Where(x, b.constant(1, dtype), 0) if x.fact.dtype == dtypes.BOOL else None
