"""The order of the passes."""

from collections.abc import Callable, Iterator

from .. import _passes as passes
from .._base.errors import ShapeError
from .._base.limits import MAX_ROUNDS
from .._base.options import Options
from .._graph import Model, is_random, seal
from .._rewrite.journal import Journal
from .._rules import Edit
from .._shapes import Propagator, declare_facts
from .._storage import Spill, StoredModel

Progress = Callable[[str], None]


def prepare(model: Model, stored: StoredModel, options: Options, journal: Journal) -> None:
    """Make it the model that the user means: repaired, pinned and cut, but not yet simplified."""
    if not options.keep_initializer_inputs:
        passes.freeze_initializers(model, journal)
    passes.note_malformed_types(model)
    passes.pin_inputs(model, options.input_shapes, options.dims)
    matched = passes.mark_kept(model, options.keep)
    if options.outputs:
        passes.cut_outputs(model, options.outputs)
    passes.inline_functions(model, stored.locate, journal)
    matched |= passes.mark_kept(model, options.keep)  # again, for the functions' bodies
    journal.warnings += [
        f"Nothing matches the keep pattern '{p}'." for p in options.keep if p not in matched
    ]
    passes.replace_outdated_ops(model)
    unpredictable = (node for node in model.graph.walk() if is_random(node) or not node.is_standard)
    for serial, node in enumerate(unpredictable, 1):  # so that verification finds them again
        node.serial = serial


def simplify(model: Model, options: Options, journal: Journal, progress: Progress) -> Model:
    """Simplify a prepared model. The result is sealed, and each of its values has its fact."""
    _rewrite_until_settled(model, options, journal, progress)
    if options.opset not in (None, model.opset):
        from .._passes.conversion import convert_opset

        model = convert_opset(model, options.opset, propagator(model, options))
        passes.mark_kept(model, options.keep)
        _rewrite_until_settled(model, options, journal, progress)
    passes.make_portable(model, options.target, journal)
    seal(model)
    declare_facts(model, name_sizes=options.target != "tract")
    journal.warnings += _surprises(model, journal)
    return model


def _rewrite_until_settled(
    model: Model, options: Options, journal: Journal, progress: Progress
) -> None:
    """One round does nearly all. Later ones find what its folded weights and lost users allow."""
    spill = Spill()
    folder = passes.Folder(model.opset, journal, spill, options.fold_limit)
    passes.remove_dead_code(model, journal)
    for number in range(1, MAX_ROUNDS + 1):
        progress(f"Simplifying, round {number}")
        done = len(journal.steps)
        facts = propagator(model, options)
        edit = Edit(facts, spill, options.fold_limit)
        passes.Sweep(facts, folder, edit, journal).run(model.graph)
        if number == 1:
            _report_contradiction(facts, options, journal)
        folder.finish()
        passes.split_siblings(model.graph, edit, journal)
        passes.rebuild_shape_chains(model, facts.context, journal)
        if len(journal.steps) == done:  # it counts nodes, so it waits until the rest is settled
            passes.relayout_regions(model.graph, edit, journal)
        journal.assumptions |= facts.context.assumptions
        if len(journal.steps) == done:
            return
    propagator(model, options).infer_graph(model.graph)


def propagator(model: Model, options: Options) -> Propagator:
    return Propagator(
        model,
        allow_empty=options.allow_empty,
        trust_shapes=options.trust_shapes,
        max_dim=options.max_dim,
    )


def _report_contradiction(facts: Propagator, options: Options, journal: Journal) -> None:
    if (found := facts.contradiction) is None:
        return
    if options.input_shapes or options.dims:
        raise ShapeError(
            f"The pinned shapes do not fit the model. At {found.node}, {found}. "
            "Pin sizes that the model was exported for, or leave that dimension as ?."
        )
    journal.warnings.append(f"The model cannot run as it is declared. At {found.node}, {found}.")


def _surprises(model: Model, journal: Journal) -> Iterator[str]:
    for step in journal.steps:
        if step.name == "drop-impossible-branch":
            yield f"One branch of If '{step.node}' cannot run at these shapes, so it was dropped."
    for port, value in zip(model.graph.ports, model.graph.outputs, strict=True):
        if value.fact.container is None and not port.type.tensor_type.HasField("shape"):
            yield f"The rank of the output '{port.name}' is unknown, which onnx's checker refuses."
