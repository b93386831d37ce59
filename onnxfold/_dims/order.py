"""Comparisons. An answer is True, False, or None for unknown."""

import math

from .expr import Call, Dim, Expr, all_terms, bounds

_PROOF_DEPTH = 3  # calls opened within each other; each multiplies the cases to prove


def learn_at_least(dim: Dim, low: int) -> None:
    """Record that `dim >= low` on every run, for all later questions."""
    if isinstance(dim, int) or bounds(dim)[0] >= low:
        return
    (monomial, factor), *others = dim.terms
    atom = monomial[0]
    if others or len(monomial) > 1 or factor < 0:
        atom.known_lows[dim.terms] = low - dim.constant
        is_positive_product = not others and factor > 0 and low > dim.constant
        if is_positive_product and all(each.low >= 0 for each in monomial):
            for each in monomial:
                learn_at_least(each.as_dim(), 1)
    else:
        atom.low = min(atom.high, -((dim.constant - low) // factor))


def nonnegative(dim: Dim, depth: int = _PROOF_DEPTH) -> bool:
    """Say whether `dim >= 0` can be proved, by interval or by opening the calls within it."""
    low, high = bounds(dim)
    if low >= 0 or high < 0:
        return low >= 0
    if not depth or isinstance(dim, int):
        return False
    linear = [(m[0], factor) for m, factor in dim.terms if len(m) == 1 and isinstance(m[0], Call)]
    if not linear:
        return False
    atom, factor = max(linear, key=lambda term: term[0].serial)
    if atom.function == "product":
        return False
    rest = dim - Expr((((atom,), factor),), 0)
    if atom.function == "floordiv":
        dividend, divisor = atom.arguments
        if not isinstance(divisor, int):
            return False
        worst = dividend - (divisor - 1) if factor > 0 else dividend
        return nonnegative(rest * divisor + worst * factor + (divisor - 1), depth - 1)
    # The others equal one of their arguments.
    cases = (nonnegative(rest + part * factor, depth - 1) for part in atom.arguments)
    one_suffices = atom.function == ("max" if factor > 0 else "min")
    return any(cases) if one_suffices else all(cases)


def at_most(left: Dim, right: Dim) -> bool | None:
    if nonnegative(right - left):
        return True
    return False if nonnegative(left - right - 1) else None


def less(left: Dim, right: Dim) -> bool | None:
    return at_most(left + 1, right)


def equal(left: Dim, right: Dim) -> bool | None:
    if left == right:
        return True
    gap = left - right
    if isinstance(gap, int) or gap.constant % math.gcd(*(factor for _, factor in gap.terms)):
        return False
    return False if nonnegative(gap - 1) or nonnegative(-gap - 1) else None


def common_factor(dim: Dim) -> int:
    """Return the largest integer that divides every term."""
    return math.gcd(*(factor for _, factor in all_terms(dim)))
