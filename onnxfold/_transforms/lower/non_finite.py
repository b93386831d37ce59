"""Arithmetic that makes, finds and removes infinities and NaN, for runtimes with no comparisons.

Of the ops that these have, only Shrink is defined to make a number of NaN: it keeps what lies
beyond a half, and gives 0 for all else. ncnn has it with just these defaults.
"""

import numpy as np

from ..._graph import Value
from ..._rewrite.patch import Patch

LARGEST = float(np.finfo(np.float32).max)
LIFT = 2.0**126  # it takes the smallest normal float32 to 1


def minus_infinity_at(b: Patch, mask: Value) -> Value:
    """Gives minus infinity where the mask is 1, and 0 where it is 0."""
    lowest = b.Mul(mask, -LARGEST)
    return b.Add(lowest, lowest)  # it overflows, since 0 times infinity would be NaN


def is_number(b: Patch, x: Value) -> Value:
    """Gives 0 for NaN, and 1 for all else."""
    return b.Min(b.Shrink(b.Add(b.Abs(x), 1.0)), 1.0)


def nan_to_zero(b: Patch, x: Value) -> Value:
    """Gives 0 for NaN, and keeps every normal float and both infinities."""
    large = b.Shrink(x)
    small = b.Shrink(b.Mul(b.Sub(x, large), LIFT))
    return b.Add(large, b.Mul(small, 1 / LIFT))


def sign_or_zero(b: Patch, x: Value) -> Value:
    """Gives the sign, and 0 for NaN."""
    if not b.ranges.of(x).may_be_nan:
        return b.Sign(x)
    return b.Sign(b.Shrink(b.Add(b.Sign(x), x)))  # the sum is NaN, whatever Sign makes of one
