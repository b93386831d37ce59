"""Putting numbers or other expressions in for symbols."""

import math
from collections.abc import Callable, Mapping
from functools import cache, reduce

from .expr import Atom, Call, Dim, Symbol, all_terms, product, total
from .functions import broadcast, floordiv, maximum, minimum

_FUNCTIONS: dict[str, Callable[[list[int]], int]] = {
    "floordiv": lambda numbers: numbers[0] // numbers[1],
    "broadcast": lambda numbers: next((number for number in numbers if number != 1), 1),
    "min": min,
    "max": max,
    "product": math.prod,
}
_OPERATIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": floordiv,
    "broadcast": broadcast,
    "min": minimum,
    "max": maximum,
    "product": lambda left, right: left * right,
}


def substitute(dim: Dim, values: Mapping[Atom, Dim]) -> Dim:
    """Put other expressions in for some atoms of `dim`."""

    @cache
    def of_atom(atom: Atom) -> Dim:
        if atom in values or not isinstance(atom, Call):
            return values.get(atom, atom.as_dim())
        arguments = tuple(map(of_dim, atom.arguments))
        if arguments == atom.arguments or 0 in arguments[1:]:  # never divide by 0
            return atom.as_dim()
        return reduce(_OPERATIONS[atom.function], arguments)

    def of_dim(part: Dim) -> Dim:
        return total(product(map(of_atom, atoms)) * factor for atoms, factor in all_terms(part))

    return of_dim(dim) if values else dim


def evaluate(dim: Dim, values: Mapping[Symbol, int]) -> int:
    """Return the integer that `dim` is when its symbols have these values."""

    known: dict[Atom, int] = {}  # expressions share their calls, which may nest deeply

    def of_atom(atom: Atom) -> int:
        if isinstance(atom, Symbol):
            return values[atom]
        assert isinstance(atom, Call)
        if atom not in known:
            known[atom] = _FUNCTIONS[atom.function](list(map(of_dim, atom.arguments)))
        return known[atom]

    def of_dim(part: Dim) -> int:
        return sum(factor * math.prod(map(of_atom, atoms)) for atoms, factor in all_terms(part))

    return of_dim(dim)
