"""Putting numbers in for symbols."""

import math
from collections.abc import Callable, Mapping

from .expr import Atom, Call, Dim, Symbol, all_terms

_FUNCTIONS: dict[str, Callable[[list[int]], int]] = {
    "floordiv": lambda numbers: numbers[0] // numbers[1],
    "broadcast": lambda numbers: next((number for number in numbers if number != 1), 1),
    "min": min,
    "max": max,
    "product": math.prod,
}


def evaluate(dim: Dim, values: Mapping[Symbol, int]) -> int:
    """The integer that `dim` is when its symbols have these values."""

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
