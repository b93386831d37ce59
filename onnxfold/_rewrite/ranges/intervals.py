"""Interval arithmetic that knows of NaN, infinities and overflow."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._graph import dtypes

LARGEST = {dtype: float(np.finfo(dtypes.to_numpy(dtype)).max) for dtype in dtypes.FLOATS}


class Range(NamedTuple):
    """Each element lies from `low` to `high`, which may be infinite, or else is NaN."""

    low: float
    high: float
    may_be_nan: bool = False

    @classmethod
    def of_type(cls, dtype: int) -> Range:
        return cls(*dtypes.INTEGER_RANGES[dtype]) if dtype in dtypes.INTEGER_RANGES else ANYTHING

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and self.magnitude < math.inf

    def within(self, low: float, high: float) -> bool:
        """Say whether each element is a number from `low` to `high`."""
        return not self.may_be_nan and low <= self.low and self.high <= high

    def includes(self, number: float) -> bool:
        return self.low <= number <= self.high

    def union(self, *others: Range) -> Range:
        lows, highs, nans = zip(self, *others, strict=True)
        return Range(min(lows), max(highs), any(nans))

    def stored_as(self, dtype: int) -> Range:
        """Return the range once a type has rounded the elements, or wrapped them around."""
        if dtype in dtypes.FLOATS:
            with np.errstate(over="ignore"):
                ends = np.array(self[:2], np.float64).astype(dtypes.to_numpy(dtype))
            return Range(float(ends[0]), float(ends[1]), self.may_be_nan)
        whole = Range.of_type(dtype)
        if whole.is_finite and self.within(whole.low, whole.high):
            return Range(int(self.low), int(self.high))
        return whole

    def mapped(self, increasing: Callable[[float], float]) -> Range:
        """Apply an increasing function."""
        with np.errstate(all="ignore"):
            low, high = (float(increasing(float(end))) for end in self[:2])
        return Range(low, high, self.may_be_nan)

    def negated(self) -> Range:
        return Range(-self.high, -self.low, self.may_be_nan)

    def absolute(self) -> Range:
        return Range(max(self.low, -self.high, 0), self.magnitude, self.may_be_nan)

    def plus(self, other: Range) -> Range:
        sums = [a + b for a in self[:2] for b in other[:2]]
        return _spanning(sums, self.may_be_nan or other.may_be_nan or any(map(math.isnan, sums)))

    def minus(self, other: Range) -> Range:
        return self.plus(other.negated())

    def times(self, other: Range) -> Range:
        products = [a * b if a and b else 0 for a in self[:2] for b in other[:2]]
        pairs = ((self, other), (other, self))
        zero_by_infinity = any(a.includes(0) and b.magnitude == math.inf for a, b in pairs)
        return _spanning(products, self.may_be_nan or other.may_be_nan or zero_by_infinity)

    def over(self, other: Range) -> Range:
        may_be_nan = self.may_be_nan or other.may_be_nan
        may_be_nan |= self.magnitude == other.magnitude == math.inf
        if other.includes(0):
            return Range(-math.inf, math.inf, may_be_nan or self.includes(0))
        return _spanning([a / b for a in self[:2] for b in other[:2]], may_be_nan)

    def maximum(self, other: Range) -> Range:
        """Take the maximum. Runtimes differ on whether NaN wins, so either may come through."""
        low = max(-math.inf if each.may_be_nan else each.low for each in (self, other))
        return Range(low, max(self.high, other.high), self.may_be_nan or other.may_be_nan)

    def minimum(self, other: Range) -> Range:
        return self.negated().maximum(other.negated()).negated()


ANYTHING = Range(-math.inf, math.inf, may_be_nan=True)
ZERO, ONE = Range(0, 0), Range(1, 1)


def _spanning(numbers: list[float], may_be_nan: bool) -> Range:
    numbers = [number for number in numbers if not math.isnan(number)]
    return Range(min(numbers), max(numbers), may_be_nan) if numbers else ANYTHING
