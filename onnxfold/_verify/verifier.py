"""Choosing what to run, and on what, to hold a simplified model to its original."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._base.options import Checks
from .._graph import Model, forget_inner_shapes, seal
from .._report.results import Verification
from .._runtime import RunError, RunTimeoutError
from .._shapes import Propagator
from .around import check_around
from .parts import unknown_ops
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
                if unknown_ops(self._original):
                    return check_around(self._original, candidate, self._sampler, self._checks)
                reason = f"onnxruntime cannot load the original: {reference}"
                return Verification("not verified", reason)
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
        if not unknown_ops(self._original):
            forget_inner_shapes(self._original)
        try:
            return self._run(self._subject(self._original))
        except RunError as error:
            return error

    def _subject(self, model: Model, file: Path | bytes | None = None) -> Subject:
        return Subject(model, self._checks.custom_ops, file)

    def _run(self, subject: Subject) -> Reference:
        return Reference(subject, self._sampler.feeds(), self._sampler.wanted, self._checks)
