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

    def of_atom(atom: Atom) -> int:
        if isinstance(atom, Symbol):
            return values[atom]
        assert isinstance(atom, Call)
        return _FUNCTIONS[atom.function]([evaluate(part, values) for part in atom.arguments])

    return sum(factor * math.prod(map(of_atom, atoms)) for atoms, factor in all_terms(dim))
