"""Lowerings of elementwise arithmetic: signs, quotients, rounding and extremes."""

import math
from functools import partial, reduce

import numpy as np

from ..._graph import Node, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_made_whole, scalar, with_scalar
from ..._rewrite.rules import lowering
from .formulas import decomposition, float_limits, negated


@decomposition("Sub")
def subtract_by_adding(b: Patch, node: Node) -> Value:
    """`a - b` is `a + b * -1`."""
    left, right = node.inputs
    return b.Add(left, negated(b, right))


@decomposition("Neg")
def negate_by_product(b: Patch, node: Node) -> Value:
    """`-x` is `x * -1`."""
    return negated(b, node.inputs[0])


@decomposition("Neg")
def negate_by_subtracting(b: Patch, node: Node) -> Value:
    """`-x` is `-0 - x`."""
    return b.Sub(-0.0, node.inputs[0])


@decomposition("Div")
def divide_by_product(b: Patch, node: Node) -> Value | None:
    """`a / b` is `a * (1 / b)`, where that reciprocal cannot overflow."""
    x, divisor = node.inputs
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    if scalar(x) == 1 and x.fact.rank <= divisor.fact.rank:
        return b.Reciprocal(divisor)
    least = float_limits(x).smallest_normal
    if divisor.tensor is None:
        is_normal, is_exact = b.ranges.of(divisor).absolute().low >= least, False
    else:
        sizes = np.abs(divisor.tensor.array())
        is_normal = ((least <= sizes) & (sizes <= 1 / least)).all()
        is_exact = (np.frexp(sizes)[0] == 0.5).all()
    if not is_normal:
        b.decline("the reciprocal of its divisor may overflow or underflow")
    if not is_exact and is_made_whole(node.output):
        b.decline("its result is rounded next, and a product may just miss a whole number")
    if divisor.tensor is None:
        return b.Mul(x, b.Reciprocal(divisor))
    return b.Mul(x, 1 / divisor.tensor.array())


@decomposition("Reciprocal")
def reciprocal_as_quotient(b: Patch, node: Node) -> Value:
    """Reciprocal is `1 / x`."""
    return b.Div(1, node.inputs[0])


@decomposition("Reciprocal")
def reciprocal_as_power(b: Patch, node: Node) -> Value:
    """Reciprocal is `Pow(x, -1)`."""
    x = node.inputs[0]
    return b.Pow(x, b.constant_like(-1, x))


@decomposition("Abs")
def abs_as_maximum(b: Patch, node: Node) -> Value:
    """Abs is `Max(x, -x)`, and nothing for unsigned integers."""
    x = node.inputs[0]
    is_unsigned = dtypes.name(x.fact.dtype).startswith("uint")
    return x if is_unsigned else b.Max(x, negated(b, x))


@decomposition("Abs")
def abs_by_relu(b: Patch, node: Node) -> Value | None:
    """For floats, Abs is `Relu(x) + Relu(-x)`."""
    x = node.inputs[0]
    if x.fact.dtype not in dtypes.FLOATS:
        return None  # the lowest integer is its own negative
    return b.Add(b.Relu(x), b.Relu(negated(b, x)))


@lowering("Sign")
def expand_sign(b: Patch, node: Node) -> Value:
    """Sign is `(x > 0) - (x < 0)`, and NaN for NaN."""
    x = node.inputs[0]
    above, below = (b.cast(side(x, 0), x.fact.dtype) for side in (b.Greater, b.Less))
    sign = b.Sub(above, below)
    if x.fact.dtype in dtypes.INTEGER_RANGES:
        return sign
    return b.Add(sign, b.Mul(b.Tanh(x), 0))  # Tanh keeps NaN, and makes an infinity finite


@decomposition("Sign")
def sign_by_clipping(b: Patch, node: Node) -> Value:
    """Sign is a Clip to 1 and -1, once even the smallest float has been scaled beyond those."""
    x = node.inputs[0]
    if x.fact.dtype in dtypes.INTEGER_RANGES:
        return b.Clip(x, min=max(-1, dtypes.INTEGER_RANGES[x.fact.dtype][0]), max=1)
    lift = 1 / float_limits(x).smallest_normal
    normal = b.Clip(b.Mul(x, lift), min=-1.0, max=1.0)  # a subnormal number needs two steps
    return b.Clip(b.Mul(normal, lift), min=-1.0, max=1.0)


@decomposition("Ceil", "Floor")
def round_the_other_way(b: Patch, node: Node) -> Value:
    """`Ceil(x)` is `-Floor(-x)`, and `Floor(x)` is `-Ceil(-x)`."""
    other = b.Floor if node.op == "Ceil" else b.Ceil
    return negated(b, other(negated(b, node.inputs[0])))


@decomposition("Floor")
def floor_by_cast(b: Patch, node: Node) -> Value:
    """Floor is a Cast to integers and back, less 1 if that went up. Large floats are whole."""
    x = node.inputs[0]
    integer = dtypes.INT64 if x.fact.dtype == dtypes.DOUBLE else dtypes.INT32
    bound = 1 / float_limits(x).eps
    cut = b.cast(b.cast(x, integer), x.fact.dtype)
    floor = b.Where(b.Greater(cut, x), b.Add(cut, -1), cut)
    return b.Where(b.And(b.Greater(x, -bound), b.Greater(bound, x)), floor, x)


@lowering("Round")
def expand_round(b: Patch, node: Node) -> Value:
    """Round is Floor, plus 1 above a half, and at a half if that gives an even number."""
    return round_by_floor(b, node.inputs[0])


def round_by_floor(b: Patch, x: Value) -> Value:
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


@decomposition("Mod")
def mod_by_floor(b: Patch, node: Node) -> Value | None:
    """For floats and a power of two, Mod is `a - Floor(a / b) * b`."""
    x, divisor = node.inputs
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    sizes = divisor.tensor.array() if divisor.tensor else np.zeros(1)
    if (sizes < 1).any() or (np.frexp(sizes)[0] != 0.5).any():
        b.decline("its divisor is none of 1, 2, 4 and so on, and so the quotient would be rounded")
    dividend = b.Abs(x) if node.attribute("fmod") else x
    rest = b.Add(dividend, b.Mul(b.Floor(b.Mul(dividend, 1 / sizes)), -sizes))
    return b.Mul(rest, b.Sign(x)) if node.attribute("fmod") else rest


@lowering("Sum", "Mean")
def sum_as_additions(b: Patch, node: Node) -> Value:
    """Sum and Mean are Adds."""
    total = reduce(b.Add, node.inputs)
    return total if node.op == "Sum" else b.Div(total, len(node.inputs))


@lowering("Clip")
def clip_as_extremes(b: Patch, node: Node) -> Value:
    """Clip is `Min(Max(x, min), max)`, without the bounds that are infinite."""
    x = node.inputs[0]
    low, high = operand(node, "min"), operand(node, "max")
    x = b.Max(x, low) if low and scalar(low) != -math.inf else x
    return b.Min(x, high) if high and scalar(high) != math.inf else x


@decomposition("Max", "Min")
def extreme_as_clip(b: Patch, node: Node) -> Value | None:
    """A Max or a Min of floats and one number is a Clip, or for `Max(x, 0)` a Relu."""
    found = with_scalar(node)
    if found is None or node.output.fact.dtype not in dtypes.FLOATS or math.isnan(found[1]):
        return None
    x, bound = found
    if node.op == "Min":
        return b.Clip(x, min=-math.inf, max=bound)
    return b.Clip(x, min=bound, max=math.inf) if bound else b.Relu(x)


@decomposition("Max", "Min")
def mirror_extreme(b: Patch, node: Node) -> Value | None:
    """For floats, `Min(a, b)` is `-Max(-a, -b)`, and `Max(a, b)` is `-Min(-a, -b)`."""
    if node.output.fact.dtype not in dtypes.FLOATS:
        return None  # the lowest integer is its own negative
    other = b.Max if node.op == "Min" else b.Min
    return negated(b, other(*(negated(b, each) for each in node.inputs)))


@decomposition("Max", "Min")
def extreme_as_where(b: Patch, node: Node) -> Value:
    """`Max(a, b)` is `Where(a > b, a, b)`, where `a` also wins if it is NaN."""
    beats = b.Greater if node.op == "Max" else b.Less

    def winner(left: Value, right: Value) -> Value:
        wins = beats(left, right)
        if b.ranges.of(left).may_be_nan:
            wins = b.Or(wins, b.IsNaN(left))
        return b.Where(wins, left, right)

    return reduce(winner, node.inputs)


@lowering("Max", "Min")
def extremes_in_pairs(b: Patch, node: Node) -> Value:
    """A Max or a Min of any number of operands is a chain of those of two."""
    return reduce(partial(b.add, node.op), node.inputs)
