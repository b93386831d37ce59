"""Verifying the parts of a model around ops that onnxruntime does not know."""

from collections.abc import Iterator
from dataclasses import replace

from .._base.options import Checks, Feed
from .._graph import Model
from .._report.results import Verification
from .._runtime import RunError
from .parts import Parts, unknown_ops
from .reference import Reference
from .samples import Sampler
from .subjects import Subject

_CURE = "Load their kernels as custom ops to verify the whole."


def check_around(
    original: Model, candidate: Model, sampler: Sampler, checks: Checks
) -> Verification:
    """First what comes before the unknown ops, and then all, with guesses for their results."""
    old, new = Parts(original), Parts(candidate)
    ops = f"the unknown ops ({', '.join(unknown_ops(original))})"
    if not new.calls <= old.calls:
        return Verification("not verified", f"The two models differ in {ops}. {_CURE}")
    early = sorted(set(old.early_ends()) & set(new.early_ends()))
    shared = sorted(old.ends.keys() & new.ends.keys())
    stages: list[tuple[list[str], dict[str, int]]] = [(early, {})] if early else []
    if shared != early and new.guessed_types().keys() <= old.guessed_types().keys():
        stages.append((shared, old.guessed_types()))
    reference, found, covered = None, None, list[str]()
    for names, guessed in stages:
        first, second = (
            Subject(parts.carve(names, guessed), checks.custom_ops, isolated=bool(guessed))
            for parts in (old, new)
        )
        feeds = _guesses(old, sampler, reference) if guessed else sampler.feeds()
        try:
            reference = Reference(first, feeds, sampler.wanted, checks)
        except RunError:
            continue
        judged = reference.judge(second)
        if judged.verdict == "differs":
            return judged
        if judged.verdict == "verified":
            found, covered = judged, names
    if found is None or old.is_empty:
        return Verification("not verified", f"No part could be run without {ops}. {_CURE}")
    if old.has_gaps or not new.ends.keys() <= set(covered):
        reason = f"Some parts around {ops} agree, but others could not be run. {_CURE}"
        return replace(found, verdict="not verified", reason=reason)
    return replace(found, reason=f"The parts around {ops} agree. {_CURE}")


def _guesses(parts: Parts, sampler: Sampler, before: Reference | None) -> Iterator[Feed]:
    if before is None:
        return parts.guessed_feeds(next(sampler.feeds()), {})
    trial = before.trials[0]
    return parts.guessed_feeds(trial.feed, dict(zip(before.names, trial.outputs, strict=True)))
