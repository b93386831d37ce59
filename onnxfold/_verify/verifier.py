"""Choosing what to run, and on what, to hold a simplified model to its original."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._base.options import Options
from .._graph import Model, dtypes, forget_inner_shapes, is_custom, seal, use_custom_nodes
from .._report.results import Verification
from .._report.wording import some
from .._runtime import RunError, RunTimeoutError
from .._shapes import Propagator
from .head_start import HeadStart
from .inputs.samples import EdgeCase, Sample, Sampler
from .inputs.shared_names import SharedNames
from .inputs.size_plan import NoSamplesError
from .judging.forcing import check_forced
from .judging.reference import Example, NoRunError, Reference
from .judging.tolerances import Tolerance
from .judging.unknown_ops import check_around_unknown_ops, unknown_ops
from .judging.verdict import Judge, labels
from .running.copies import has_bfloat16, with_same_outputs, without_custom_nodes
from .running.coverage import Site, sites_of, unreached
from .running.heavy_models import is_heavy
from .running.runnable import Adapter, Runnable, load_error

_GIVE_INPUTS = "Give test shapes or test data that suit it."


class Verifier:
    """Runs the original once, and then judges any number of candidates."""

    def __init__(
        self,
        original: Model,
        file: Path | bytes | None,
        options: Options,
        adapter: Adapter | None = None,
        edge_cases: Collection[EdgeCase] = (),
    ) -> None:
        """`original` is repaired and pinned. `file` is what it was read from, if that is its equal.

        The file is run where it can be, since none of our code has touched it.
        """
        self.original, self._libraries = original, options.custom_ops
        self.edge_cases = set(edge_cases)  # some may still be taken out, until the first check
        self.tolerance = Tolerance(options.rtol, options.atol)
        self.kernels_run: set[str] = set()  # the ops of users' custom nodes that ran as they are
        self._as_given = Runnable(original, self._libraries, file, adapter)
        self._head_start: HeadStart | None = None
        shared_names = SharedNames(original, options.max_dim)
        facts = Propagator(original, allow_empty=False, trust_names=True, max_dim=options.max_dim)
        facts.infer_graph(original.graph)
        self._cannot_run = facts.cannot_run
        self.sampler = Sampler(original, facts.context.matches, shared_names, options)
        seal(original)

    @contextmanager
    def running_ahead(self) -> Iterator[None]:
        """Run the original in the background meanwhile, in the first way that would be tried."""
        original = next(self._ways_to_run(), None)
        if original and not original.in_evaluator:
            with suppress(NoSamplesError):
                self._head_start = HeadStart(original, self._samples(), self._sites())
        try:
            yield
        finally:
            self._stop_running_ahead()

    def _stop_running_ahead(self) -> None:
        if self._head_start:
            self._head_start.close()
        self._head_start = None

    def check(self, candidate: Model, file: Path | bytes | None = None) -> Verification:
        """Give the verdict on a sealed model, or on the file that it was read from."""
        if any(map(is_custom, candidate.graph.walk())):
            return self._with_custom_nodes(candidate)
        if isinstance(reference := self.reference, RunError):
            found, was_loaded = self._without_reference(reference, candidate), False
        else:
            original = reference.original
            other = original.with_model(candidate, None if original.is_random else file)
            found = self._compare(reference, other)
            was_loaded = bool(found.runs) and other.is_loaded_as_written
        if found.verdict == "differs" or was_loaded:
            return found
        return self.check_loading(candidate, file) or found

    def _with_custom_nodes(self, candidate: Model) -> Verification:
        """Run users' custom nodes if onnxruntime has their kernels, or else what they replaced."""
        reference, written = self.reference, with_same_outputs(candidate)
        use_custom_nodes(written)
        if isinstance(reference, Reference) and not reference.original.in_evaluator:
            error = load_error(written, self._libraries)
            # If all the ops are onnxruntime's own, it may lack only a kernel for this machine.
            if error is None or not (error.is_unsupported or unknown_ops(written)):
                self.kernels_run |= written.custom_ops
                return self.check(written)
        try:
            return self.check(without_custom_nodes(candidate))
        except RunError as cause:
            return Verification("not verified", f"The result cannot be run, since {cause}")

    def check_loading(
        self, candidate: Model, file: Path | bytes | None = None
    ) -> Verification | None:
        """Give the verdict "differs" if onnxruntime loads the original and not the candidate."""
        if self._as_given.with_model(candidate).in_evaluator:  # too new an opset was asked for
            return None
        error = load_error(file if file and not is_heavy(candidate) else candidate, self._libraries)
        if error is None or not self._original_loads:
            return None
        return Verification("differs", f"The original loads but the other does not: {error}")

    @property
    def examples(self) -> list[Example]:
        """The inputs that the original ran on, with its outputs."""
        return self.reference.examples if isinstance(self.reference, Reference) else []

    @cached_property
    def reference(self) -> Reference | RunError:
        """The original's runs or, if nothing runs, onnxruntime's error for the prepared model."""
        failure = RunError()
        for original in self._ways_to_run():
            if original.in_evaluator and not failure.is_unsupported:
                break
            try:
                return self._run_original(original)
            except NoSamplesError as error:
                original.close()
                return error
            except RunError as error:
                if isinstance(error.__cause__, RunTimeoutError):
                    return error
                if not original.in_evaluator:
                    failure = error
            self._stop_running_ahead()
        return failure

    def _ways_to_run(self) -> Iterator[Runnable]:
        """Yield the ways to run the original, the most faithful first."""
        model, is_narrow = self.original, has_bfloat16(self.original)
        plain, is_known = self._as_given.with_model(model), not unknown_ops(model)
        # numpy can neither give bfloat16 to onnxruntime nor take it back.
        interface = (*model.inputs, *model.graph.outputs)
        can_be_fed = all(value.fact.dtype != dtypes.BFLOAT16 for value in interface)
        if can_be_fed and self._as_given.runs_file:
            yield self._as_given
        if is_known:
            forget_inner_shapes(model)
        if can_be_fed:
            yield plain
        if is_narrow:
            yield replace(plain, in_float32=True)
        if is_known:
            yield replace(plain, in_float32=is_narrow, in_evaluator=True)

    def _run_original(self, original: Runnable) -> Reference:
        """The edge cases vary the first sample, or another if the original refuses that one."""
        samples = self._samples()
        known = self._head_start.outcomes(samples) if self._head_start else ()
        reference = Reference(original, samples, self.sampler.fallbacks(), known)
        base = reference.first_run
        if base and base is not samples[0] and not is_heavy(self.original):
            reference.extend(self.sampler.edge_cases(self.edge_cases, base))
        return reference

    def _samples(self) -> list[Sample]:
        planned = self.sampler.planned
        return [*planned, *self.sampler.edge_cases(self.edge_cases, planned[0])]

    def _sites(self) -> list[Site]:
        return sites_of(self.original, self._cannot_run)

    def _compare(self, reference: Reference, other: Runnable) -> Verification:
        """Compare on the samples, and then with both models forced into what those missed."""
        reference.extend(self.sampler.beyond_thresholds(other.model))
        found = self._judge.verdict_on(other)
        if found.verdict == "differs" or not found.runs:
            return found
        forced = check_forced(reference, other.model, self._unreached, self.tolerance)
        if forced.difference:
            return replace(forced.difference, sizes=found.sizes, refused=found.refused)
        agrees = all(output.agrees for output in found.outputs)
        if agrees and forced.shows_outputs and reference.proves_nothing:
            found = replace(found, verdict="verified", reason="No input gave more than constants.")
        unchecked = [str(site) for site in self._unreached if site not in forced.checked]
        unchecked += self.sampler.left_out
        remarks = [found.reason, *self._how_they_ran(reference, other)]
        if forced.checked:
            sites = some([*map(str, forced.checked)], 2)
            remarks.append(f"Reached by no input, but alike when forced: {sites}.")
        if unchecked:
            remarks.append(f"Not checked: {some(unchecked)}.")
        return replace(found, reason=" ".join(remarks), unchecked=tuple(unchecked))

    @cached_property
    def _judge(self) -> Judge:
        assert isinstance(self.reference, Reference)
        return Judge(self.reference, self.tolerance)

    @cached_property
    def _unreached(self) -> list[Site]:
        assert isinstance(self.reference, Reference)
        counted, sites = self._head_start.coverage() if self._head_start else (0, self._sites())
        return unreached(self.reference.original, self.reference.feeds[counted:], sites)

    def _how_they_ran(self, reference: Reference, other: Runnable) -> Iterator[str]:
        original = reference.original
        if self.sampler.test_data and reference.refusals:
            yield f"The original refused {len(reference.refusals)} more: {reference.refusals[0][1]}"
        if original.adapter and original.runs_file:
            yield original.adapter.sentence
        if self.original.repairs and not original.runs_file:
            yield "The original was run after its repairs."
        if original.in_float32:
            yield "Both ran in float32, with each result rounded to bfloat16."
        if original.in_evaluator:
            yield "Both ran in onnx's reference evaluator, since onnxruntime cannot run them."
        elif other.in_evaluator:
            yield f"Opset {other.model.opset} ran in onnx's reference evaluator."

    def _without_reference(self, error: RunError, candidate: Model) -> Verification:
        if isinstance(error, NoRunError):
            reason = f"The original ran on no input: {error} {_GIVE_INPUTS}"
            refused = labels(sample for sample, _ in error.refusals)
            return Verification("not verified", reason, refused=refused)
        if isinstance(error, NoSamplesError):
            return Verification("not verified", f"No input was tried, as {error}.")
        if unknown_ops(self.original):
            return check_around_unknown_ops(self._as_given, candidate, self.sampler, self.tolerance)
        return Verification("not verified", f"onnxruntime cannot load the original: {error}")

    @cached_property
    def _original_loads(self) -> bool:
        """Our reading of it is tried first, since a heavy file takes all its size to load."""
        error, file = load_error(self.original, self._libraries), self._as_given.file
        if error is None or file is None:
            return error is None
        lacks_kernels = error.is_unsupported or bool(unknown_ops(self.original))
        if lacks_kernels and is_heavy(self.original):
            return False
        return load_error(file, self._libraries) is None
