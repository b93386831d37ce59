"""Changing a static height, width or sequence length, or making it dynamic.

The result is the same layers at the new size. Each size is followed as a symbol, next to its old
number. A constant that it meets must have just one meaning under which the model takes any size.
"""

from collections.abc import Sequence

from ...._dims import Symbol
from ...._graph import Graph, Model, Node, Unknown
from ...._rewrite.gate import Gate
from ...._rewrite.journal import Journal
from ...._shapes import Propagator
from .. import edit
from ..changes import BlockedError, Change
from .checks import CHECKS
from .constants import check_constants, check_outputs
from .reshapes import Reshapes
from .sizes import FOLLOW_LENGTH, Sizes
from .undecided import Undecided, follow_expand


def follow_lengths(model: Model, changes: Sequence[Change], journal: Journal) -> bool:
    """Give the model the new lengths, and say whether a node had to change. Raises BlockedError."""
    done = len(journal)
    # These facts only tell what a constant means, so they need not hold for empty inputs.
    Propagator(model, allow_empty=False).infer_graph(model.graph)
    sizes = Sizes(model)
    facts = Propagator(model, allow_empty=False)
    gate = Gate(facts, journal)
    reshapes, undecided = Reshapes(gate, sizes), Undecided(gate, sizes)

    def visit_graph(graph: Graph) -> None:
        for node in graph:
            try:
                visit(node)
            except Unknown:
                raise BlockedError(node, "is not known to take another size") from None

    def visit(node: Node) -> None:
        facts.context.node, facts.context.matches = node, {}
        if node.op in ("Reshape", "Squeeze") and sizes.has_varying_shape(node.inputs[0]):
            undecided.fix_dropped_ones(node)
        if any(map(sizes.has_varying_shape, node.reads())):
            if node.op not in CHECKS:
                raise Unknown
            CHECKS[node.op](node, sizes, facts.context)
            if node.op == "Reshape":
                reshapes.follow(node)
            elif node.op == "Expand":
                follow_expand(node, sizes, gate)
        newest = Symbol("").serial
        facts.infer(node, visit_graph)
        for left, right in facts.context.matches:
            undecided.match(node, left, right)
        check_constants(node, sizes)
        sizes.derive(node, newest)
        undecided.add(node)
        reshapes.remember_merges(node)
        sizes.remember_axes(node)

    for change in changes:
        sizes.make_symbolic(change)
    visit_graph(model.graph)
    check_outputs(model.graph, sizes)
    undecided.decide()
    rewrote = len(journal) > done
    for change in changes:
        with edit(FOLLOW_LENGTH, model, journal):
            change.declare(model)
    return rewrote
