"""Changing or freeing a batch size that the exporter baked in."""

from ...._base.options import Options
from ...._graph import Graph, Model, Value
from ...._rewrite.journal import Journal
from ...._rewrite.rules import RuleSet
from ...passes import FOLLOW_BATCH
from ...rounds import Rewriter
from ...simplify import casts, control_flow, sequences
from ...simplify.grids import scatter_into_concat
from ..changes import BlockedError, Change
from .proof import Proof
from .rewriting import rewrite


def follow_batch(
    model: Model, batch: Change, options: Options, journal: Journal
) -> list[int | None]:
    """Give the model the new batch, and return its axis in each output. Raises BlockedError."""
    graph = model.graph
    axes = dict(batch.axes_in(model))
    reached = _reached(graph, set(axes))
    makers = [value.producer if value in reached else None for value in graph.outputs]
    # At the old size, shape arithmetic folds and the branches and index tables on it go.
    rewriter = Rewriter(model, options, journal, lambda _: None)
    rewriter.simplify(RuleSet.of(casts, sequences, control_flow, scatter_into_concat))
    gate = rewriter.last_gate
    proof = Proof(graph, axes, batch.was, gate.facts.context)
    found = [proof.rows[v].axis if v in proof.rows else None for v in graph.outputs]
    for maker, axis in zip(makers, found, strict=True):
        if maker and axis is None:
            raise BlockedError(maker, "makes an output from the batch's size alone")
    rewrite(gate, proof, next(iter(axes)))
    gate.change(FOLLOW_BATCH, graph.exit, lambda: batch.declare(model), required=True)
    journal.assumptions |= gate.facts.context.assumptions
    return found


def _reached(graph: Graph, values: set[Value]) -> set[Value]:
    for node in graph:
        if not values.isdisjoint(node.reads()):
            values.update(node.outputs)
    return values
