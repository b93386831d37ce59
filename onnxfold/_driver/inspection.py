"""Describing a model as it is given, beside what simplifying would leave of it."""

from contextlib import suppress
from dataclasses import replace

from .._analysis.declarations import value_names
from .._analysis.fixes import deciding_values, with_value_fixes
from .._analysis.regions import unknown_ops
from .._analysis.summary import multiply_adds, summarize
from .._analysis.tracing import Trace
from .._analysis.values import ValueListing, infer_with_hints
from .._base.errors import OptionError
from .._base.options import Options
from .._report.results import Blocker, Findings, Inspection
from .._rewrite.gate import Gate
from .._rewrite.journal import Journal
from .._storage import Layout, ModelLike
from .._transforms.repair.functions import inline_functions
from .._transforms.surgery.editor import Editor
from . import phases
from .reporting import findings_of, with_pins
from .simplification import Simplification


def inspect_model(given: ModelLike, options: Options, progress: phases.Progress) -> Inspection:
    work = Simplification(given, replace(options, verify=False), progress)
    work.run()
    progress("Looking at what is left")
    found = with_pins(findings_of(work), work, of_the_file=True)
    repaired = work.prepared(Journal())
    infer_with_hints(repaired, phases.propagator(repaired, options), work.model)
    listing = ValueListing(repaired, value_names(work.stored.proto.graph))
    found = replace(found, unknown_ops=unknown_ops(repaired), blockers=_as_given(found, work))
    return Inspection(
        given=replace(work.before, multiply_adds=multiply_adds(repaired)),
        simplified=summarize(work.model, Layout(work.model, None).nbytes, has_facts=True),
        repairs=tuple(work.model.repairs),
        warnings=tuple(work.journal.warnings),
        values=tuple(listing.values),
        sizes=listing.sizes,
        **vars(found),
    )


def _as_given(left: Findings, work: Simplification) -> tuple[Blocker, ...]:
    """Find the blockers of the file itself: pinned and cut as asked, but with no op replaced."""
    options = work.options
    if options.target is None:
        return ()
    from .._analysis.blockers import mark_fixed_by_simplifying, model_blockers, node_blockers
    from .._analysis.edit_fixes import with_edit_fixes
    from .._targets.described import target_for

    runtime, model, journal = target_for(options), work.stored.read(), Journal()
    editor = Editor(model, options, journal)
    editor.freeze_weights()
    editor.pin_inputs()
    editor.cut_outputs()
    gate = Gate(phases.propagator(model, options), journal)
    inline_functions(gate, work.stored.locate, runtime.keeps_call)
    with suppress(OptionError):  # the file may need its repairs for these
        editor.cut_inputs()
        editor.change_sizes()
    phases.propagator(model, options).infer_graph(model.graph)
    trace = Trace(model)
    blockers = [
        *model_blockers(model, runtime, work.stored.proto),
        *with_edit_fixes(node_blockers(model, trace, runtime), model, list(trace.nodes), runtime),
    ]
    return with_value_fixes(
        mark_fixed_by_simplifying(blockers, left.blockers), deciding_values(model)
    )
