"""Every value's symbolic shape, under the names of the file as given."""

from collections.abc import Container

from .._dims import Dim, Source, symbols_of
from .._graph import Fact, Graph, Model, Node, dtypes
from .._report.results import NamedValue
from .._shapes import Propagator


def infer_with_hints(model: Model, facts: Propagator, simplified: Model) -> None:
    """Give an unsimplified model its facts, with the sizes that only folding finds.

    Those are read off the simplified model, in which a value that keeps its name is unchanged.
    """
    values = (v for node in simplified.graph for v in (*node.inputs, *node.outputs))
    hints = {value.name: value.fact for value in values if not value.absent}
    for node in model.graph:
        facts.infer(node)
        for value in node.outputs:
            if (hint := hints.get(value.name)) and hint.dtype == value.fact.dtype:
                value.fact = _sharpened(value.fact, hint)
                if value.fact.known_elements and not symbols_of(value.fact.known_elements):
                    value.source = Source.CONSTANTS


def _sharpened(fact: Fact, hint: Fact) -> Fact:
    if hint.shape is None or (fact.shape is not None and fact.rank != hint.rank):
        return fact
    if hint.static_shape is not None and fact.static_shape is None:
        return Fact(fact.dtype, hint.shape)
    if fact.shape == hint.shape and hint.known_elements and not symbols_of(hint.known_elements):
        return hint
    if fact.shape is None or fact.static_shape is not None:
        return fact
    pairs = zip(fact.shape, hint.shape, strict=True)
    return fact.with_shape(theirs if isinstance(theirs, int) else ours for ours, theirs in pairs)


class ValueListing:
    """Lists the named values. `sizes` tells at which node each new symbol first appears."""

    def __init__(self, model: Model, names: Container[str]) -> None:
        self.values: list[NamedValue] = []
        self.sizes: dict[str, str] = {}
        self._names = names
        self._spelled: dict[Dim, int | str] = {}
        self._add(model.graph)

    def _add(self, graph: Graph) -> None:
        inside = graph.owner.label if graph.owner else None
        for node in graph:
            for value in node.outputs:
                if not value.absent and value.name in self._names:
                    fact = value.fact
                    dtype = str(fact) if fact.container is not None else dtypes.name(fact.dtype)
                    shape = None if fact.shape is None else tuple(map(self._spell, fact.shape))
                    self.values.append(NamedValue(value.name, dtype, shape, node.op_type, inside))
            for subgraph in node.subgraphs:
                self._add(subgraph)

    def _spell(self, dim: Dim) -> int | str:
        if dim not in self._spelled:
            self._spelled[dim] = dim if isinstance(dim, int) else str(dim)
            for symbol in sorted(symbols_of([dim])):
                if isinstance(symbol.origin, Node):
                    self.sizes.setdefault(symbol.name, str(symbol.origin))
        return self._spelled[dim]
