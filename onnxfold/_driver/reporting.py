"""The report of a finished run: what was done, what stays dynamic, and the target's blockers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .. import __version__
from .._analysis.declarations import cuttable_names, zeroed_inputs
from .._analysis.fixes import deciding_values, value_flags, with_value_fixes
from .._analysis.regions import find_regions, unknown_ops
from .._analysis.summary import summarize
from .._analysis.tracing import Trace
from .._base.errors import PLEASE_REPORT, ShapeError
from .._base.options import Feed
from .._graph import Model, Node, use_custom_nodes
from .._report.options import options_in_words
from .._report.results import Blocker, Findings, Port, Report
from .._rewrite.journal import Journal, Step
from .._shapes import Assumption
from . import phases
from .explanations import explanations_of
from .lowered import costly_lowerings, lowerings_in, not_lowered
from .simplification import Simplification
from .users_rules import never_applied

if TYPE_CHECKING:
    from .._analysis.pins import Pins
    from .._targets.target import Flags

Revise: TypeAlias = Callable[[Sequence[Blocker], Sequence[Node]], list[Blocker]]
"""Corrects the blockers that a table forecasts. Their positions count the given nodes."""

_MAX_TRIALS = 8


def report_of(work: Simplification, file_bytes: int, revise: Revise | None = None) -> Report:
    """Make the report. With a target and dynamic inputs, this simplifies again to find pins."""
    journal = work.journal
    used = (each for each in Assumption if each in journal.assumptions)
    found = findings_of(work, revise)
    if _pins_matter(work):
        found = with_pins(found, work, of_the_file=False)
    return Report(
        before=work.before,
        after=summarize(work.model, file_bytes, has_facts=True),
        rewrites=journal.counts(),
        repairs=tuple(work.model.repairs),
        assumptions={each.name.lower().replace("_", "-"): each.value for each in used},
        warnings=(
            *dict.fromkeys(journal.warnings),
            *costly_lowerings(journal, work.model),
            *not_lowered(work.options.lower, work.model),
            *never_applied(work.options, journal),
            *(_bug_report(step, work) for step in work.undone),
        ),
        undone=tuple(map(str, work.undone)),
        verification=work.verification,
        model=work.stored.path.name if work.stored.path else None,
        options=options_in_words(work.options),
        cures=lowerings_in(journal),
        explanations=explanations_of(work),
        **vars(found),
    )


def _bug_report(step: Step, work: Simplification) -> str:
    return (
        f"The rewrite {step} changed the outputs, so it was left out by onnxfold "
        f"{__version__}, at opset {work.before.opset}. {PLEASE_REPORT}"
    )


def findings_of(work: Simplification, revise: Revise | None = None) -> Findings:
    model = work.model
    trace, deciding = Trace(model), deciding_values(model)
    custom = {op.removeprefix("::") for op in model.custom_ops}
    found = Findings(
        regions=find_regions(model, trace),
        unknown_ops=tuple(op for op in unknown_ops(model) if op not in custom),
        value_flags=value_flags(deciding),
    )
    if not work.options.has_target:
        return found
    from .._analysis.blockers import model_blockers, node_blockers
    from .._analysis.edit_fixes import with_edit_fixes
    from .._analysis.fixes import cut_before
    from .._targets.described import target_for

    target, nodes = target_for(work.options), list(trace.nodes)
    of_nodes = with_value_fixes(tuple(node_blockers(model, trace, target)), deciding)
    blockers = [*model_blockers(model, target), *with_edit_fixes(of_nodes, model, nodes, target)]
    if revise:
        blockers = revise(blockers, nodes)
    failing = (b.position for b in blockers if b.sure or b.reproducer)
    ends = {nodes[position] for position in failing if position is not None}
    return replace(
        found,
        target=target.file.name,
        target_version=target.table.version or None,
        target_basis=target.table.basis.format(version=target.table.version),
        blockers=tuple(blockers),
        cut=cut_before(ends, model, trace, cuttable_names(work.stored.proto.graph)),
    )


def with_pins(found: Findings, work: Simplification, of_the_file: bool) -> Findings:
    """Add the flags that need example sizes. trtexec's are for the file, or else for the result."""
    from .._analysis.pins import pin_flags

    pins, dynamic = fitting_pins(work), _dynamic_inputs(work.model)
    found = replace(found, pin_flags=pin_flags(pins) if dynamic.intersection(pins) else ())
    if build_flags := _build_flags(work):
        shapes = {name: shape for name, shape in pins.items() if of_the_file or name in dynamic}
        given = _shapes_given(work) or [{}]
        profiles = [{name: each.get(name, shapes[name]) for name in shapes} for each in given]
        flags = build_flags(work.model, profiles, lambda: _example_feed(work))
        found = replace(found, trtexec_flags=tuple(flags))
    return found


def _build_flags(work: Simplification) -> "Flags | None":
    if work.options.target is None:
        return None
    from .._targets.described import target_for

    return target_for(work.options).build_flags


def _shapes_given(work: Simplification) -> list["Pins"]:
    """List the input shapes of each set of test data."""
    from .._verify.inputs.user_data import checked_feed

    feeds = (checked_feed(work.model, each) for each in work.options.test_data)
    return [{name: np.shape(feed[name]) for name in feed} for feed in feeds]


def _example_feed(work: Simplification) -> Feed:
    """Give inputs that the model is known to take, without running it for this."""
    from .._verify.inputs.user_data import checked_feed

    if work.options.verify and (examples := work.verifier().examples):
        return examples[0].feed
    data = work.options.test_data
    return checked_feed(work.model, data[0]) if data else {}


def _pins_matter(work: Simplification) -> bool:
    """Tell whether to look for example sizes, which takes another simplification."""
    dynamic, target = _dynamic_inputs(work.model), work.options.has_target
    zeroed = dynamic.intersection(zeroed_inputs(work.stored.proto.graph))
    return bool(zeroed or (dynamic and target) or _build_flags(work))


def _dynamic_inputs(model: Model) -> set[str]:
    return {value.name for value in model.inputs if value.fact.static_shape is None}


def fitting_pins(work: Simplification) -> "Pins":
    """Find a shape for each dynamic input of the file: the user's pins, and example sizes.

    The examples are the first with which the model simplifies. If none does, they are left out.
    """
    from .._analysis.pins import example_pins

    dynamic = {port.name for port in work.before.inputs if not _is_static(port)}
    shapes = ((value.name, value.fact.static_shape) for value in work.model.inputs)
    pinned = {name: shape for name, shape in shapes if name in dynamic and shape is not None}
    facts = phases.propagator(work.model, work.options, trust_names=True)
    facts.infer_graph(work.model.graph)
    unproven, fallback = _unproven(work.model), None
    for pins in islice(example_pins(work.model, facts), _MAX_TRIALS):
        renames = {old: new for old, new in work.options.rename.items() if new in pins}
        tried = {**work.options.input_shapes, **pins}
        options = replace(work.options, input_shapes=tried, rename=renames, explain=())
        model, journal = work.stored.read(), Journal(options.skip)
        with suppress(ShapeError):
            phases.prepare(model, work.stored, options, journal)
            use_custom_nodes(phases.simplify(model, options, journal, lambda _: None))
            if _unproven(model) <= unproven:
                return {**pinned, **pins}
            fallback = fallback or pins
    return {**pinned, **(fallback or {})}


def _unproven(model: Model) -> int:
    """Count the unknown shapes, which is all that sizes that do not fit cause inside a branch."""
    return sum(cause.kind == "unproven" for cause in Trace(model).causes.values())


def _is_static(port: Port) -> bool:
    return port.shape is not None and all(isinstance(size, int) for size in port.shape)
