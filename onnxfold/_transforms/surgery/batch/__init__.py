"""Changing a static batch size, or making it a dynamic batch."""

from ...._base.options import Options
from ...._graph import Model
from ...._rewrite.journal import Journal
from ...._rewrite.rules import RuleSet
from ...passes import FOLLOW_BATCH
from ...rounds import Rewriter
from ...simplify import casts, control_flow, sequences
from ...simplify.grids import scatter_into_concat
from .. import edit
from ..changes import BlockedError, Change
from .proof import BatchProof
from .rewriting import rewrite


def follow_batch(
    model: Model, batch: Change, options: Options, journal: Journal
) -> list[int | None]:
    """Give the model the new batch, and return its axis in each output. Raises BlockedError."""
    graph = model.graph
    axes = dict(batch.axes_in(model))
    reached = set(axes)
    for node in graph:  # `downstream` would not come out of a subgraph
        if not reached.isdisjoint(node.reads()):
            reached.update(node.outputs)
    makers = [value.producer if value in reached else None for value in graph.outputs]
    # At the old size, shape arithmetic folds and the branches and index tables on it go.
    rewriter = Rewriter(model, options, journal, lambda _: None)
    rewriter.simplify(RuleSet.of(casts, sequences, control_flow, scatter_into_concat))
    gate = rewriter.last_gate
    proof = BatchProof(graph, axes, batch.was, gate.facts.context)
    found = [proof.rows[v].axis if v in proof.rows else None for v in graph.outputs]
    for maker, axis in zip(makers, found, strict=True):
        if maker and axis is None:
            raise BlockedError(maker, "makes an output from the batch's size alone")
    rewrite(gate, proof, next(iter(axes)))
    with edit(FOLLOW_BATCH, model, journal):
        batch.declare(model)
    journal.assumptions |= gate.facts.context.assumptions
    return found
