"""Finding the sizes at which a model changes its behaviour, as far as the facts know."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, cycle
from typing import NamedTuple

from ..._dims import Call, Dim, Expr, Symbol, symbols_of
from ..._graph import Model, reachable
from ..._graph.op_kinds import COMPARISON_OPS
from .forecast import Sizes, size_of
from .sizes import Sizer

_SCANNED = 16  # sizes that are tried one by one, since a remainder does not only rise or fall
_LARGEST = 2**20
_ROUND = 64  # a multiple of it suits models that halve their input a few times
_MAX_THRESHOLDS = 64


class Threshold(NamedTuple):
    """A size that is crossed where `gap` changes its sign."""

    gap: Expr
    is_sharp: bool  # a comparison, for which the sizes next to it matter; a clamp has two sides

    def side(self, sizes: Sizes) -> int:
        """Say which side sizes are on. Symbols go by name, as they may be another model's."""
        by_name = {symbol.name: size for symbol, size in sizes.items()}
        gap = size_of(self.gap, {s: by_name.get(s.name, 1) for s in symbols_of([self.gap])})
        reach = 2 if self.is_sharp else 1
        return min(max(gap, -reach), reach)

    @property
    def sides(self) -> set[int]:
        return {-1, 0, 1} if self.is_sharp else {-1, 1}


def thresholds_of(model: Model) -> list[Threshold]:
    """Find the comparisons, minima and maxima that the inputs' dimensions take part in."""
    known = symbols_of(dim for value in model.inputs for dim in value.fact.shape or ())
    gaps: dict[Dim, bool] = {}
    dims: dict[Dim, None] = {}
    for node in model.graph.walk() if known else ():
        if node.op in COMPARISON_OPS:
            left, right = (value.fact.known_elements or () for value in node.inputs)
            pairs = zip(left, cycle(right)) if len(left) > len(right) else zip(cycle(left), right)
            gaps |= {one - other: True for one, other in pairs}
        for fact in (value.fact for value in node.outputs):
            dims |= dict.fromkeys((*(fact.shape or ()), *(fact.known_elements or ())))
    for call in reachable(_calls_in(dims), lambda call: _calls_in(call.arguments), bounded=False):
        if call.function in ("min", "max"):
            for one, other in combinations(call.arguments, 2):
                gaps.setdefault(one - other, False)
    found = [
        Threshold(gap, is_sharp)
        for gap, is_sharp in gaps.items()
        if isinstance(gap, Expr) and symbols_of([gap]) <= known
    ]
    return found[:_MAX_THRESHOLDS]


def crossings(
    threshold: Threshold, sizer: Sizer, tried: Sequence[Sizes], given: Sizes
) -> Iterator[tuple[Symbol, Sizes]]:
    """Move one symbol of the first of `tried` just far enough to reach each untried side."""
    start, missing = tried[0], threshold.sides - set(map(threshold.side, tried))
    names = {symbol.name for symbol in symbols_of([threshold.gap])}
    for symbol in (each for each in start if each.name in names and each not in given):
        for size in _sizes_to_try(threshold, symbol, start) if missing else ():
            if threshold.side(start | {symbol: size}) not in missing:
                continue
            sizes = sizer.adjusted(start, {**given, symbol: size})
            if not sizer.forecast.is_as_fit(sizes, start):  # it may have to be whole frames
                sizes = sizer.adjusted(sizes, given)
            side = threshold.side(sizes)
            if side in missing and sizer.forecast.is_as_fit(sizes, start):
                missing.remove(side)
                yield symbol, sizes


def _sizes_to_try(threshold: Threshold, symbol: Symbol, start: Sizes) -> list[int]:
    sizes = range(max(symbol.low, 1), min(symbol.high, _LARGEST) + 1)

    def sign(size: int) -> int:
        return threshold._replace(is_sharp=False).side(start | {symbol: size})

    first = sign(sizes.start)
    turn = sizes.start + bisect_left(sizes, True, key=lambda size: sign(size) != first)
    near = (turn - 1, turn, turn + 1, (turn // _ROUND + 1) * _ROUND) if turn in sizes else ()
    # A quotient stays at the threshold for several sizes.
    beyond = sizes.start + bisect_left(sizes, True, key=lambda size: sign(size) == -first != 0)
    scanned = sizes[:_SCANNED] if threshold.is_sharp else ()
    return sorted(size for size in {*near, beyond, *scanned} if size in sizes)


def _calls_in(dims: Iterable[Dim]) -> list[Call]:
    atoms = (atom for dim in dims if isinstance(dim, Expr) for atom in dim.atoms())
    return [atom for atom in atoms if isinstance(atom, Call)]
