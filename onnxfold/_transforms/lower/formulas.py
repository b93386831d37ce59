"""What the lowerings that write an op as a formula share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from ..._graph import Node, Unknown, Value, ancestors, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Rule, lowering

_Formula = Callable[[Patch, Node], Value | None]


def decomposition(*ops: str) -> Callable[[_Formula], Rule]:
    """Make a lowering that applies only where the op itself is at fault.

    If the type or the rank is, then each node of the formula would have to be lowered for that
    as well, and it is cheaper to do so with the one node.
    """

    def make(formula: _Formula) -> Rule:
        @wraps(formula)
        def guarded(b: Patch, node: Node) -> Value | None:
            if (result := formula(b, node)) is None:
                return None
            made = ancestors([result], set(b.added))
            passed_on = {each for new in made for each in b.profile.violations(new)}
            return None if b.violations and passed_on.issuperset(b.violations) else result

        return lowering(*ops)(guarded)

    return make


def float_limits(x: Value) -> "np.finfo[Any]":
    """Return the limits of a value's type, or raise Unknown if numpy has no such floats."""
    if x.fact.dtype not in dtypes.FLOATS:
        raise Unknown
    return np.finfo(dtypes.to_numpy(x.fact.dtype))


def widened(b: Patch, x: Value) -> Value:
    """Give the value in float32, unless it is float64."""
    return x if x.fact.dtype == dtypes.DOUBLE else b.cast(x, dtypes.FLOAT)


def negated(b: Patch, x: Value) -> Value:
    """Give `-x` by a Mul, which more runtimes have than Neg. Unsigned integers wrap around."""
    low, high = dtypes.INTEGER_RANGES.get(x.fact.dtype, (-1, 1))
    return b.Mul(x, -1 if low else high)


def odd_polynomial(b: Patch, x: Value, factors: Sequence[float]) -> Value:
    """Give the sum of `x`, `x ** 3`, `x ** 5` and so on, times these factors, by Horner's rule."""
    square = b.Mul(x, x)
    total = b.Add(b.Mul(square, factors[-1]), factors[-2])
    for factor in reversed(factors[:-2]):
        total = b.Add(b.Mul(total, square), factor)
    return b.Mul(total, x)
