"""Lowerings of Pow and Sqrt."""

import math

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_made_whole, scalar
from ..._rewrite.rules import lowering
from .formulas import decomposition, float_limits, widened

_MAX_EXPONENT = 64  # the rounding error of the products grows with it


@decomposition("Pow")
def power_as_products(b: Patch, node: Node) -> Value | None:
    """A power of a whole number, or of a half of one, is a chain of products."""
    x, exponent = node.inputs[0], scalar(node.inputs[1])
    if exponent is None or abs(exponent) > _MAX_EXPONENT or exponent % 0.5:
        return None
    if node.inputs[1].fact.rank > x.fact.rank:
        return None
    if exponent == 0:
        return b.Expand(b.constant_like(1, x), b.Shape(x))
    if (exponent < 0 or exponent % 1) and x.fact.dtype not in dtypes.FLOATS:
        return None
    if exponent % 1:
        x, exponent = b.Sqrt(_base_of_root(b, x)), 2 * exponent
        if exponent < 0 and b.ranges.of(node.inputs[0]).includes(0):
            x = b.Abs(x)  # the root of -0 is -0
    return _by_squaring(b, b.Div(1, x) if exponent < 0 else x, abs(int(exponent)))


def _by_squaring(b: Patch, x: Value, exponent: int) -> Value:
    if exponent == 1:
        return x
    half = _by_squaring(b, x, exponent // 2)
    square = b.Mul(half, half)
    return b.Mul(square, x) if exponent % 2 else square


def _base_of_root(b: Patch, x: Value) -> Value:
    """Make minus infinity positive. Of the negative numbers, only it has fractional powers."""
    if b.ranges.of(x).low > -math.inf:
        return x
    return b.Max(x, b.Add(b.Mul(x, -0.5), -float_limits(x).max))


@lowering("Pow")
def power_in_one_type(b: Patch, node: Node) -> Value | None:
    """A Pow is taken in a float type that holds both the base and the exponent."""
    for dtype in (dtypes.FLOAT16, dtypes.FLOAT, dtypes.DOUBLE):
        if dtypes.holds_all(dtype, node.inputs[0].fact.dtype) and _fits(node.inputs[1], dtype):
            if node.inputs[0].fact.dtype in dtypes.FLOATS or dtype == dtypes.DOUBLE:
                if all(value.fact.dtype == dtype for value in node.inputs):
                    return None
                power = b.Pow(*(b.cast(value, dtype) for value in node.inputs))
                return b.cast(power, node.output.fact.dtype)
    return None


def _fits(value: Value, dtype: int) -> bool:
    """Say whether the type holds every element that the value may have."""
    if value.tensor is None:
        return dtypes.holds_all(dtype, value.fact.dtype)
    numbers = value.tensor.array()
    with np.errstate(over="ignore"):
        return bool(numbers.astype(dtypes.to_numpy(dtype)).tolist() == numbers.tolist())


@decomposition("Pow")
def power_by_logarithm(b: Patch, node: Node) -> Value:
    """Pow is `Exp(exponent * Log(base))`, with the cases that a negative base or 0 makes."""
    dtype = node.output.fact.dtype
    if dtype not in dtypes.FLOATS or is_made_whole(node.output):
        b.decline("it must be a whole number, which Exp and Log may just miss")
    base = widened(b, node.inputs[0])
    exponent = b.cast(node.inputs[1], base.fact.dtype)
    bases, exponents = b.ranges.each(*node.inputs)
    if (number := scalar(node.inputs[1])) is not None and 0 < number % 1 < 1:
        return b.cast(b.Exp(b.Mul(b.Log(_base_of_root(b, base)), exponent)), dtype)
    size = base if bases.low >= 0 else b.Abs(base)
    log = b.Mul(b.Log(size), exponent)
    is_log_finite = bases.is_finite and not bases.includes(0)
    if not is_log_finite and exponents.includes(0):
        log = b.Where(b.Equal(exponent, 0), 0, log)
    if not exponents.is_finite and bases.absolute().includes(1):
        log = b.Where(b.Equal(size, 1), 0, log)
    return b.cast(b.Exp(log) if bases.low >= 0 else _signed(b, b.Exp(log), base, exponent), dtype)


def _signed(b: Patch, size: Value, base: Value, exponent: Value) -> Value:
    """Give a power of a negative base its sign, or NaN if the exponent is a fraction."""
    half = b.Mul(exponent, 0.5)
    is_odd = b.Equal(b.Add(b.Floor(half), 0.5), half)
    is_odd = b.And(is_odd, b.Greater(half, b.Floor(half)))  # the sum is rounded for a large one
    is_negative = b.Greater(0, b.Add(base, b.Div(1, base)))  # and so is -0
    signed = b.Where(b.And(is_negative, is_odd), b.Mul(size, -1), size)
    has_no_roots = b.Greater(0, _base_of_root(b, base))
    is_fraction = b.Not(b.Equal(exponent, b.Floor(exponent)))
    return b.Where(b.And(has_no_roots, is_fraction), math.nan, signed)


@decomposition("Sqrt")
def root_as_power(b: Patch, node: Node) -> Value:
    """`Sqrt(x)` is `Pow(x, 0.5)`."""
    x = node.inputs[0]
    if b.ranges.of(x).low == -math.inf:
        x = b.Max(x, -1)  # the power of minus infinity is not NaN
    return b.Pow(x, b.constant_like(0.5, x))
