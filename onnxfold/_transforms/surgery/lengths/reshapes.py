"""Following a size through a Reshape's constant target: it stays in the axis that it went into."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from operator import mul

from ...._dims import Dim, all_terms, divide_exactly, floordiv, product, symbols_of
from ...._graph import Node, Shape, Value, integers
from ...._rewrite.gate import Gate
from ..changes import BlockedError
from .sizes import Axis, Sizes, rewrite_entries

# For a size, the axes that were merged into it, in order, or None if they are not known.
Merged = dict[Dim, tuple[Axis, ...] | None]


class Reshapes:
    """Rewrites targets, and remembers for each value which sizes were merged on the way."""

    def __init__(self, gate: Gate, sizes: Sizes) -> None:
        self._gate, self._sizes = gate, sizes
        self._merged: dict[Value, Merged] = defaultdict(dict)

    def follow(self, node: Node) -> None:
        """Rewrite the constant entries of the target that hold a varying size, to compute it."""
        sizes, data, target = self._sizes, node.inputs[0].fact.dims, node.inputs[1].fact.elements
        if not node.attribute("allowzero"):
            target = tuple(data[i] if t == 0 and i < len(data) else t for i, t in enumerate(target))
        if product(target) == product(data):
            return
        computed = {index for index, entry in enumerate(target) if sizes.roots(entry)}
        free = computed | {index for index, entry in enumerate(target) if entry == -1}
        layout = _Layout(self._factors(node.inputs[0]), sizes.old_shape(node.output))
        baked, used = defaultdict[int, list[Axis]](list), set[int]()
        for position, factor in enumerate(layout.factors):
            if not sizes.roots(factor.size):
                continue
            places = layout.places(position)
            if factor.was == 1 and not places and -1 in target:
                places = layout.open_place_of_one(position, target.index(-1))
            used.update(places)
            if factor.was == 1 and sizes.roots(factor.size).isdisjoint(sizes.changed):
                continue  # it is still to be proved that it stays 1
            if len(places) == 1 and places[0] not in free:
                baked[places[0]].append(factor)
            elif computed.intersection(places or computed):
                self._check_computed(node, factor, target, places or computed)
            # Of a height times a width in no known order, either may be the -1.
            elif len(places) != 1 and (_is_product(factor.size) or free.isdisjoint(places)):
                raise BlockedError(node, f"splits the size {factor.was} into constant parts")
        if not baked:
            return
        may_grow = (layout.may_grow_instead(i, j) for i in baked for j in free - computed)
        if computed - used or any(may_grow):
            raise BlockedError(node, "has a constant target that can mean two things")
        entries = {
            index: (_cofactor(target[index], factors), factors) for index, factors in baked.items()
        }
        rewrite_entries(self._gate, node, 1, entries)

    def _check_computed(
        self, node: Node, factor: Axis, target: Shape, places: Collection[int]
    ) -> None:
        """Refuse entries computed from other sizes only, if a -1 elsewhere would hide the fault."""
        entries = [target[index] for index in places]
        needed = self._sizes.changed.keys() & {each.as_dim() for each in symbols_of([factor.size])}
        if -1 in target and -1 not in entries and not needed <= self._sizes.roots(*entries):
            raise BlockedError(node, f"computes its target without the size {factor.was}")

    def remember_merges(self, node: Node) -> None:
        """Remember what each size was merged from, so that it can be split again."""
        for value in filter(self._sizes.has_varying_shape, node.outputs):
            merged = self._merged[value] = self._inherited(node)
            for axis in self._sizes.varying_axes(value).values():
                if node.op in ("Reshape", "Flatten"):
                    merged[axis.size] = self._parts(node, axis)
                elif node.op not in ("Slice", "Split"):  # these may only drop a class token
                    if not any(axis.size in (each.fact.shape or ()) for each in node.inputs):
                        merged[axis.size] = None

    def _inherited(self, node: Node) -> Merged:
        """Return what the inputs agree on. If some still have a size, only those count."""
        found: Merged = {}
        for size in {size for value in node.inputs for size in self._merged[value]}:
            have = [value for value in node.inputs if size in (value.fact.shape or ())]
            had = [value for value in node.inputs if size in self._merged[value]]
            first, *others = (self._merged[value].get(size) for value in have or had)
            agree = all(_sizes_of(first) == _sizes_of(each) for each in others)
            found[size] = first if agree else None
        return found

    def _parts(self, node: Node, axis: Axis) -> tuple[Axis, ...] | None:
        """Return the axes that a view merged into this one."""
        layout = _Layout(self._factors(node.inputs[0]), self._sizes.old_shape(node.output))
        parts = tuple(part for part in layout.parts_of(axis.axis) if part.size != 1)
        return parts if product(part.size for part in parts) == axis.size else None

    def _factors(self, value: Value) -> list[Axis]:
        merged = self._merged[value]
        return [
            part for axis in self._sizes.axes(value) for part in merged.get(axis.size) or [axis]
        ]


class _Layout:
    """Lines up the factors of a Reshape's data with the axes of its result, at the old sizes."""

    def __init__(self, factors: Sequence[Axis], shape: Sequence[Dim]) -> None:
        self.factors, self._shape = factors, shape
        one: Dim = 1
        self._given = list(accumulate((each.was for each in factors), mul, initial=one))
        self._made = list(accumulate(shape, mul, initial=one))

    def places(self, position: int) -> list[int]:
        """List the axes of the result that a factor goes into, or none if that cannot be told."""
        start, end = self._given[position : position + 2]
        axes = range(len(self._shape))
        if start == end:
            return self._places_of_one(position)
        for cut in self._made:
            is_inside = _divides(start, cut) and _divides(cut, end)
            if not (_divides(cut, start) or _divides(end, cut) or is_inside):
                return []
        return [
            axis
            for axis in axes
            if not _divides(self._made[axis + 1], start) and not _divides(end, self._made[axis])
        ]

    def parts_of(self, axis: int) -> Iterator[Axis]:
        """Yield the factors that go into an axis of the result, or its share of a split one."""
        for position, factor in enumerate(self.factors):
            places = self.places(position)
            if places == [axis]:
                yield factor
            elif axis in places:
                start = self._given[position] if axis == places[0] else self._made[axis]
                end = self._given[position + 1] if axis == places[-1] else self._made[axis + 1]
                share = floordiv(end, start)
                yield factor._replace(size=share, was=share)

    def may_grow_instead(self, baked: int, open_axis: int) -> bool:
        """Say whether a -1 may be meant to grow in place of an axis with a constant size."""
        low, high = sorted((baked, open_axis))
        between = self._made[low + 1 : high + 1]
        if self._shape[open_axis] == 1 and open_axis > 0 and len(set(between)) == 1:
            return True  # such as one frame of a signal
        return set(between).isdisjoint(self._given)

    def open_place_of_one(self, position: int, open_axis: int) -> list[int]:
        """Return the axis of the -1, if a size of 1 lies there and can be no other 1."""
        start = self._given[position]
        before, after = self._made[open_axis : open_axis + 2]
        ones = sum(size == 1 for axis, size in enumerate(self._shape) if axis != open_axis)
        fixed_ones = sum(each.size == 1 for each in self.factors)
        # With no other 1 in the data, as in a column of positions, a -1 of 1 is for this size.
        is_only_place = ones <= fixed_ones or (before == after and not fixed_ones)
        is_there = _divides(before, start) and _divides(start, after)
        return [open_axis] if is_only_place and is_there else []

    def _places_of_one(self, position: int) -> list[int]:
        """A size of 1 takes no room, so it is placed only if the 1s around it all stay."""
        start = self._given[position]
        given = [at for at, f in enumerate(self.factors) if (f.was, self._given[at]) == (1, start)]
        made = [at for at, size in enumerate(self._shape) if (size, self._made[at]) == (1, start)]
        return [made[given.index(position)]] if len(given) == len(made) else []


def _cofactor(entry: Dim, factors: Sequence[Axis]) -> int:
    """Divide an entry of a target by the old sizes that went into it."""
    number, *sizes = integers((entry, *(each.was for each in factors)))
    return number // math.prod(sizes)


def _divides(divisor: Dim, dividend: Dim) -> bool:
    return divide_exactly(dividend, divisor) is not None


def _is_product(size: Dim) -> bool:
    return any(len(atoms) > 1 for atoms, _ in all_terms(size))


def _sizes_of(parts: Sequence[Axis] | None) -> list[Dim]:
    return [part.size for part in parts or ()]
