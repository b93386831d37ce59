"""Division, extremes and broadcasting, each brought to a normal form."""

import math
from collections import Counter

from .expr import Dim, Expr, all_terms, arguments_of, bounds, call, polynomial
from .order import common_factor, equal, nonnegative

_MAX_QUOTIENT_TERMS = 64  # a long division can run for ages before it leaves a remainder


def divide_exactly(dividend: Dim, divisor: Dim) -> Dim | None:
    """Find the polynomial that gives `dividend` when multiplied by `divisor`, or else None."""
    if divisor == 0:
        return None
    lead_atoms, lead_factor = all_terms(divisor)[0]
    quotient: Dim = 0
    for _ in range(_MAX_QUOTIENT_TERMS):
        if dividend == 0:
            return quotient
        atoms, factor = all_terms(dividend)[0]
        left = Counter(atoms)
        left.subtract(lead_atoms)
        if factor % lead_factor or any(count < 0 for count in left.values()):
            return None
        step = polynomial([(tuple(sorted(left.elements())), factor // lead_factor)])
        quotient, dividend = quotient + step, dividend - step * divisor
    return None


def floordiv(dividend: Dim, divisor: Dim) -> Dim:
    """Divide as Python's `//` does. The divisor must not be 0, and be positive if symbolic."""
    if isinstance(divisor, int):
        if isinstance(dividend, int):
            return dividend // divisor
        return _by_number(dividend, divisor) if divisor > 0 else floordiv(-dividend, -divisor)
    if (quotient := divide_exactly(dividend, divisor)) is not None:
        return quotient
    low, high = bounds(dividend)
    return call("floordiv", (dividend, divisor), min(low, 0), max(high, 0))


def _by_number(dividend: Expr, divisor: int) -> Dim:
    carry, remainder = divmod(dividend.constant, divisor)
    whole = polynomial((m, f // divisor) for m, f in dividend.terms if f % divisor == 0) + carry
    rest = tuple((m, f) for m, f in dividend.terms if f % divisor)
    return whole + _proper_fraction(Expr(rest, remainder), divisor) if rest else whole


def _proper_fraction(dividend: Expr, divisor: int) -> Dim:
    if dividend.terms[0][1] < 0:
        return -floordiv(divisor - 1 - dividend, divisor)
    shared = math.gcd(divisor, *(factor for _, factor in dividend.terms))
    if shared > 1:
        reduced = tuple((monomial, factor // shared) for monomial, factor in dividend.terms)
        return floordiv(Expr(reduced, dividend.constant // shared), divisor // shared)
    if quotient := arguments_of(dividend - dividend.constant, "floordiv"):
        inner, step = quotient
        if isinstance(step, int):  # (a//m + c)//n is (a + mc)//mn
            return floordiv(inner + dividend.constant * step, step * divisor)
    low, high = bounds(dividend)
    return call("floordiv", (dividend, divisor), low // divisor, high // divisor)


def ceildiv(dividend: Dim, divisor: int) -> Dim:
    """Divide by a positive number, and round up."""
    return floordiv(dividend + (divisor - 1), divisor)


def truncdiv(dividend: Dim, divisor: Dim) -> Dim | None:
    """Divide and round towards zero, or return None where the signs are not known."""
    if divisor == 0:
        return None
    if (quotient := divide_exactly(dividend, divisor)) is not None:
        return quotient
    top, bottom = _sign(dividend), _sign(divisor)
    return floordiv(dividend * top, divisor * bottom) * top * bottom if top and bottom else None


def _sign(dim: Dim) -> int:
    if nonnegative(dim):
        return 1
    return -1 if nonnegative(-dim) else 0


def minimum(left: Dim, right: Dim) -> Dim:
    return _extreme("min", left, right)


def maximum(left: Dim, right: Dim) -> Dim:
    return _extreme("max", left, right)


def _extreme(function: str, left: Dim, right: Dim) -> Dim:
    pick, sign = (min, 1) if function == "min" else (max, -1)
    if isinstance(left, int) and isinstance(right, int):
        return pick(left, right)
    for winner, loser in ((left, right), (right, left)):
        if nonnegative((loser - winner) * sign):
            return winner
    parts = _flattened(function, left, right)
    numbers = [part for part in parts if isinstance(part, int)]
    parts = (*parts[len(numbers) :], pick(numbers)) if numbers else parts
    lows, highs = zip(*map(bounds, parts), strict=True)
    return call(function, parts, pick(lows), pick(highs))


def broadcast(left: Dim, right: Dim) -> Dim:
    """Return the size of two axes broadcast together, given that they do broadcast."""
    if left == right or right == 1:
        return left
    if left == 1 or isinstance(right, int):
        return right
    for winner, loser in ((left, right), (right, left)):
        if _is_one_only_if(winner, loser):
            return winner
    parts = _flattened("broadcast", left, right)
    lows, highs = zip(*map(bounds, parts), strict=True)
    return call("broadcast", parts, max(min(lows), 0), max(highs))


def _is_one_only_if(size: Dim, other: Dim) -> bool:
    if common_factor(size) > 1 or equal(size, 1) is False:
        return True
    clamped = arguments_of(other, "min")  # min(S, 512) is 1 when S is
    return size in clamped and all(nonnegative(part - 1) for part in clamped if part != size)


def _flattened(function: str, *dims: Dim) -> tuple[Dim, ...]:
    parts = {part for dim in dims for part in arguments_of(dim, function) or (dim,)}
    return tuple(sorted(parts, key=lambda part: (isinstance(part, Expr), all_terms(part))))
