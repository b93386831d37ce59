"""Sizes at which a model starts to behave otherwise, as far as the algebra knows."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle
from typing import NamedTuple

from .._dims import Call, Dim, Expr, Symbol, symbols_of
from .._graph import Model
from .forecast import size_of
from .sizes import Sizer, Sizes
from .uses import COMPARISONS

_SCANNED = 16  # sizes that are tried one by one, since a remainder does not only rise or fall
_LARGEST = 2**20
_MAX_THRESHOLDS = 64


class Threshold(NamedTuple):
    """It is crossed where `gap` changes its sign."""

    gap: Expr
    is_sharp: bool  # a comparison, for which the sizes next to it matter; a clamp has two sides

    def side(self, sizes: Mapping[Symbol, int]) -> int:
        reach = 2 if self.is_sharp else 1
        return min(max(size_of(self.gap, sizes), -reach), reach)

    @property
    def sides(self) -> set[int]:
        return {-1, 0, 1} if self.is_sharp else {-1, 1}


class Crossing(NamedTuple):
    symbol: Symbol  # the one that was moved
    sizes: Sizes


def crossings(
    model: Model, sizer: Sizer, tried: Sequence[Sizes], given: Mapping[Symbol, int]
) -> Iterator[Crossing]:
    """The smallest changes to the first of `tried` that reach the sides that none of them is on."""
    start, seen = tried[0], list(tried)
    usual = sizer.forecast.outlook(start)
    for threshold in _thresholds(model, sizer, start.keys() - given.keys()):
        missing = threshold.sides - {threshold.side(sizes) for sizes in seen}
        for symbol in sorted(symbols_of([threshold.gap]) - given.keys()):
            for size in _sizes_to_try(threshold, symbol, start) if missing else ():
                if threshold.side(start | {symbol: size}) not in missing:
                    continue
                sizes = sizer.adjusted(start, {**given, symbol: size})
                outlook = sizer.forecast.outlook(sizes)
                if outlook.mismatches > usual.mismatches or outlook.empty_axes > usual.empty_axes:
                    continue
                if (side := threshold.side(sizes)) in missing:
                    missing.remove(side)
                    seen.append(sizes)
                    yield Crossing(symbol, sizes)


def _sizes_to_try(threshold: Threshold, symbol: Symbol, start: Sizes) -> list[int]:
    sizes = range(max(symbol.low, 1), min(symbol.high, _LARGEST) + 1)

    def sign(size: int) -> int:
        return threshold._replace(is_sharp=False).side(start | {symbol: size})

    first = sign(sizes.start)
    turn = bisect_left(sizes, True, key=lambda size: sign(size) != first)
    near = sizes[max(turn - 1, 0) : turn + 2] if turn < len(sizes) else ()
    return sorted({*near, *sizes[: _SCANNED * threshold.is_sharp]})


def _thresholds(model: Model, sizer: Sizer, free: set[Symbol]) -> list[Threshold]:
    gaps: dict[Dim, bool] = {}
    dims = dict.fromkeys(sorted(sizer.forecast.dims, key=str)) if free else {}
    for node in model.graph.walk() if free else ():
        if node.op in COMPARISONS:
            left, right = (value.fact.contents or () for value in node.inputs)
            pairs = zip(left, cycle(right)) if len(left) > len(right) else zip(cycle(left), right)
            gaps |= {one - other: True for one, other in pairs}
        elif node.op in ("Min", "Max", "Clip", "Relu"):
            dims |= dict.fromkeys(d for d in node.output.fact.contents or () if isinstance(d, Expr))
    for call in _calls(list(dims)):
        for one, other in (
            combinations(call.arguments, 2) if call.function in ("min", "max") else ()
        ):
            gaps.setdefault(one - other, False)
    known = symbols_of(dim for value in model.inputs for dim in value.fact.shape or ())
    found = [
        Threshold(gap, is_sharp)
        for gap, is_sharp in gaps.items()
        if isinstance(gap, Expr) and symbols_of([gap]) <= known
    ]
    return found[:_MAX_THRESHOLDS]


def _calls(pending: list[Expr]) -> Iterator[Call]:
    seen: set[Call] = set()
    while pending:
        for atom in pending.pop().atoms():
            if isinstance(atom, Call) and atom not in seen:
                seen.add(atom)
                pending += [part for part in atom.arguments if isinstance(part, Expr)]
                yield atom
