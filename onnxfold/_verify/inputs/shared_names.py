"""Giving unequal sizes to input dimensions of one name, where the graph allows it."""

from collections import Counter, defaultdict

from ..._dims import Expr, Symbol, symbols_of
from ..._graph import Model, Value
from ..._shapes import Propagator, declared_dims
from .forecast import Pair, Sizes, holds

Axis = tuple[Value, int]
AxisSizes = dict[Axis, int]


class SharedNames:
    """The axes that share a name, in groups that the graph adds, joins or multiplies together."""

    def __init__(self, model: Model, max_dim: int | None) -> None:
        """This overwrites the model's facts."""
        self._symbols: dict[Axis, Symbol] = {}
        self._pairs: list[Pair] = []
        self._groups: dict[str, list[list[Axis]]] = defaultdict(list)
        names = Counter(dim for value in model.inputs for dim in declared_dims(value) or ())
        if all(count == 1 for name, count in names.items() if isinstance(name, str)):
            return
        facts = Propagator(model, allow_empty=False, max_dim=max_dim)
        facts.infer_graph(model.graph)
        for value in model.inputs:
            for axis, dim in enumerate(value.fact.shape or ()):
                if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                    self._symbols[value, axis] = dim.atom
        known = set(self._symbols.values())
        self._pairs = [pair for pair in facts.context.matches if symbols_of(pair) <= known]
        self._form_groups()

    def completed(self, given: AxisSizes) -> AxisSizes:
        """Extend a size that is given for one axis to the rest of its group."""
        groups = (group for groups in self._groups.values() for group in groups)
        mates = {a: given[b] for group in groups for b in group if b in given for a in group}
        return mates | given

    def made_unequal(self, usual: AxisSizes, fixed: AxisSizes) -> AxisSizes | None:
        """Give each further group of a name a multiple of its size, which keeps its divisors."""
        sizes = {symbol: usual[axis] for axis, symbol in self._symbols.items()}
        for groups in self._groups.values():
            for number, group in enumerate(groups[1:]):
                grown = {self._symbols[axis]: usual[axis] * (2 + number % 2) for axis in group}
                is_allowed = all(2 < size <= symbol.high for symbol, size in grown.items())
                is_free = is_allowed and fixed.keys().isdisjoint(group)
                if is_free and self._fits(sizes | grown, sizes):
                    sizes |= grown
        found = {axis: sizes[symbol] for axis, symbol in self._symbols.items()}
        return None if found.items() <= usual.items() else found

    def _fits(self, new: Sizes, old: Sizes) -> bool:
        return all(holds(pair, new) for pair in self._pairs if holds(pair, old))

    def _form_groups(self) -> None:
        tied = {symbol: {symbol} for symbol in self._symbols.values()}
        for left, right in ([symbols_of([side]) for side in pair] for pair in self._pairs):
            for name in {symbol.name for symbol in left} & {symbol.name for symbol in right}:
                both = {each for s in left | right if s.name == name for each in tied[s]}
                tied |= dict.fromkeys(both, both)
        groups = defaultdict(list)
        for axis, symbol in self._symbols.items():
            groups[min(tied[symbol])].append(axis)
        for symbol, group in groups.items():
            self._groups[symbol.name].append(group)
