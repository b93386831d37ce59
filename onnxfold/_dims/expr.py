"""Integer polynomials over atoms that carry bounds. A static dimension is a plain int."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from enum import IntEnum
from typing import TypeAlias

MAX_SIZE = 2**53  # no address space holds a longer axis
_MAX_EXPANDED_TERMS = 1024  # a product of n sums has 2**n

_serials = itertools.count()


class Source(IntEnum):
    """What a number depends on. Later members include the earlier ones."""

    CONSTANTS = 0
    INPUT_SIZES = 1
    CACHE_SIZES = 2  # input dimensions along which the model concatenates that input
    DATA = 3


class Atom:
    """An unknown integer within bounds. Atoms are compared by identity."""

    __slots__ = ("calls", "complexity", "high", "known_lows", "low", "serial", "source", "symbols")
    symbols: frozenset[Symbol]

    def __init__(self, low: int, high: int, source: Source, complexity: int) -> None:
        self.low, self.high, self.source, self.complexity = low, high, source, complexity
        self.serial = next(_serials)
        # Tables hang on atoms, so that runs share nothing and need no lock.
        self.calls: dict[tuple[str, tuple[Dim, ...]], Call] = {}
        self.known_lows: dict[Terms, int] = {}

    def __lt__(self, other: Atom) -> bool:
        return self.serial < other.serial

    def as_dim(self) -> Dim:
        return self.low if self.low == self.high else Expr((((self,), 1),), 0)


class Symbol(Atom):
    """A free variable. `origin` is whatever made it; `is_size` tells a size from an element."""

    __slots__ = ("is_size", "name", "origin")

    def __init__(
        self,
        name: str,
        source: Source = Source.INPUT_SIZES,
        *,
        low: int = 0,
        high: int = MAX_SIZE,
        origin: object = None,
        is_size: bool = True,
    ) -> None:
        super().__init__(low, high, source, complexity=1)
        self.name, self.origin, self.is_size = name, origin, is_size
        self.symbols = frozenset([self])

    def __repr__(self) -> str:
        return self.name


class Call(Atom):
    """An atom for a floordiv, min, max or broadcast, or for a product too long to expand."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: str, arguments: tuple[Dim, ...], low: int, high: int) -> None:
        super().__init__(low, high, source_of(arguments), 1 + sum(map(complexity, arguments)))
        self.function, self.arguments = function, arguments
        self.symbols = symbols_of(arguments)

    def __repr__(self) -> str:
        if self.function != "floordiv":
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        left, right = (
            f"{part}" if isinstance(part, int) or part.atom else f"({part})"
            for part in self.arguments
        )
        return f"({left}//{right})"


class Expr:
    """A sum of products of atoms, plus a constant. `==` compares the normal forms."""

    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, terms: Terms, constant: int) -> None:
        self.terms, self.constant = terms, constant
        self._hash = hash((terms, constant))

    @property
    def atom(self) -> Atom | None:
        """The one atom of an expression that is nothing else, or None."""
        monomial, factor = self.terms[0]
        if self.constant or len(self.terms) > 1:
            return None
        return monomial[0] if factor == 1 and len(monomial) == 1 else None

    def atoms(self) -> list[Atom]:
        return [atom for monomial, _ in self.terms for atom in monomial]

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is Expr and self.constant == other.constant and self.terms == other.terms
        )

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            return Expr(self.terms, self.constant + other) if other else self
        return polynomial((*self.terms, *other.terms, ((), self.constant + other.constant)))

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            scaled = tuple((monomial, factor * other) for monomial, factor in self.terms)
            return Expr(scaled, self.constant * other)
        if len(self.terms) * len(other.terms) > _MAX_EXPANDED_TERMS:
            corners = [a * b for a in bounds(self) for b in bounds(other)]
            return call("product", (self, other), min(corners), max(corners))
        return polynomial(
            (tuple(sorted(left + right)), a * b)
            for left, a in all_terms(self)
            for right, b in all_terms(other)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    def __repr__(self) -> str:
        text = ""
        for monomial, factor in all_terms(self):
            scale = [] if monomial and abs(factor) == 1 else [str(abs(factor))]
            text += (" - " if factor < 0 else " + ") + "*".join([*scale, *map(str, monomial)])
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


Dim: TypeAlias = int | Expr
Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]


def polynomial(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    """Put a sum in normal form: like terms joined, highest degree first, then oldest atom."""
    sums: dict[Monomial, int] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, 0) + factor
    constant = sums.pop((), 0)
    ordered = sorted((term for term in sums.items() if term[1]), key=lambda t: (-len(t[0]), t[0]))
    return Expr(tuple(ordered), constant) if ordered else constant


def all_terms(dim: Dim) -> Terms:
    """Return the terms, with the constant as a last one of no atoms."""
    terms, constant = ((), dim) if isinstance(dim, int) else (dim.terms, dim.constant)
    return (*terms, ((), constant)) if constant else terms


def call(function: str, arguments: tuple[Dim, ...], low: int, high: int) -> Dim:
    """Return the one atom that stands for this call."""
    host = next(part for part in arguments if isinstance(part, Expr)).terms[0][0][0]
    key = (function, arguments)
    if key not in host.calls:
        host.calls[key] = Call(function, arguments, low, high)
    return host.calls[key].as_dim()


def arguments_of(dim: Dim, function: str) -> tuple[Dim, ...]:
    """Return the arguments if `dim` is just a call of `function`, else none."""
    atom = None if isinstance(dim, int) else dim.atom
    return atom.arguments if isinstance(atom, Call) and atom.function == function else ()


def bounds(dim: Dim) -> tuple[int, int]:
    """Return an interval that holds every value of `dim`."""
    if isinstance(dim, int):
        return dim, dim
    low = high = 0
    for monomial, factor in dim.terms:
        least, most = monomial[0].low, monomial[0].high
        for atom in monomial[1:]:
            corners = (least * atom.low, least * atom.high, most * atom.low, most * atom.high)
            least, most = min(corners), max(corners)
        low += factor * (least if factor > 0 else most)
        high += factor * (most if factor > 0 else least)
    low = max(low, dim.terms[0][0][0].known_lows.get(dim.terms, low))
    return low + dim.constant, high + dim.constant


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def total(dims: Iterable[Dim]) -> Dim:
    return polynomial(term for dim in dims for term in all_terms(dim))


def complexity(dim: Dim) -> int:
    """Count the atoms that the expression has when it is written out."""
    return 0 if isinstance(dim, int) else sum(atom.complexity for atom in dim.atoms())


def symbols_of(dims: Iterable[Dim]) -> frozenset[Symbol]:
    sets = (atom.symbols for dim in dims if isinstance(dim, Expr) for atom in dim.atoms())
    return frozenset[Symbol]().union(*sets)


def source_of(dims: Iterable[Dim]) -> Source:
    """Say what the dimensions depend on, taken together."""
    sources = (atom.source for dim in dims if isinstance(dim, Expr) for atom in dim.atoms())
    return max(sources, default=Source.CONSTANTS)
