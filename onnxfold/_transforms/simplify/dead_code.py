"""Removing what reaches no output."""

from functools import partial

from ..._graph import Tensor, prune
from ..._rewrite.gate import Gate
from ..passes import DEAD_CODE


def remove_dead_code(gate: Gate) -> None:
    """Rewrites tidy up after themselves, so this is for what was dead in the file."""
    for node in list(gate.model.graph.walk()):
        if node.graph and not node.kept and not any(value.users for value in node.outputs):
            gate.change(DEAD_CODE, node, partial(prune, [node]))
    for graph in gate.model.graph.graphs():
        graph.stored = [
            value
            for value in graph.stored
            if value.users or value in graph.inputs or isinstance(value.stored, Tensor)
        ]
