"""Changing or freeing static sizes that are no batch: heights, widths and other lengths.

The result is the same layers at the new size. The sizes are followed as symbols, beside what they
were, and each constant that they meet must have one reading under which the model takes any size.
"""

from collections.abc import Sequence
from functools import partial

from ...._dims import Symbol
from ...._graph import Graph, Model, Node, Unknown
from ...._rewrite.gate import Gate
from ...._rewrite.journal import Journal
from ...._shapes import Propagator
from ..changes import BlockedError, Change
from .checks import check, check_constants
from .reshapes import Reshapes
from .sizes import FOLLOW_LENGTH, Sizes
from .undecided import Undecided, follow_expand


def follow_lengths(model: Model, changes: Sequence[Change], journal: Journal) -> bool:
    """Give the model the new lengths, and say whether a node had to change. Raises BlockedError."""
    done = len(journal)
    _propagator(model).infer_graph(model.graph)
    sizes = Sizes(model)
    gate = Gate(_propagator(model), journal)
    for change in changes:
        sizes.free(change, Symbol(str(change.size), low=1).as_dim())
    sweep = _Sweep(gate, sizes)
    sweep.run(model.graph)
    sweep.undecided.decide()
    rewrote = len(journal) > done
    for change in changes:
        gate.change(FOLLOW_LENGTH, model.graph.exit, partial(change.declare, model), required=True)
    return rewrote


def _propagator(model: Model) -> Propagator:
    """These facts only tell what a constant means, so they may be of an ordinary input."""
    return Propagator(model, allow_empty=False)


class _Sweep:
    def __init__(self, gate: Gate, sizes: Sizes) -> None:
        self._gate, self._sizes = gate, sizes
        self._reshapes, self.undecided = Reshapes(gate, sizes), Undecided(gate, sizes)

    def run(self, graph: Graph) -> None:
        for node in graph:
            try:
                self._visit(node)
            except Unknown:
                raise BlockedError(node, "is not known to take another size") from None

    def _visit(self, node: Node) -> None:
        sizes, facts = self._sizes, self._gate.facts
        facts.context.node, facts.context.matches = node, {}
        if node.op in ("Reshape", "Squeeze") and sizes.has_varying_shape(node.inputs[0]):
            self.undecided.needs_one(node)
        if any(map(sizes.has_varying_shape, node.reads())):
            check(node, sizes, facts.context)
            if node.op == "Reshape":
                self._reshapes.follow(node)
            elif node.op == "Expand":
                follow_expand(node, sizes, self._gate)
        newest = Symbol("").serial
        facts.infer(node, self.run)
        for left, right in () if node.subgraphs else facts.context.matches:
            self.undecided.match(node, left, right)
        check_constants(node, sizes)
        sizes.derive(node, newest)
        self.undecided.open(node)
        self._reshapes.note(node)
        sizes.note_axes(node.outputs)
