"""Which sizes vary with the changed ones, what they were, and where a graph can read them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...._dims import Dim, Source, Symbol, symbols_of
from ...._graph import Model, Node, Shape, Unknown, Value, dtypes, integers
from ...._rewrite.gate import Gate
from ...._rewrite.patch import Patch
from ..changes import BlockedError, Change

FOLLOW_LENGTH = "follow-length"
_COUNTED_FROM_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_SEARCHES = ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "TopK")


class Axis(NamedTuple):
    """An axis of a value, with its size as a symbol and at the old sizes."""

    value: Value
    axis: int
    size: Dim
    was: Dim


Product = tuple[int, Sequence[Axis]]  # a number times the sizes of some axes


class Sizes:
    """It is made while the values have their facts at the old sizes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        values = [*model.graph.inputs, *(v for node in model.graph.walk() for v in node.outputs)]
        values += [value for graph in model.graph.graphs() for value in graph.inputs]
        self._old = {value: value.fact for value in values}
        self.changed: dict[Dim, int] = {}  # the inputs' own sizes, and what each was
        self.first_axes: dict[Dim, Axis] = {}  # in the main graph, of each size that varies
        self._roots: dict[Symbol, frozenset[Dim]] = {}
        self._computed: dict[Value, frozenset[Dim]] = {}  # the roots of what is made from sizes
        self.positions: set[Value] = set()  # integers that may count along an axis that varies

    def free(self, change: Change, size: Dim) -> None:
        """Give the changed axes of the inputs a symbol."""
        self.add_root(size)
        self.changed[size] = change.was
        for value, axis in change.axes_in(self._model):
            set_size(value, axis, size)
            self.first_axes.setdefault(size, Axis(value, axis, size, change.was))

    def add_root(self, size: Dim) -> None:
        self._roots.update(dict.fromkeys(symbols_of([size]), frozenset([size])))

    def roots(self, *sizes: Dim) -> frozenset[Dim]:
        """The changed or undecided sizes that these depend on."""
        return frozenset[Dim]().union(*(self._roots.get(each, ()) for each in symbols_of(sizes)))

    def has_varying_shape(self, value: Value) -> bool:
        return bool(self.roots(*value.fact.shape or ()))

    def is_computed(self, value: Value) -> bool:
        """Whether its elements come from the data or from a size that varies."""
        return value.source == Source.DATA or bool(self._computed.get(value))

    def old_shape(self, value: Value) -> Shape:
        return self._old.get(value, value.fact).dims

    def axes(self, value: Value) -> list[Axis]:
        sizes, old = value.fact.dims, self.old_shape(value)
        if len(sizes) != len(old):
            raise Unknown
        return [Axis(value, axis, size, old[axis]) for axis, size in enumerate(sizes)]

    def varying_axes(self, value: Value) -> dict[int, Axis]:
        return {each.axis: each for each in self.axes(value) if self.roots(each.size)}

    def was_some_size(self, number: Dim | None) -> bool:
        return any(each.was == number for each in self.first_axes.values())

    def derive(self, node: Node, newest: int) -> None:
        """Have the symbols that a node made, after the serial `newest`, vary as its inputs do."""
        roots = frozenset[Dim]().union(*map(self._roots_of, node.reads()))
        searches = node.op in _SEARCHES and roots
        if searches or not self.positions.isdisjoint(node.reads()):
            self.positions.update(v for v in node.outputs if v.fact.dtype not in dtypes.FLOATS)
        for value in node.outputs if roots else ():
            fact = value.fact
            if fact.shape is None and value.users:
                raise Unknown
            if value.source < Source.DATA:
                self._computed[value] = roots
            if node.op not in _COUNTED_FROM_DATA:
                made = symbols_of((*(fact.shape or ()), *(fact.known_elements or ())))
                self._roots.update((each, roots) for each in made if each.serial > newest)

    def note_axes(self, values: Iterable[Value]) -> None:
        for value in values:
            in_main = value.producer and value.producer.graph is self._model.graph
            if in_main and self.has_varying_shape(value):
                for each in self.varying_axes(value).values():
                    self.first_axes.setdefault(each.size, each)

    def _roots_of(self, value: Value) -> frozenset[Dim]:
        own = self.roots(*(value.fact.shape or ()), *(value.fact.known_elements or ()))
        return own | self._computed.get(value, frozenset())


def set_size(value: Value, axis: int, size: Dim) -> None:
    dims = value.fact.dims
    value.fact = value.fact.with_shape((*dims[:axis], size, *dims[axis + 1 :]))


def rewrite_entries(gate: Gate, node: Node, position: int, entries: Mapping[int, Product]) -> None:
    """Have a node read its vector of sizes with these entries computed at run time."""
    patch, old = patch_for(gate, node), node.inputs[position]
    (length,) = integers(old.fact.dims)
    parts = [
        _multiplied(patch, *entries[index]) if index in entries else patch.Gather(old, [index])
        for index in range(length)
    ]
    with patch.without_folding():
        patch.rewire(node, old, patch.Concat(*parts, axis=0))
    commit(gate, patch)


def patch_for(gate: Gate, node: Node) -> Patch:
    if node.kept:
        raise BlockedError(node, "would have to change, but is to be kept")
    if node.graph is not gate.model.graph:
        raise BlockedError(node, "has the old size baked in, inside a subgraph")
    return gate.patch(node)


def commit(gate: Gate, patch: Patch) -> None:
    if not gate.commit(FOLLOW_LENGTH, patch, required=True):
        raise BlockedError(patch.node, "could not be rewritten")


def _multiplied(b: Patch, number: int, axes: Sequence[Axis]) -> Value:
    with b.without_folding():  # the sizes are about to change
        sizes = [b.size_of(each.value, each.axis) for each in axes]
        return b.product_of(sizes if number == 1 else [*sizes, b.ints([number])])
