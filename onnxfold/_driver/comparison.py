"""Comparing any two models."""

from dataclasses import replace

from .._analysis.difference import first_difference, interface_differences, op_differences
from .._base.options import Options, Shapes
from .._graph import forget_inner_shapes, seal
from .._report.results import Comparison, Summary, Verification
from .._rewrite.journal import Journal
from .._storage import ModelLike
from .._verify.judging.reference import Reference
from .phases import propagator
from .simplification import Simplification


def compare_models(first: ModelLike, second: ModelLike, options: Options) -> Comparison:
    ours, theirs = (Simplification(model, options, lambda _: None) for model in (first, second))
    differences = dict(interface_differences(ours.before, theirs.before))
    verification, parting = Verification("differs", "Their inputs or outputs differ."), None
    if not any(differences.values()):
        # Where one is pinned and the other is not, both run at the pinned sizes.
        ours.options = replace(ours.options, input_shapes=_static_sizes(theirs.before))
        verifier, other = ours.verifier(), theirs.prepared(Journal())
        propagator(other, theirs.options).infer_graph(other.graph)
        seal(other)
        verification = verifier.check(other, theirs.stored.as_given())
        if verification.verdict == "differs" and not verification.runs:  # it may need its repairs
            forget_inner_shapes(other)
            verification = verifier.check(other)
        if verification.verdict == "differs" and isinstance(verifier.reference, Reference):
            parting = first_difference(verifier.reference, other, verifier.tolerance)
    ops = op_differences(ours.before, theirs.before)
    return Comparison(ours.before, theirs.before, (*differences,), ops, verification, parting)


def _static_sizes(model: Summary) -> Shapes:
    return {
        port.name: [size if isinstance(size, int) else None for size in port.shape]
        for port in model.inputs
        if port.shape
    }
