"""Following changes of static sizes through a model, each as a batch or as a length."""

from collections.abc import Mapping, Sequence

from ..._base.errors import ShapeError
from ..._base.options import Options
from ..._graph import Array, Graph, Model, copy_graph, remove
from ..._report.wording import some
from ..._rewrite.journal import Journal
from ..._shapes import equate
from ..passes import FOLLOW_BATCH
from .batch import follow_batch
from .changes import BlockedError, Change, Followed, SizePlan
from .lengths import follow_lengths
from .values import fix_inputs


def follow(
    model: Model,
    plans: Sequence[SizePlan],
    values: Mapping[str, Array],
    options: Options,
    journal: Journal,
) -> Followed:
    """Make the changes by the first plan that can be proved, or else raise ShapeError.

    The `values` of inputs are fixed on the way, as they have the new lengths but the old batch.
    """
    errors = []
    for plan in plans:
        untouched, scratch = copy_graph(model.graph, {}), Journal(options.skip)
        try:
            followed = _follow(model, plan, values, options, scratch)
        except BlockedError as error:
            errors.append(error)
            _discard(model.graph)
            model.graph = untouched
            continue
        _discard(untouched)
        for change in plan.changes:
            equate(model, list(change.axes_in(model)))
        journal.required += [*scratch.steps, *scratch.required]
        journal.assumptions |= scratch.assumptions
        journal.warnings += scratch.warnings
        return followed
    raise ShapeError(_refusal(plans[0].changes, errors[0]))


def _follow(
    model: Model, plan: SizePlan, values: Mapping[str, Array], options: Options, journal: Journal
) -> Followed:
    batch, lengths = plan
    # untestable: only a shortcut
    rewrote = follow_lengths(model, lengths, journal) if lengths else False
    fix_inputs(model, values, journal)
    if batch is None or not any(batch.axes_in(model)):
        return Followed(None, lengths, rewrote_lengths=rewrote)
    return Followed(batch, lengths, follow_batch(model, batch, options, journal), rewrote)


def _refusal(changes: Sequence[Change], error: BlockedError) -> str:
    fix = "Export the model again with that size"
    if not any(change.is_named for change in changes):
        fix += f", or have it written into the inputs with no proof by --skip {FOLLOW_BATCH}"
    return f"Cannot change {some(list(map(str, changes)))}: {error}. {fix}."


def _discard(graph: Graph) -> None:
    """Remove a graph's nodes, so that the constants, which both graphs read, forget it."""
    for node in (*graph, graph.exit):
        remove(node)
