"""Choosing what to run, and on what, to hold a simplified model to its original."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._graph import Model, forget_inner_shapes, seal
from .._options import Checks
from .._results import Verification
from .._runtime import RunError, RunTimeoutError
from .._shapes import Propagator
from .parts import Parts, unknown_nodes
from .reference import NoRunError, Reference
from .samples import NoSamplesError, Sampler
from .subjects import Subject

_GIVE_INPUTS = "Give test shapes or test data that suit it."


class Verifier:
    """Runs the original once, and then judges any number of candidates."""

    def __init__(self, original: Model, file: Path | bytes | None, checks: Checks) -> None:
        """`original` is repaired and pinned. `file` is what it was read from, if that is its equal.

        The file is the better witness, since none of our code has touched it.
        """
        self._original, self._file, self._checks = original, file, checks
        facts = Propagator(original)
        facts.infer_graph(original.graph)
        self._sampler = Sampler(original, facts.context.matches, checks)
        seal(original)

    def check(self, candidate: Model, file: Path | bytes | None = None) -> Verification:
        try:
            reference = self.reference
            if isinstance(reference, NoRunError):
                reason = f"The original ran on no input: {reference} {_GIVE_INPUTS}"
                return Verification("not verified", reason)
            if isinstance(reference, RunError):
                return self._check_parts(candidate, reference)
        except NoSamplesError as error:
            return Verification("not verified", f"No input was tried, as {error}.")
        names = [port.name for port in candidate.graph.ports]
        subject = self._subject(candidate, None if reference.subject.is_random else file)
        found = reference.judge(subject, [names.index(name) for name in reference.names])
        if (
            self._original.repairs
            and reference.subject.file is None
            and found.verdict == "verified"
        ):
            return replace(found, reason=f"{found.reason} The original was run after its repairs.")
        return found

    @cached_property
    def reference(self) -> Reference | RunError:
        subject = self._subject(self._original, self._file)
        if self._file and not subject.is_random:
            try:
                return self._run(subject)
            except RunError as error:  # the repairs or the pins may be what it needs
                if isinstance(error.__cause__, RunTimeoutError):
                    return error
        if not unknown_nodes(self._original):
            forget_inner_shapes(self._original)
        try:
            return self._run(self._subject(self._original))
        except RunError as error:
            return error

    def _subject(self, model: Model, file: Path | bytes | None = None) -> Subject:
        return Subject(model, self._checks.custom_ops, file)

    def _run(self, subject: Subject) -> Reference:
        return Reference(subject, self._sampler.feeds(), self._sampler.wanted, self._checks)

    def _check_parts(self, candidate: Model, refusal: RunError) -> Verification:
        nodes = (inner for node in unknown_nodes(self._original) for inner in node.walk())
        ops = ", ".join(dict.fromkeys(node.op_type for node in nodes if not node.is_standard))
        cannot = Verification("not verified", f"onnxruntime cannot load the original: {refusal}")
        if not ops:
            return cannot
        cure = "Load their kernels as custom ops to verify the whole."
        before, seen = self._check_before(candidate)
        if before and before.verdict == "differs":
            return before
        around = self._check_around(candidate, seen) or (
            before if Parts(self._original, with_after=False).covers_all else None
        )
        if around and around.verdict == "verified":
            return replace(around, reason=f"The parts around the unknown ops ({ops}) agree. {cure}")
        if around and around.verdict == "differs":
            return around
        if before and before.verdict == "verified":
            reason = (
                f"The part before the unknown ops ({ops}) agrees; the rest could not run. {cure}"
            )
            return replace(before, verdict="not verified", reason=reason)
        return replace(cannot, reason=f"No part runs without the unknown ops ({ops}). {cure}")

    def _check_before(self, candidate: Model) -> tuple[Verification | None, Reference | None]:
        old, new = (Parts(model, with_after=False) for model in (self._original, candidate))
        if not (names := [name for name in old.ends if name in new.ends]):
            return None, None
        try:
            reference = self._run(self._subject(old.carve(names, {})))
        except RunError:
            return None, None
        return reference.judge(self._subject(new.carve(names, {}))), reference

    def _check_around(self, candidate: Model, before: Reference | None) -> Verification | None:
        old, new = (Parts(model, with_after=True) for model in (self._original, candidate))
        types, names = old.guessed_types(), [name for name in old.ends if name in new.ends]
        if not types or not names or not new.guessed_types().keys() <= types.keys():
            return None
        feed = before.trials[0].feed if before else next(self._sampler.feeds())
        seen = dict(zip(before.names, before.trials[0].outputs, strict=True)) if before else {}
        feeds = old.guessed_feeds(feed, seen, types)
        try:
            reference = Reference(self._subject(old.carve(names, types)), feeds, 2, self._checks)
        except RunError:
            return None
        return reference.judge(self._subject(new.carve(names, types)))
