"""Verifying the parts of a model around ops that onnxruntime does not know."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._base.options import Checks
from ..._graph import Model
from ..._report.results import Verification
from ..._runtime import RunError
from ..inputs.samples import Sample, Sampler, Spare
from ..running.runnable import Subject
from .malformed import faults_of
from .reference import Reference
from .unknown_ops import Parts, unknown_ops
from .verdict import Judge


def check_around(
    original: Model, candidate: Model, sampler: Sampler, checks: Checks
) -> Verification:
    """First what comes before the unknown ops, and then all, with guesses for their results."""
    old, new = Parts(original), Parts(candidate)
    ops, cure = _obstacle(original)
    if not new.calls <= old.calls:
        return Verification("not verified", f"The two models differ in {ops}. {cure}")
    early = sorted(set(old.early_ends()) & set(new.early_ends()))
    shared = sorted(old.ends.keys() & new.ends.keys())
    stages: list[tuple[list[str], dict[str, int]]] = [(early, {})] if early else []
    if shared != early and new.guessed_types().keys() <= old.guessed_types().keys():
        stages.append((shared, old.guessed_types()))
    reference, found, covered = None, None, list[str]()
    for names, guessed in stages:
        first, second = (Subject(p.carve(names, guessed), checks.custom_ops) for p in (old, new))
        planned, spares = sampler.planned, sampler.spares()
        if guessed:
            planned, spares = [], _guesses(old, sampler, reference)
        try:
            reference = Reference(first, planned, spares)
        except RunError:
            continue
        judged = Judge(reference, checks).verdict_on(second)
        if judged.verdict == "differs":
            return judged
        if judged.verdict == "verified":
            found, covered = judged, names
    if found is None or old.is_empty:
        return Verification("not verified", f"No part could be run without {ops}. {cure}")
    if old.has_gaps or not new.ends.keys() <= set(covered):
        reason = f"Some parts around {ops} agree, but others could not be run. {cure}"
        return replace(found, verdict="not verified", reason=reason)
    return replace(found, reason=f"The parts around {ops} agree. {cure}")


def _obstacle(model: Model) -> tuple[str, str]:
    """What keeps the whole from running, and what to do about it."""
    if faults := faults_of(model):
        return "the malformed nodes", f"{faults[0]} Correct it, or export the model again."
    cure = "Load their kernels as custom ops to verify the whole."
    return f"the unknown ops ({', '.join(unknown_ops(model))})", cure


def _guesses(parts: Parts, sampler: Sampler, before: Reference | None) -> Iterator[Spare]:
    known = before.trials[0] if before else sampler.planned[0]
    seen = dict(zip(before.names, before.trials[0].outputs, strict=True)) if before else {}
    feeds = parts.guessed_feeds(known.feed, seen)
    return (Spare(partial(Sample, feed, known.label)) for feed in feeds)
