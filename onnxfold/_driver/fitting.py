"""Fitting a model to a real runtime: run it, locate what fails, deny that, and simplify again."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .._base.errors import OnnxfoldError, OptionError, RuleMistakeError, WrongRuleError
from .._base.limits import MAX_FIT_ROUNDS
from .._base.options import Options
from .._base.target_file import Form, TargetFile
from .._fit import blockers
from .._fit.evidence import Evidence
from .._fit.examples import example_of_ones, examples_from
from .._fit.locating import Locator
from .._fit.trials import OutOfBoundsError, Trials, Verdict
from .._fit.versions import Versions, in_old_form, too_new
from .._graph import Model, Node
from .._report.results import Blocker, TargetTrial
from .._targets.described import description_of, target_for
from .._targets.forms import form_of, matching, shape_traits
from .._targets.own_runners import Command, Function
from .._verify.judging.reference import Example, Reference
from .._verify.running.target_runtime import Runtime
from .phases import Progress
from .reporting import fitting_pins
from .result import Draft, Result

_ROUNDS_AT_ONE_OPSET = 3  # lowerings come first, since another opset changes every node


def runtime_for(options: Options) -> Runtime:
    """Start the user's own runtime, or else the built-in one that the target is based on."""
    if callable(own := options.target_command):
        return Runtime(Function(own))
    if own:
        return Runtime(Command(own, Path.cwd()))
    if base := description_of(options).base:
        return Runtime(base)
    raise OptionError("The target has no runtime to try. Add --target-command, or give it a base.")


@dataclass(frozen=True)
class _Round:
    target: TargetFile
    draft: Draft
    verdict: Verdict
    outline: object  # equal for two rounds that made the same model


class Fit:
    """The search for a result that works. All that it learns is a target file."""

    def __init__(
        self,
        runtime: Runtime,
        options: Options,
        progress: Progress,
        simplify: Callable[[Options], Draft],
    ) -> None:
        self._options, self._simplify = options, simplify
        self._given = description_of(options)
        self._trials = Trials(runtime, self._given.name, options, progress)
        self._evidence = Evidence()
        self._examples: list[Example] = []
        self._versions: Versions | None = None
        self._older_opset: int | None = None  # in which a form that was refused is spelt otherwise
        self._old_forms_tried: set[str] = set()  # by op
        self._has_tried_versions = self._was_cut_short = False
        self._reproducers = blockers.Reproducers()

    def result(self, first: Draft) -> Result:
        """Return the first result that works, or else the one in which the fewest nodes fail."""
        self._examples = self._examples_for(first)
        best = last = self._tried(self._given, first, None)
        known = {self._given}
        while last.verdict.failed:
            target = self._learn(last, known)
            if self._badness(last) < self._badness(best) or last.outline == best.outline:
                best = last
            if target in known or self._was_cut_short or self._is_hopeless(last):
                break
            known.add(target)
            self._was_cut_short = self._trials.is_out_of_bounds or len(known) == MAX_FIT_ROUNDS
            following = self._round(target, last)
            if following is None and self._older_opset:  # the model cannot be converted
                self._older_opset = None
            elif following is None:
                break
            last = following or last
        return self._finished(self._plainest(best if last.verdict.failed else last))

    def _round(self, target: TargetFile, before: _Round) -> _Round | None:
        """Return None if the target leaves no result that passes verification."""
        try:
            draft = self._simplify(replace(self._options, target=target))
        except (RuleMistakeError, WrongRuleError):
            raise
        except OnnxfoldError:
            return None
        return self._tried(target, draft, before)

    def _plainest(self, best: _Round) -> _Round:
        """Prefer wide denials, which people can read, if they give the same model."""
        wide = self._target(all_wide=True)
        if (
            wide == best.target
            or best.target == self._given
            or self._was_cut_short
            or self._trials.is_out_of_bounds
        ):
            return best
        other = self._round(wide, best)
        is_alike = other and (other.outline, other.verdict.kind) == (
            best.outline,
            best.verdict.kind,
        )
        return other if other and is_alike else best

    def _examples_for(self, draft: Draft) -> list[Example]:
        work = draft.work
        interface = (*work.model.inputs, *work.model.graph.outputs)
        for value in interface if self._options.target_command else ():
            if value.fact.container is not None:
                raise OptionError(
                    f"A target command takes and gives only tensors, and '{value.name}' is none. "
                    "Cut the model with --inputs or --outputs."
                )
        if isinstance(reference := work.verifier().reference, Reference):
            return examples_from(reference)
        return [example_of_ones(work.model, fitting_pins(work))]

    def _tried(self, target: TargetFile, draft: Draft, before: _Round | None) -> _Round:
        outline = _outline(draft.work.model)
        if before and before.verdict.failed and before.outline == outline:  # nothing was lowered
            return _Round(target, draft, before.verdict, outline)
        original = draft.work.verifier().original
        verdict = self._trials.of_result(draft.work.model, draft.layout, self._examples, original)
        return _Round(target, draft, verdict, outline)

    def _learn(self, last: _Round, known: Collection[TargetFile]) -> TargetFile:
        """Look for causes, the cheapest first, until they make a target that is not `known`."""
        model, evidence = last.draft.work.model, self._evidence
        with suppress(OutOfBoundsError):
            if last.verdict.kind == "fails" and not self._has_tried_versions:
                self._versions, self._has_tried_versions = too_new(model, self._trials), True
            if not self._is_too_new(model):
                learnt, journal = last.target.denied - self._given.denied, last.draft.work.journal
                evidence.note_left_over(model.graph.walk(), learnt, journal.obstacles)
                locator = Locator(model, last.verdict, self._trials, evidence, self._options)
                locator.try_forms()
                if self._target() in known:
                    locator.try_starts()
                if self._target() in known or len(known) >= _ROUNDS_AT_ONE_OPSET:
                    self._try_old_forms(model.opset)
        return self._target()

    def _try_old_forms(self, opset: int) -> None:
        """Go to an older opset, if a node that was refused runs in the form that it has there."""
        for fault in () if self._options.opset else self._evidence.faults:
            op = fault.forms[-1].op
            if op not in self._old_forms_tried and (part := in_old_form(fault.part, opset)):
                self._old_forms_tried.add(op)
                if self._trials.expect(part) and not self._trials.of_part(part, op).failed:
                    self._older_opset = opset = part.model.opset

    def _target(self, all_wide: bool = False) -> TargetFile:
        target = replace(self._given, denied=self._given.denied | self._evidence.denials(all_wide))
        if versions := self._versions:
            opset, ir_version = (
                versions.opset or target.opset,
                versions.ir_version or target.ir_version,
            )
            target = replace(target, opset=opset, ir_version=ir_version)
        return replace(target, opset=self._older_opset or target.opset)

    def _is_hopeless(self, tried: _Round) -> bool:
        """Say whether an op stays that the table lacks too, so that no spelling of it can help."""
        table = target_for(tried.draft.work.options).table
        learnt = tried.target.denied - self._given.denied
        left = (node for node in tried.draft.work.model.graph.walk() if matching(learnt, node))
        found = (each for node in left for each in table.violations(node))
        return any(each.sure and each.id == "missing-op" for each in found)

    def _is_too_new(self, model: Model) -> bool:
        if (versions := self._versions) is None:
            return False
        pairs = ((model.opset, versions.opset), (model.header.ir_version, versions.ir_version))
        return any(newest and own > newest for own, newest in pairs)

    def _badness(self, tried: _Round) -> tuple[bool, int]:
        model = tried.draft.work.model
        faults = (self._evidence.fault_of(node) for node in model.graph.walk())
        return self._is_too_new(model), sum(fault is not None for fault in faults)

    def _finished(self, best: _Round) -> Result:
        verdict, target, model = best.verdict, best.target, best.draft.work.model

        def revise(forecast: Sequence[Blocker], nodes: Sequence[Node]) -> list[Blocker]:
            if not verdict.failed:
                return blockers.overruled(forecast, verdict, target_for(best.draft.work.options))
            if self._versions and self._is_too_new(model):
                found = blockers.version_blocker(self._versions, target.name, self._reproducers)
                return [found, *(each for each in forecast if each.node != found.node)]
            revised = blockers.node_blockers(forecast, nodes, self._evidence, self._reproducers)
            is_located = any(each.sure and each.rule == blockers.TRIAL for each in revised)
            return revised if is_located else [blockers.unlocated_blocker(verdict), *revised]

        result = best.draft.result(revise)
        learnt = target
        if verdict.failed:  # all that failed, but not an older opset that was tried in vain
            self._older_opset = self._older_opset if self._older_opset == target.opset else None
            learnt = self._target(all_wide=True)
        blamed = (b.node for b in result.report.blockers if b.sure and b.op and b.reproducer)
        node, reason = next(blamed, None), verdict.reason
        if node:
            reason += f" The first node at fault is '{node}'."
        if verdict.failed and (self._was_cut_short or self._trials.is_out_of_bounds):
            reason += " The search stopped at its bound."
        trial = TargetTrial(
            verdict.kind,
            reason,
            self._trials.runtime.version,
            node,
            runs=self._trials.runs,
            learnt=_news(learnt, self._given),
            inference_seconds=verdict.seconds,
        )
        result.report = replace(result.report, trial=trial)
        result._reproducers = self._reproducers
        result._target = replace(target, allowed=target.allowed | _overruled_forms(best))
        return result


def _outline(model: Model) -> object:
    nodes = [(form_of(node), shape_traits(node)) for node in model.graph.walk()]
    return model.opset, model.header.ir_version, nodes


def _news(target: TargetFile, given: TargetFile) -> tuple[str, ...]:
    """List what was learnt, in the words of a target file."""
    news = [f"opset {target.opset}"] if target.opset != given.opset else []
    if target.ir_version != given.ir_version:
        news.append(f"ir-version {target.ir_version}")
    return (*news, *sorted(f"deny {form}" for form in target.denied - given.denied))


def _overruled_forms(tried: _Round) -> set[Form]:
    """Find the forms that the target calls blockers, though they gave the right outputs."""
    if tried.verdict.kind != "agrees":
        return set()
    target, model = target_for(tried.draft.work.options), tried.draft.work.model
    return {form_of(node) for node in model.graph if any(v.sure for v in target.blocking(node))}
