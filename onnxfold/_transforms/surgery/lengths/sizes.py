"""Which sizes vary with the changed ones, what they were, and where the graph can read them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...._dims import Dim, Source, Symbol, symbols_of
from ...._graph import Model, Node, Shape, Unknown, Value, dtypes, integers
from ...._graph.op_kinds import DATA_SIZED_OPS
from ...._rewrite.gate import Gate
from ...._rewrite.patch import Patch
from ..changes import BlockedError, Change, commit

FOLLOW_LENGTH = "follow-length"


class Axis(NamedTuple):
    """An axis of a value, with its size as a symbol and at the old sizes."""

    value: Value
    axis: int
    size: Dim
    was: Dim


Product = tuple[int, Sequence[Axis]]  # a number times the sizes of some axes


class Sizes:
    """Remembers the facts at the old sizes, so it must be made while the values have those.

    A size's roots are the changed or undecided sizes that it depends on. It varies if it has any.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        values = [*model.graph.inputs, *(v for node in model.graph.walk() for v in node.outputs)]
        values += [value for graph in model.graph.graphs() for value in graph.inputs]
        self._old = {value: value.fact for value in values}
        self.changed: dict[Dim, int] = {}  # the inputs' own sizes, and what each was
        self.first_axes: dict[Dim, Axis] = {}  # where the main graph first has each varying size
        self.distinctive: set[int] = set()  # what those were, but for 1 and 2, which are everywhere
        self.positions: set[Value] = set()  # integers that may count along an axis that varies
        self._roots: dict[Symbol, frozenset[Dim]] = {}
        self._computed: dict[Value, frozenset[Dim]] = {}  # the roots of what is made from sizes

    def make_symbolic(self, change: Change) -> None:
        """Give the changed axes of the inputs a symbol."""
        size = Symbol(str(change.size), low=1).as_dim()
        self.add_root(size)
        self.changed[size] = change.was
        for value, axis in change.axes_in(self._model):
            set_size(value, axis, size)
            self._remember(Axis(value, axis, size, change.was))

    def add_root(self, size: Dim) -> None:
        self._roots.update(dict.fromkeys(symbols_of([size]), frozenset([size])))

    def roots(self, *sizes: Dim) -> frozenset[Dim]:
        return frozenset[Dim]().union(*(self._roots.get(each, ()) for each in symbols_of(sizes)))

    def has_varying_shape(self, value: Value) -> bool:
        return value.fact.shape is not None and bool(self.roots(*value.fact.shape))

    def is_computed(self, value: Value) -> bool:
        """Say whether its elements come from the data or from a size that varies."""
        return value.source == Source.DATA or bool(self._computed.get(value))

    def old_shape(self, value: Value) -> Shape:
        return self._old.get(value, value.fact).dims

    def axes(self, value: Value) -> list[Axis]:
        sizes, old = value.fact.dims, self.old_shape(value)
        return [Axis(value, axis, size, old[axis]) for axis, size in enumerate(sizes)]

    def varying_axes(self, value: Value) -> dict[int, Axis]:
        return {each.axis: each for each in self.axes(value) if self.roots(each.size)}

    def was_some_size(self, number: Dim) -> bool:
        return any(each.was == number for each in self.first_axes.values())

    def derive(self, node: Node, newest: int) -> None:
        """Have the symbols that a node made, after the serial `newest`, vary as its inputs do."""
        roots = frozenset[Dim]().union(*map(self._roots_of, node.reads()))
        if (roots and self._finds_positions(node)) or not self.positions.isdisjoint(node.reads()):
            self.positions.update(v for v in node.outputs if v.fact.dtype not in dtypes.FLOATS)
        if not roots:
            return
        for value in node.outputs:
            fact = value.fact
            if fact.shape is None and value.users:
                raise Unknown
            if value.source < Source.DATA:
                self._computed[value] = roots
            if node.op not in DATA_SIZED_OPS:
                made = symbols_of(_sizes_in(value))
                self._roots.update((each, roots) for each in made if each.serial > newest)

    def remember_axes(self, node: Node) -> None:
        """Remember the varying sizes that can be read from a node's outputs."""
        if node.graph is self._model.graph:
            for value in filter(self.has_varying_shape, node.outputs):
                for axis in self.varying_axes(value).values():
                    self._remember(axis)

    def _remember(self, axis: Axis) -> None:
        self.first_axes.setdefault(axis.size, axis)
        if isinstance(axis.was, int) and axis.was > 2:
            self.distinctive.add(axis.was)

    def _finds_positions(self, node: Node) -> bool:
        if node.op in ("ArgMax", "ArgMin", "TopK"):
            return bool(self.roots(node.inputs[0].fact.dims[node.attribute("axis")]))
        return node.op in ("NonMaxSuppression", "NonZero")

    def _roots_of(self, value: Value) -> frozenset[Dim]:
        return self.roots(*_sizes_in(value)) | self._computed.get(value, frozenset())


def _sizes_in(value: Value) -> Shape:
    """List what is known of a value's shape and of its elements."""
    return (*(value.fact.shape or ()), *(value.fact.known_elements or ()))


def set_size(value: Value, axis: int, size: Dim) -> None:
    dims = value.fact.dims
    value.fact = value.fact.with_shape((*dims[:axis], size, *dims[axis + 1 :]))


def rewrite_entries(gate: Gate, node: Node, position: int, entries: Mapping[int, Product]) -> None:
    """Have a node read its vector of sizes with these entries computed at run time."""
    b, old = patch_for(gate, node), node.inputs[position]
    (length,) = integers(old.fact.dims)
    parts = [
        _multiplied(b, *entries[index]) if index in entries else b.Gather(old, [index])
        for index in range(length)
    ]
    with b.without_folding():
        b.rewire(node, old, b.vector(parts))
    commit(gate, FOLLOW_LENGTH, b)


def patch_for(gate: Gate, node: Node) -> Patch:
    if node.graph is not gate.model.graph:
        raise BlockedError(node, "has the old size baked in, inside a subgraph")
    return gate.patch(node)


def _multiplied(b: Patch, number: int, axes: Sequence[Axis]) -> Value:
    with b.without_folding():  # the sizes are about to change
        sizes = [b.size_of(each.value, each.axis) for each in axes]
        return b.product_of(sizes if number == 1 else [*sizes, b.ints([number])])
