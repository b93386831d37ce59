"""Changing or freeing a batch size that the exporter baked in."""

from ...._base.errors import ShapeError
from ...._base.options import Options
from ...._graph import Graph, Model, Value, copy_graph, remove
from ...._rewrite.journal import Journal
from ...._rewrite.rules import RuleSet
from ...passes import FOLLOW_BATCH
from ...rounds import Rewriter, propagator
from ...simplify import casts, control_flow, sequences
from ...simplify.grids import scatter_into_concat
from ..interface import Batch
from .proof import Proof
from .rewriting import rewrite
from .rows import BatchError


def follow_batch(
    model: Model, batch: Batch, options: Options, journal: Journal
) -> list[int | None] | None:
    """Give the model the new batch, and return its axis in each output.

    None means that a size was only written into the inputs, as it may be no batch at all.
    """
    untouched, scratch = copy_graph(model.graph, {}), Journal(options.skip)
    try:
        axes = _follow(model, batch, options, scratch)
    except BatchError as error:
        _discard(model.graph)
        model.graph = untouched
        if not _overwrite(model, batch, options, error):
            raise ShapeError(_refusal(batch, error)) from None
        journal.warnings.append(
            f"The size {batch.size} was written into the inputs, but not followed as a batch: "
            f"{error}. Check that the outputs have the shapes that you expect."
        )
        return None
    _discard(untouched)
    journal.required += [*scratch.steps, *scratch.required]
    journal.assumptions |= scratch.assumptions
    journal.warnings += scratch.warnings
    return axes


def _follow(model: Model, batch: Batch, options: Options, journal: Journal) -> list[int | None]:
    graph = model.graph
    axes = {value: batch.axes[value.name] for value in model.inputs if value.name in batch.axes}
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
            raise BatchError(maker, "makes an output from the batch's size alone")
    rewrite(gate, proof, next(iter(axes)))
    gate.change(FOLLOW_BATCH, graph.exit, lambda: batch.declare(model), required=True)
    journal.assumptions |= gate.facts.context.assumptions
    return found


def _reached(graph: Graph, values: set[Value]) -> set[Value]:
    for node in graph:
        if not values.isdisjoint(node.reads()):
            values.update(node.outputs)
    return values


def _overwrite(model: Model, batch: Batch, options: Options, error: BatchError) -> bool:
    """Write the size into the inputs and nothing else, unless that is sure to be a mistake."""
    if batch.is_named or (batch.was == 1 and error.mixes):
        return False
    before = _output_shapes(model, options)
    batch.declare(model)
    for old, new in zip(before, _output_shapes(model, options), strict=True):
        still_one_row = old and new and (batch.was, old[0], new[0]) == (1, 1, 1)
        if still_one_row and old != new:  # the other rows went into another axis
            return False
    return True


def _output_shapes(model: Model, options: Options) -> list[tuple[int, ...] | None]:
    propagator(model, options).infer_graph(model.graph)
    return [value.fact.static_shape for value in model.graph.outputs]


def _refusal(batch: Batch, error: BatchError) -> str:
    cure = "Export the model again with that size"
    if not batch.is_named:
        cure += f", or if that axis is no batch, overwrite it with --skip {FOLLOW_BATCH}"
    return f"The batch cannot go from {batch.was} to {batch.size!r}: {error}. {cure}."


def _discard(graph: Graph) -> None:
    """So that the constants, which both graphs read, forget it."""
    for node in (*graph, graph.exit):
        remove(node)
