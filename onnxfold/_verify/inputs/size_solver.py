"""Moving sizes until pairs of expressions are equal, such as a length and its whole frames."""

from bisect import bisect_left
from collections.abc import Sequence

from ..._dims import Dim, Expr, Symbol, arguments_of, symbols_of
from .forecast import Pair, size_of

Sizes = dict[Symbol, int]

_LARGEST = 2**22
_MAX_STEPS = 400


class Solver:
    """Sizes in a model grow with those of its inputs, so the lesser side of a pair is raised."""

    def __init__(self) -> None:
        self._hopeless: set[Pair] = set()  # their sides overtake each other without end

    def solved(self, sizes: Sizes, pairs: Sequence[Pair], free: Sequence[Symbol]) -> Sizes:
        """Meet what pairs can be met without breaking another. The first of `free` move first."""
        for pair in pairs:
            if _holds(pair, sizes):
                continue
            kept = [pair, *(each for each in pairs if _holds(each, sizes))]
            exact = _exact_divisions(pair) if len(symbols_of(pair)) > 1 else []
            ways = ([*exact, *kept], kept) if exact else (kept,)
            least = {s: max(s.low, 1) for s in symbols_of(pair).intersection(free)}
            attempts = (
                self._raised(start, demands, free)
                for start in (sizes, sizes | least)
                for demands in ways
                if demands[0] not in self._hopeless
            )
            sizes = next(filter(None, attempts), sizes)
        return sizes

    def _raised(self, sizes: Sizes, pairs: Sequence[Pair], free: Sequence[Symbol]) -> Sizes | None:
        """The next sizes at which all pairs hold."""
        for _ in range(_MAX_STEPS):
            if (unmet := next((pair for pair in pairs if not _holds(pair, sizes)), None)) is None:
                return sizes
            lesser, greater = sorted(unmet, key=lambda side: size_of(side, sizes))
            goal, involved = size_of(greater, sizes), symbols_of([lesser])
            moves = (_reaching(lesser, goal, s, sizes) for s in free if s in involved)
            if (move := next(filter(None, moves), None)) is None:
                return None
            sizes = move
        self._hopeless.add(pairs[0])
        return None


def _holds(pair: Pair, sizes: Sizes) -> bool:
    return size_of(pair[0], sizes) == size_of(pair[1], sizes)


def _exact_divisions(pair: Pair) -> list[Pair]:
    """No quotient of one side leaves a remainder: a picture is whole windows along each axis."""
    left, right = ({*side.atoms()} if isinstance(side, Expr) else set() for side in pair)
    quotients = ((a.as_dim(), arguments_of(a.as_dim(), "floordiv")) for a in sorted(left ^ right))
    return [(parts[0], quotient * parts[1]) for quotient, parts in quotients if parts]


def _reaching(dim: Dim, goal: int, symbol: Symbol, sizes: Sizes) -> Sizes | None:
    """The sizes with one symbol raised just far enough for `dim` to reach the goal."""

    def reaches(size: int) -> bool:
        return size_of(dim, sizes | {symbol: size}) >= goal

    larger, span = range(sizes[symbol] + 1, min(symbol.high, _LARGEST) + 1), 1
    if not larger or not reaches(larger[-1]):
        return None
    while not reaches(larger[:span][-1]):  # the answer is mostly near
        span *= 4
    return sizes | {symbol: larger[bisect_left(larger[:span], True, key=reaches)]}
