"""One simplification from end to end: rewrite, verify, and undo whatever verification blames."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from .._analysis.summary import summarize
from .._base.errors import PLEASE_REPORT, OnnxfoldError, VerificationError
from .._base.options import Options
from .._graph import Model, is_custom, use_custom_nodes
from .._report.results import Verification
from .._rewrite.journal import Journal, Step
from .._runtime import RunError
from .._storage import ModelLike, StoredModel
from .._transforms.fuse.attention_sizes import NamedAxis, NothingFused
from .._transforms.passes import EDITS
from . import phases
from .names import check_names
from .plan import Plan
from .users_rules import with_unrun_kernels, wrong_rule

if TYPE_CHECKING:
    from .._verify.inputs.samples import EdgeCase
    from .._verify.verifier import Verifier

_MAX_UNDONE = 6


class Simplification:
    """One run on one model. After `run`, `model` is the result and `journal` its history."""

    model: Model
    journal: Journal

    def __init__(
        self,
        given: ModelLike,
        options: Options,
        progress: phases.Progress,
        plan: Plan | None = None,
    ) -> None:
        """Read the model. A `plan` replaces the one that the options imply."""
        check_names(options)
        progress("Reading")
        self.stored, self.options, self._progress = StoredModel(given), options, progress
        self._fresh: Model | None = self.stored.read()
        self.before = summarize(self._fresh, self.stored.nbytes)
        self.verification = Verification("not verified", "Verification was turned off.")
        self.undone: list[Step] = []
        self._plan = plan
        self._left_alone: set[NamedAxis] = set()
        self._verifier: Verifier | None = None

    def run(self) -> None:
        with ExitStack() as background:
            if self.options.verify:
                with suppress(OnnxfoldError):  # it comes again, after any from simplifying
                    background.enter_context(self.verifier(self._edge_cases()).running_ahead())
            self.model, self.journal = self._attempt(())
            if self.options.verify:
                self._verify()

    def _verify(self) -> None:
        from .edited import with_old_lengths

        self._progress("Verifying")
        verifier = self.verifier(self._edge_cases())
        verifier.edge_cases -= self._edge_cases_given_up()
        self.verification = verifier.check(self.model)
        while self.verification.verdict == "differs":
            self._undo_culprit(verifier)
        if self.journal.replacements and not verifier.tolerance.is_given:
            self._check_replacements(verifier)
        if self.verification.runs:
            self.verification = with_old_lengths(
                self.verification, self.model, self.stored, self._edits, self.options
            )
        if self._edits.output_conversions or self._edits.former_floats:
            from .converted import check_outputs_fit, with_old_floats

            check_outputs_fit(verifier, self._edits)
            self.verification = with_old_floats(
                self.verification, self.model, self.stored, self._edits, self.options
            )

    def write_custom_nodes(self) -> None:
        """Put users' custom nodes in for good, once all is verified, and say which did not run."""
        from .._verify.running.copies import without_custom_nodes

        model = self.model
        if not any(map(is_custom, model.graph.walk())):
            return
        with suppress(RunError):
            model.before_custom_ops = without_custom_nodes(model)
        use_custom_nodes(model)
        if self.options.verify:
            unrun = model.custom_ops - self.verifier().kernels_run
            self.verification = with_unrun_kernels(self.verification, unrun)

    def prepared(self, journal: Journal) -> Model:
        """Return a new copy of the model, repaired and edited but not yet simplified."""
        model, self._fresh = self._fresh or self.stored.read(), None
        self._edits = phases.prepare(model, self.stored, self.options, journal)
        return model

    def simplified(
        self,
        make: Callable[[Journal], Model],
        skip: Collection[str | Step],
        limit: int | None = None,
    ) -> tuple[Model, Journal]:
        """Simplify the model that `make` gives, and a new one if sizes were ruled out in vain."""
        journal = Journal(skip, limit)
        try:
            model = phases.simplify(
                make(journal), self.options, journal, self._progress, self._left_alone, self._plan
            )
        except NothingFused as outcome:
            self._left_alone |= outcome.axes
            return self.simplified(make, skip, limit)
        return model, journal

    def verifier(self, edge_cases: Collection["EdgeCase"] = ()) -> "Verifier":
        from .._verify.verifier import Verifier
        from .edited import reference_file

        if self._verifier is None:  # so that the original runs once
            meant = self.prepared(Journal(set(self.options.skip) & EDITS.keys()))
            file, adapter = reference_file(self.stored, meant, self._edits, self.options)
            self._verifier = Verifier(meant, file, self.options, adapter, edge_cases)
        return self._verifier

    def _edge_cases(self) -> set["EdgeCase"]:
        """Choose the kinds of unusual input on which the result must agree too."""
        from .._verify.inputs.samples import EdgeCase

        options, edge_cases = self.options, set(EdgeCase)
        if options.allow_empty is False:
            edge_cases.remove(EdgeCase.EMPTY)
        # A lowering may sum by a product of matrices, which spreads a NaN along the whole axis.
        if options.has_target or options.lower:
            edge_cases.remove(EdgeCase.NAN)
        return edge_cases

    def _edge_cases_given_up(self) -> set["EdgeCase"]:
        """Name the kinds on which the result need not agree after all, given its rewrites."""
        from .._verify.inputs.samples import EdgeCase

        given_up = {EdgeCase.NAN} if self.model.opset < self.before.opset else set()
        # With allowzero, onnxruntime takes a 0 beside a -1, which ONNX forbids. Without, it cannot.
        if any(step.name == "reshape-without-allowzero" for step in self.journal.steps):
            given_up.add(EdgeCase.EMPTY)
        return given_up

    def _check_replacements(self, verifier: "Verifier") -> None:
        from .._verify.judging.reference import Reference
        from .._verify.judging.replacements import first_wrong

        if isinstance(reference := verifier.reference, Reference):
            if wrong := first_wrong(reference, self.journal.replacements):
                step, found = wrong
                raise wrong_rule(self.journal.users_steps[step][0], step, found)

    def _attempt(
        self, banned: Collection[str | Step], limit: int | None = None
    ) -> tuple[Model, Journal]:
        return self.simplified(self.prepared, [*self.options.skip, *banned], limit)

    def _undo_culprit(self, verifier: "Verifier") -> None:
        def differs_after(limit: int) -> bool:
            return verifier.check(self._attempt(self._banned(), limit)[0]).verdict == "differs"

        self._progress("The outputs differ; finding the rewrite at fault")
        steps = self.journal.steps if len(self.undone) < _MAX_UNDONE else []
        first_bad = bisect_left(range(len(steps)), True, key=differs_after)
        if first_bad and (own := self.journal.users_steps.get(steps[first_bad - 1])):
            raise wrong_rule(own[-1], steps[first_bad - 1], self.verification)
        if not first_bad:
            converts = self.options.opset not in (None, self.before.opset)
            fix = "Try without converting the opset." if converts else PLEASE_REPORT
            if self.verification.runs:
                fix += " If the difference is acceptable, loosen the tolerances."
            raise VerificationError(
                "The result differs from the original, and no rewrite could be singled out. "
                f"{self.verification.reason} Nothing was written. {fix}"
            )
        self.undone.append(steps[first_bad - 1])
        self.model, self.journal = self._attempt(self._banned())
        self.verification = verifier.check(self.model)

    def _banned(self) -> list[str | Step]:
        """List the steps that were undone, and whole rules that were undone twice."""
        undone = Counter(step.name for step in self.undone)
        return [*self.undone, *(name for name, count in undone.items() if count > 1)]
