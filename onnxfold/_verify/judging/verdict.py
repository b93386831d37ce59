"""Holding another model to what the original gave."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cached_property
from typing import Literal

from ..._base.options import Checks
from ..._graph import dtypes
from ..._report.results import OutputGap, Verification
from ..._report.wording import counted, quoted
from ..._runtime import RunError
from ..inputs.samples import Extra
from ..running.runnable import Outputs, Subject
from .edge_cases import has_fused_attention, is_confirmed
from .gaps import Gap, measure, widest
from .reference import Reference, Trial
from .rewritten_parts import changes_between
from .rounding import Fault, Gaps, faults_in, is_slight, rounding_cap, unexplained

_GIVE_DATA = "Give real inputs as test data."
_RENAMING_ROUNDS = 3


class Judge:
    def __init__(
        self, reference: Reference, checks: Checks, precision: int = dtypes.DOUBLE
    ) -> None:
        """`precision` is the float type to take tolerances from, if coarser than an output's."""
        self._reference, self._checks = reference, checks
        self._compared = reference.trials
        self._precision = dtypes.BFLOAT16 if reference.subject.in_float32 else precision

    def verdict_on(self, other: Subject) -> Verification:
        reference, extras = self._reference, self._extras_for(other)
        trials = [*reference.trials, *extras.values()]
        try:
            runs = self._runs(other, trials)
        except RunError as error:
            if other.in_evaluator and not reference.subject.in_evaluator:
                cause = f"Neither onnxruntime nor onnx's evaluator runs opset {other.model.opset}"
                return Verification("not verified", f"{cause} here: {error}")
            return Verification("differs", f"The original runs but the other does not: {error}")
        names = [port.name for port in other.model.graph.declared_outputs]
        order = [names.index(name) for name in reference.names]
        gaps = dict(self._gaps(trials, [[run[place] for place in order] for run in runs]))
        self._compared = [trial for trial in trials if trial is not extras.get(Extra.NAN)]
        edges = {t: gaps.pop(t) for kind, t in extras.items() if kind != Extra.UNEQUAL}
        faults = faults_in(gaps)
        wide = [fault for fault in faults if not self._is_slight(gaps, *fault)]
        if self._checks.rtol is None and self._checks.atol is None:
            # One wide gap shows that an output is sensitive; its parts must agree on all of them.
            first_wide = {index: (trial, index) for trial, index in reversed(wide)}
            faults = [f for f in faults if f not in wide or f in first_wide.values()]
            faults = unexplained(reference.subject, gaps, faults)
        if faults:
            return self._differs(gaps, *faults[0])
        sensitive = {index for _, index in faults_in(gaps)}
        for trial, index in faults_in(edges):
            is_rounding = index in sensitive or self._is_slight(edges, trial, index)
            if edges[trial][index].fault or not is_rounding:
                if is_confirmed(reference.subject, other, trial, index):
                    return self._differs(gaps | edges, trial, index)
                break
        return self._excusing(gaps, wide, other)

    def _extras_for(self, other: Subject) -> dict[Extra, Trial]:
        """None for a coarser precision, or where the evaluator stands in for onnxruntime."""
        if self._precision != dtypes.DOUBLE or other.in_evaluator:
            return {}
        extras = self._reference.extras
        if extras and has_fused_attention(other.model, self._reference.subject.model):
            return {kind: trial for kind, trial in extras.items() if kind == Extra.NAN}
        return extras

    def _runs(self, other: Subject, trials: Sequence[Trial]) -> list[Outputs]:
        """Raises RunError, which names the sample if that is an extra one."""
        runs = []
        with closing(other):
            for trial, outcome in zip(trials, other.outcomes(t.feed for t in trials), strict=True):
                if isinstance(outcome, RunError):
                    is_usual = trial in self._reference.trials
                    raise outcome if is_usual else RunError(f"for {trial.label}, {outcome}")
                runs.append(outcome)
        return runs

    def _excusing(self, gaps: Gaps, wide: list[Fault], other: Subject) -> Verification:
        """The gaps that are left are no wider than what rounding does to the original."""
        reference, faults = self._reference, faults_in(gaps)
        sensitive = quoted(sorted({reference.names[index] for _, index in faults}))
        reason = f"The outputs agree on {counted(len(gaps), 'input')}."
        if wide:
            finding = self._by_parts(other, list(dict.fromkeys(trial for trial, _ in wide)))
            if finding == "differ":
                return self._differs(gaps, *wide[0])
            if finding == "unclear":
                cause = f"The original amplifies rounding so much that {sensitive} shows nothing."
                return self._found("not verified", f"{cause} {_GIVE_DATA}", gaps)
            reason += (
                f" {sensitive} moved no more than rounding moves the original's, "
                "and each rewritten part agrees on its own."
            )
        elif faults:
            reason += f" {sensitive} moved no more than rounding moves the original's."
        silent = reference.silent_outputs()
        if silent == reference.names:
            cause = "Every output was empty, NaN or constant, which proves nothing."
            return self._found("not verified", f"{cause} {_GIVE_DATA}", gaps)
        if silent:
            reason += f" {quoted(sorted(silent))} stayed empty or constant."
        return self._found("verified", reason, gaps)

    def _is_slight(self, gaps: Gaps, trial: Trial, index: int) -> bool:
        dtype = self._reference.subject.model.graph.outputs[index].fact.dtype
        return dtype not in dtypes.INTEGER_RANGES and is_slight(gaps[trial][index], self._cap)

    @cached_property
    def _cap(self) -> float:
        return rounding_cap(self._reference.subject.model, self._precision)

    def _by_parts(
        self, other: Subject, trials: Sequence[Trial]
    ) -> Literal["agree", "differ", "unclear"]:
        """A name may have come to mean another value, so parts that differ join the next."""
        original, ignored = self._reference.subject, set[str]()
        for _ in range(_RENAMING_ROUNDS):
            try:
                parts, _, inner = changes = changes_between(original, other.model, trials, ignored)
                runs = parts.run(trial.feed for trial in inner)
            except RunError:
                return "differ" if ignored else "unclear"
            gaps = self._gaps(inner, runs)
            own = {Trial(t.feed, run): gaps[t] for t, run in zip(inner, runs, strict=True)}
            if not (faults := unexplained(parts, own, faults_in(own))):
                if all(is_slight(gaps[trial][i], self._cap) for trial, i in faults_in(gaps)):
                    return "agree"
                return "differ" if ignored else "unclear"
            ignored |= changes.earliest({index for _, index in faults})
            if not ignored.isdisjoint(self._reference.names):
                break
        return "differ"

    def _gaps(self, trials: Sequence[Trial], runs: Sequence[Outputs]) -> Gaps:
        return {
            trial: [self._gap(*pair) for pair in zip(trial.outputs, run, strict=True)]
            for trial, run in zip(trials, runs, strict=True)
        }

    def _gap(self, expected: object, actual: object) -> Gap:
        """After no trip, onnxruntime gives a Loop's stack any inner sizes that it knows."""
        are_empty = all(getattr(each, "shape", ())[:1] == (0,) for each in (expected, actual))
        if are_empty and self._reference.subject.has_loops:
            return Gap()
        return measure(expected, actual, self._checks, self._precision)

    def _differs(self, gaps: Gaps, trial: Trial, index: int) -> Verification:
        self._reference.failed_trial = trial
        where = f" for {trial.label}" if trial.label else ""
        reason = f"The output '{self._reference.names[index]}' {gaps[trial][index]}{where}."
        return self._found("differs", reason, gaps)

    def _found(
        self, verdict: Literal["verified", "differs", "not verified"], reason: str, gaps: Gaps
    ) -> Verification:
        reference = self._reference
        columns = zip(reference.names, map(widest, zip(*gaps.values(), strict=True)), strict=True)
        excused = verdict == "verified"
        outputs = tuple(OutputGap(n, gap.largest, gap.close or excused) for n, gap in columns)
        sizes = labels(trial.label for trial in self._compared)
        refused = labels(s.label for s, _ in reference.refusals if s.label not in sizes)
        return Verification(verdict, reason, len(gaps), outputs, sizes, refused)


def labels(every: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, every)))
