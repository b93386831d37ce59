"""`--float16`: measure the simplified model, convert it, and verify the result."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from .._base.errors import OptionError, VerificationError
from .._graph import STAND_IN, Model, dtypes, seal
from .._graph.op_kinds import SHAPE_OPS
from .._report.results import Float32Nodes, OutputGap, Precision, Verification
from .._report.wording import quoted
from .._rewrite.gate import Gate
from .._rewrite.journal import Journal
from .._rewrite.patch import GROWTH_PER_NODE
from .._rewrite.profile import Profile
from .._runtime import RunError
from .._shapes import declare_facts
from .._transforms.precision.casting import TO_FLOAT16, Converter, takes_float16
from .._transforms.precision.choice import Choice, choose, weights_by_type
from .._transforms.precision.hazards import Reason
from .._transforms.precision.units import Unit
from .._verify.inputs.extremes import Extremes
from .._verify.judging.float16 import ErrorMeter, Errors, noisiest
from .._verify.running.copies import has_bfloat16
from .._verify.running.ranges import for_many_feeds, measure_ranges
from . import phases
from .plan import plan_for
from .simplification import Simplification

_DROP_IT = "or drop --float16"
_TYPE_BLIND = SHAPE_OPS | {"Cast", STAND_IN}  # nobody asks why these stayed


def convert_to_float16(work: Simplification, progress: phases.Progress) -> Precision:
    """Change the model, the journal and the verdict of a finished simplification."""
    options = work.options
    # From here on, the target's table makes no allowance for a conversion to come.
    work.options = replace(options, float16=False)
    precision = _Conversion(work, progress).run()
    work.options = options
    return precision


class _Conversion:
    def __init__(self, work: Simplification, progress: phases.Progress) -> None:
        self._work, self._options, self._progress = work, work.options, progress
        self._tables = plan_for(work.model, work.options).tables
        self._converter = Converter(work.model)

    def run(self) -> Precision:
        work = self._work
        meter, choice = self._measure()
        if not choice.changed:
            if self._tables and any(node.op == "Attention" for node in work.model.graph.walk()):
                work.run()  # the target may take those only in float16
            if Reason.MIXED_ALREADY not in choice.stays.values():
                work.journal.warnings.append(
                    "Nothing gains from float16, so nothing was converted."
                )
            return self._precision(choice, 0, None)
        self._progress("Converting to float16")
        if not self._options.verify:
            (model, journal), error = self._finished(choice), None
        else:
            try:
                choice, model, journal, error = self._verified(meter, choice)
            except RunError as failure:
                raise VerificationError(
                    f"The float16 model does not run in onnxruntime: {failure} Nothing was "
                    f"written. Name that op with --keep, {_DROP_IT}."
                ) from None
        work.model = model
        work.journal.extend(journal)
        return self._precision(choice, journal.counts().get(TO_FLOAT16, 0), error)

    def _measure(self) -> tuple[ErrorMeter, Choice]:
        work, profile = self._work, Profile(self._work.model.opset, self._tables)
        if has_bfloat16(work.model):
            raise OptionError(
                "The model computes in bfloat16, and --float16 converts only float32. "
                f"Add --float32 to convert it first, {_DROP_IT}."
            )
        if self._tables and not takes_float16(profile):
            raise OptionError(
                "The target takes no Cast to float16. "
                "Use the runtime's own switch for it, and drop --float16."
            )
        self._progress("Measuring ranges")
        try:
            verifier = work.verifier()
            if isinstance(reference := verifier.reference, RunError):
                raise reference
            given = {name for feed in verifier.sampler.test_data for name in feed}
            extremes = Extremes(work.model, reference.feeds, given)
            runnable = for_many_feeds(reference.original.with_model(work.model), reference.feeds)
            ranges = measure_ranges(runnable, reference.feeds, extremes.loud(), extremes.faint())
        except RunError as error:
            raise OptionError(
                f"Float16 needs the ranges of the values, but the model does not run: {error} "
                f"Give --test-data, --test-input-shape or --custom-ops that suit it, {_DROP_IT}."
            ) from None
        meter = ErrorMeter(reference, work.model, verifier.tolerance, extremes)
        asked = work.options.fold_limit
        fold_limit = GROWTH_PER_NODE if asked is None else asked
        return meter, choose(work.model, ranges, profile, fold_limit)

    def _converted(self, choice: Choice, units: Collection[Unit], journal: Journal) -> Model:
        def gate_for(model: Model) -> Gate:
            return Gate(phases.propagator(model, self._options), journal, self._tables)

        model = self._converter.converted(units, choice.stored, gate_for)
        seal(model)
        declare_facts(model, name_sizes=False)
        return model

    def _finished(self, choice: Choice) -> tuple[Model, Journal]:
        """Convert and simplify again, since rounding makes constants equal and old Casts no-ops."""
        converted = partial(self._converted, choice, choice.changed)
        # That rule would narrow the normalisations that were chosen to stay float32.
        return self._work.simplified(converted, {*self._work.journal.skip, "fuse-norm-casts"})

    def _verified(self, meter: ErrorMeter, choice: Choice) -> tuple[Choice, Model, Journal, float]:
        """Convert less until the result agrees, set the verdict, and return the error too."""
        model, journal = self._finished(choice)
        self._progress("Verifying float16")
        if (extreme := meter.on_extremes(model)).misses:
            choice = self._within_tolerance(choice, meter.on_extremes, extreme)
            model, journal = self._finished(choice)
        plain, judged = _errors(meter, model)
        if judged.misses:
            choice = self._within_tolerance(choice, meter.between_decisions, judged)
            model, journal = self._finished(choice)
            plain, judged = _errors(meter, model)
        if judged.misses:
            raise _too_coarse(judged)
        meter.run_as_written(model)
        self._work.verification = self._verdict(meter, choice, plain)
        return choice, model, journal, judged.noise

    def _within_tolerance(
        self, choice: Choice, measure: Callable[[Model, int | None], Errors], errors: Errors
    ) -> Choice:
        self._progress("Finding what float16 is too coarse for")

        def noise_of(units: Collection[Unit]) -> float:
            return measure(self._converted(choice, units, Journal()), errors.trial).noise

        def suffices(kept: list[Unit]) -> bool:
            model, _ = self._finished(choice.without(kept, Reason.ACCURACY))
            return not measure(model, None).misses

        kept = noisiest(choice.changed, errors.noise, noise_of, suffices)
        narrowed = choice.without(kept, Reason.ACCURACY)
        if not any(unit.gains for unit in narrowed.changed):
            raise _too_coarse(errors)
        return narrowed

    def _verdict(self, meter: ErrorMeter, choice: Choice, plain: Errors) -> Verification:
        before = self._work.verification
        outputs = tuple(OutputGap(name, g.largest, g.is_close) for name, g in plain.gaps.items())
        found, lead = replace(before, outputs=outputs), "With each result rounded to float16,"
        if not plain.misses:
            largest = max(gap.error for gap in outputs)
            return replace(
                found, reason=f"{before.reason} {lead} they move by up to {largest:.3g}."
            )
        self._work.journal.warnings.append(
            f"Float16 flips close rankings or thresholds, so {quoted(plain.misses)} can differ "
            "by more than rounding. Check the model's accuracy on real data."
        )
        reason = (
            f"{before.reason} {lead} close decisions change {quoted(plain.misses)}; "
            "the numbers agree before each decision, and after it when it is made alike."
        )
        half = {unit.node for unit in choice.half}
        hidden = [str(n) for n in meter.decisions if n.subgraphs and half.intersection(n.walk())]
        if hidden:
            reason += f" That leaves the inside of {hidden[0]} unchecked."
            found = replace(found, verdict="not verified", unchecked=(*found.unchecked, *hidden))
        return replace(found, reason=reason)

    def _precision(self, choice: Choice, converted: int, error: float | None) -> Precision:
        model = self._work.model
        weights, both = weights_by_type(model), {dtypes.FLOAT, dtypes.FLOAT16}
        casts = (node for node in model.graph.walk() if node.op == "Cast")
        return Precision(
            converted,
            sum({node.inputs[0].fact.dtype, node.output.fact.dtype} == both for node in casts),
            weights[dtypes.FLOAT16],
            weights[dtypes.FLOAT],
            "test data" if self._options.test_data else "made-up inputs",
            error,
            tuple(_stayed(choice)),
        )


def _errors(meter: ErrorMeter, model: Model) -> tuple[Errors, Errors]:
    """Return the errors at the outputs, and those that count, which allow for close decisions."""
    plain = meter.at_outputs(model)
    return plain, meter.between_decisions(model) if plain.misses and meter.decisions else plain


def _too_coarse(errors: Errors) -> VerificationError:
    name = errors.misses[0]
    return VerificationError(
        f"Float16 is too coarse for this model: '{name}' {errors.gaps[name]}, and keeping parts "
        "in float32 does not help. Nothing was written. Give real inputs with --test-data, "
        f"loosen --rtol and --atol, {_DROP_IT}."
    )


def _stayed(choice: Choice) -> Iterator[Float32Nodes]:
    for reason in Reason:
        found = dict.fromkeys(u.node for u in choice.units if choice.stays.get(u) is reason)
        if nodes := [node for node in found if node.op not in _TYPE_BLIND and not node.subgraphs]:
            ops = dict(Counter(node.op_type for node in nodes).most_common())
            yield Float32Nodes(reason.id, reason.value, ops, tuple(node.label for node in nodes))
