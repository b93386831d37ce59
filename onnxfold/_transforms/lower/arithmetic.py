"""Lowerings of elementwise arithmetic: rounding, extremes, powers and bit operations."""

from functools import partial, reduce

import numpy as np

from ..._graph import Node, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering

_MAX_FACTORS = 8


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


@lowering("Max", "Min")
def extremes_in_pairs(b: Patch, node: Node) -> Value:
    """A Max or a Min of any number of operands is a chain of those of two."""
    return reduce(partial(b.add, node.op), node.inputs)


@lowering("Pow")
def power_as_products(b: Patch, node: Node) -> Value | None:
    """A small whole power is a chain of products."""
    x, exponent = node.inputs[0], scalar(node.inputs[1]) or 0
    if exponent not in range(2, _MAX_FACTORS + 1) or node.inputs[1].fact.rank > x.fact.rank:
        return None
    return reduce(b.Mul, [x] * int(exponent))


@lowering("Pow")
def power_in_one_type(b: Patch, node: Node) -> Value | None:
    """A Pow is taken in a float type that holds both the base and the exponent."""
    for dtype in (dtypes.FLOAT16, dtypes.FLOAT, dtypes.DOUBLE):
        if dtypes.holds_all(dtype, node.inputs[0].fact.dtype) and _fits(node.inputs[1], dtype):
            if node.inputs[0].fact.dtype in dtypes.FLOATS or dtype == dtypes.DOUBLE:
                power = b.Pow(*(b.cast(value, dtype) for value in node.inputs))
                return b.cast(power, node.output.fact.dtype)
    return None


@lowering("Expm1")
def expand_expm1(b: Patch, node: Node) -> Value:
    """Expm1 is `Tanh(x / 2) * (Exp(x) + 1)`, in which nothing cancels near 0."""
    x = node.inputs[0]
    return b.Mul(b.Tanh(b.Mul(x, 0.5)), b.Add(b.Exp(x), 1))


@lowering("Log1p")
def expand_log1p(b: Patch, node: Node) -> Value:
    """Log1p is `Log(1 + x)`, corrected by how much of `x` that sum lost."""
    x = node.inputs[0]
    total = b.Add(x, 1)
    log, kept = b.Log(total), b.Sub(total, 1)
    corrected = b.Where(b.Equal(kept, 0), x, b.Mul(log, b.Div(x, kept)))
    return b.Where(b.Equal(kept, x), log, corrected)


def _fits(value: Value, dtype: int) -> bool:
    """Say whether the type holds every element that the value may have."""
    if value.tensor is None:
        return dtypes.holds_all(dtype, value.fact.dtype)
    numbers = value.tensor.array()
    with np.errstate(over="ignore"):
        return bool(numbers.astype(dtypes.to_numpy(dtype)).tolist() == numbers.tolist())


# The bit operations are provisional, since a narrow type may need widening afterwards.
@lowering("BitwiseNot", provisional=True)
def invert_by_subtracting(b: Patch, node: Node) -> Value:
    """BitwiseNot subtracts from the number that has every bit set."""
    low, high = dtypes.INTEGER_RANGES[node.output.fact.dtype or dtypes.INT64]
    return b.Sub(-1 if low else high, node.inputs[0])


@lowering("BitwiseAnd", provisional=True)
def mask_as_modulo(b: Patch, node: Node) -> Value | None:
    """BitwiseAnd with a mask of the lowest bits is a Mod."""
    data, given = node.inputs if node.inputs[1].tensor else node.inputs[::-1]
    masks = given.constant.array()
    most = dtypes.INTEGER_RANGES[given.fact.dtype][1]
    if ((masks < 0) | (masks == most)).any() or (masks & (masks + 1)).any():
        return None
    return b.Mod(data, masks + 1)


@lowering("BitShift", provisional=True)
def shift_as_product(b: Patch, node: Node) -> Value | None:
    """BitShift of unsigned integers by a constant is a Mul or a Div."""
    data, amounts = node.inputs[0], node.inputs[1].constant.array()
    if amounts.dtype.kind != "u" or (amounts >= 8 * amounts.itemsize).any():
        return None
    scale = b.Mul if node.attribute("direction") == "LEFT" else b.Div
    return scale(data, amounts.dtype.type(1) << amounts)
