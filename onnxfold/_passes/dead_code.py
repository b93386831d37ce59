"""Removing what reaches no output."""

from .._graph import Model, Tensor, prune
from .._rewrite.journal import Journal
from .catalogue import DEAD_CODE


def remove_dead_code(model: Model, journal: Journal) -> None:
    """Rewrites tidy up after themselves, so this is for what was dead in the file."""
    for node in list(model.graph.walk()):
        dead = node.graph and not node.kept and not any(value.users for value in node.outputs)
        if dead and journal.admit(DEAD_CODE, node):
            prune([node])
    for graph in model.graph.graphs():
        graph.stored = [
            value
            for value in graph.stored
            if value.users or value in graph.inputs or isinstance(value.stored, Tensor)
        ]
