"""Choosing what to run, and on what, to hold a simplified model to its original."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._base.options import Checks
from .._graph import Model, dtypes, forget_inner_shapes, seal
from .._report.results import Verification
from .._report.wording import some
from .._runtime import RunError, RunTimeoutError
from .._shapes import Propagator
from .inputs.samples import Extra, Sampler
from .inputs.shared_names import Namesakes
from .inputs.size_plan import NoSamplesError
from .judging.forcing import check_forced
from .judging.reference import NoRunError, Reference, Trial
from .judging.unknown_ops import unknown_ops
from .judging.verdict import Judge, labels
from .running.coverage import Site, unreached
from .running.heavy_models import is_heavy
from .running.loading import load_error
from .running.runnable import Adapter, Subject
from .running.widening import has_bfloat16

_GIVE_INPUTS = "Give test shapes or test data that suit it."


class Verifier:
    """Runs the original once, and then judges any number of candidates."""

    def __init__(
        self,
        original: Model,
        file: Path | bytes | None,
        checks: Checks,
        adapt: Adapter | None = None,
        max_dim: int | None = None,
        extras: Collection[Extra] = (),
    ) -> None:
        """`original` is repaired and pinned. `file` is what it was read from, if that is its equal.

        The file is the better witness, since none of our code has touched it.
        """
        self._original, self._checks, self._libraries = original, checks, checks.custom_ops
        self._as_given = Subject(original, checks.custom_ops, file, adapt)
        if self._as_given.runs_file:
            self._as_given.preload()
        self._extras, namesakes = extras, Namesakes(original, max_dim)
        facts = Propagator(original, allow_empty=False, trust_names=True, max_dim=max_dim)
        facts.infer_graph(original.graph)
        self._cannot_run = facts.cannot_run
        self._sampler = Sampler(original, facts.context.matches, namesakes, checks)
        seal(original)

    def check(
        self, candidate: Model, file: Path | bytes | None = None, *, precision: int = dtypes.DOUBLE
    ) -> Verification:
        """`precision` is the float type to take tolerances from, if coarser than an output's."""
        found = self._run_both(candidate, file, precision)
        if found.verdict == "differs":
            return found
        ran = self.reference.subject if isinstance(self.reference, Reference) else None
        if ran and found.runs and ran.like(candidate, file).is_loaded_as_written:
            return found
        return self.check_loading(candidate, file) or found

    def check_loading(
        self, candidate: Model, file: Path | bytes | None = None
    ) -> Verification | None:
        """Give the verdict "differs" if onnxruntime loads the original and not the candidate."""
        if self._as_given.like(candidate).in_evaluator:  # its opset is too new, as was asked for
            return None
        error = load_error(file if file and not is_heavy(candidate) else candidate, self._libraries)
        if error is None or not self._original_loads:
            return None
        return Verification("differs", f"The original loads but the other does not: {error}")

    @cached_property
    def _original_loads(self) -> bool:
        """Our reading of it is asked first, since a heavy file takes all its size to load."""
        error, file = load_error(self._original, self._libraries), self._as_given.file
        if error is None or file is None:
            return error is None
        lacks_kernels = error.is_unsupported or bool(unknown_ops(self._original))
        is_not_worth_it = lacks_kernels and is_heavy(self._original)
        return not is_not_worth_it and load_error(file, self._libraries) is None

    def _run_both(
        self, candidate: Model, file: Path | bytes | None, precision: int
    ) -> Verification:
        reference = self.reference
        if isinstance(reference, RunError):
            return self._without_reference(reference, candidate)
        reference.extend(self._sampler.beyond_thresholds(candidate))
        other = reference.subject.like(candidate, None if reference.subject.is_random else file)
        found = Judge(reference, self._checks, precision).verdict_on(other)
        if found.verdict == "differs" or not found.runs:
            return found
        forced = check_forced(reference, candidate, self._unreached, self._checks, precision)
        if forced.difference:
            return replace(forced.difference, sizes=found.sizes, refused=found.refused)
        if forced.shows_outputs and reference.silent_outputs() == reference.names:
            found = replace(found, verdict="verified", reason="No input gave more than constants.")
        unchecked = (*map(str, forced.unchecked), *self._sampler.left_out)
        reason = " ".join(
            [found.reason, *self._remarks(reference, other, forced.checked, unchecked)]
        )
        return replace(found, reason=reason, unchecked=unchecked)

    @property
    def trials(self) -> list[Trial]:
        """The sample inputs with the original's outputs; none if it does not run."""
        return self.reference.trials if isinstance(self.reference, Reference) else []

    @cached_property
    def reference(self) -> Reference | RunError:
        """If nothing runs, the error is onnxruntime's own for the prepared model."""
        failure = RunError()
        for subject in self._witnesses():
            if subject.in_evaluator and not failure.is_unsupported:
                break
            try:
                return self._run_original(subject)
            except NoSamplesError as error:
                subject.close()
                return error
            except RunError as error:
                if isinstance(error.__cause__, RunTimeoutError):
                    return error
                failure = failure if subject.in_evaluator else error
        return failure

    def _run_original(self, subject: Subject) -> Reference:
        """The extra samples vary the first one, or another if the original refuses that."""
        sampler, first = self._sampler, self._sampler.planned[0]
        samples = [*sampler.planned, *sampler.extras(self._extras, first)]
        reference = Reference(subject, samples, sampler.spares())
        if (base := reference.first_run) and base is not first and not is_heavy(self._original):
            reference.extend(sampler.extras(self._extras, base))
        return reference

    def _witnesses(self) -> Iterator[Subject]:
        """The ways to run the original, the most faithful first."""
        model, is_narrow = self._original, has_bfloat16(self._original)
        edges = (*model.inputs, *model.graph.outputs)
        plain = self._as_given.like(model)
        # numpy can neither give bfloat16 to onnxruntime nor take it back.
        is_passable = all(value.fact.dtype != dtypes.BFLOAT16 for value in edges)
        if is_passable and self._as_given.runs_file:
            yield self._as_given
        self._as_given.close()
        if not unknown_ops(model):
            forget_inner_shapes(model)
        if is_passable:
            yield plain
        if is_narrow:
            yield replace(plain, in_float32=True)
        if not unknown_ops(model):
            yield replace(plain, in_float32=is_narrow, in_evaluator=True)

    @cached_property
    def _unreached(self) -> list[Site]:
        assert isinstance(self.reference, Reference)
        feeds = [trial.feed for trial in self.trials]
        return unreached(self.reference.subject, feeds, self._cannot_run)

    def _without_reference(self, error: RunError, candidate: Model) -> Verification:
        if isinstance(error, NoRunError):
            reason = f"The original ran on no input: {error} {_GIVE_INPUTS}"
            refused = labels(sample.label for sample, _ in error.refusals)
            return Verification("not verified", reason, refused=refused)
        if isinstance(error, NoSamplesError):
            return Verification("not verified", f"No input was tried, as {error}.")
        if unknown_ops(self._original):
            from .judging.around import check_around

            return check_around(self._original, candidate, self._sampler, self._checks)
        return Verification("not verified", f"onnxruntime cannot load the original: {error}")

    def _remarks(
        self, reference: Reference, other: Subject, checked: list[Site], unchecked: tuple[str, ...]
    ) -> Iterator[str]:
        subject = reference.subject
        if self._checks.test_data and reference.refusals:
            yield f"The original refused {len(reference.refusals)} more: {reference.refusals[0][1]}"
        if subject.adapt and subject.runs_file:
            yield subject.adapt.sentence
        if self._original.repairs and not subject.runs_file:
            yield "The original was run after its repairs."
        if subject.in_float32:
            yield "Both ran in float32, with each result rounded to bfloat16."
        if subject.in_evaluator:
            yield "Both ran in onnx's reference evaluator, since onnxruntime cannot run them."
        elif other.in_evaluator:
            yield f"Opset {other.model.opset} ran in onnx's reference evaluator."
        if checked:
            yield f"Reached by no input, but alike when forced: {some([*map(str, checked)], 2)}."
        if unchecked:
            yield f"Not checked: {some(unchecked)}."
