"""Running another model on the original's examples, and deciding whether it is verified."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Literal

from ..._graph import Model, dtypes
from ..._report.results import OutputGap, Verification
from ..._report.wording import counted, quoted
from ..._runtime import Background, RunError
from ..inputs.samples import EdgeCase, Sample
from ..running.heavy_models import is_heavy
from ..running.runnable import Outputs, Runnable
from .gaps import Gap, gaps_between, measure, widest
from .reference import Example, Reference
from .rewritten_parts import compare_parts
from .rounding import Gaps, Miss, Rounding, examples_of, misses_in
from .tolerances import BY_TYPE, Tolerance

_GIVE_DATA = "Give real inputs as test data."


class Judge:
    """Holds any number of models to one reference."""

    def __init__(self, reference: Reference, tolerance: Tolerance) -> None:
        self._reference, self._original = reference, reference.original
        self._rounding = Rounding(self._original)
        if self._original.in_float32:
            tolerance = tolerance._replace(default=BY_TYPE[dtypes.BFLOAT16])
        self._tolerance = tolerance

    def verdict_on(self, other: Runnable) -> Verification:
        edge_cases = self._edge_cases_for(other)
        try:
            gaps = self._gaps(other, [*self._reference.examples, *edge_cases.values()])
        except RunError as error:
            if other.in_evaluator and not self._original.in_evaluator:
                cause = f"Neither onnxruntime nor onnx's evaluator runs opset {other.model.opset}"
                return Verification("not verified", f"{cause} here: {error}")
            return Verification("differs", f"The original runs but the other does not: {error}")
        sizes = labels(each for each in gaps if each is not edge_cases.get(EdgeCase.NAN))
        refused = labels(s for s, _ in self._reference.refusals if s.label not in sizes)
        # On an empty batch and on a NaN, onnxruntime does not always keep to ONNX.
        doubtful = {e: gaps.pop(e) for kind, e in edge_cases.items() if kind != EdgeCase.UNEQUAL}
        return replace(self._decide(other, gaps, doubtful), sizes=sizes, refused=refused)

    def _decide(self, other: Runnable, gaps: Gaps, doubtful: Gaps) -> Verification:
        """A model is verified if rounding explains every miss, and some output is evidence."""
        misses = misses_in(gaps)
        wide = [miss for miss in misses if not self._is_slight(miss)]
        feeds = [example.feed for example in examples_of(wide)]
        by_parts = partial(compare_parts, self._original, other.model, feeds, self._tolerance)
        # The parts take as long as the perturbed runs, and need nothing from them.
        ahead = Background(lambda: [by_parts()]) if wide else None
        if unexplained := self._unexplained(misses):
            return self._differs(gaps, unexplained[0])
        sensitive = {miss.output for miss in misses}
        if confirmed := self._confirmed(other, doubtful, sensitive):
            return self._differs({**gaps, **doubtful}, confirmed)

        reason = f"The outputs agree on {counted(len(gaps), 'input')}."
        moved = quoted(sorted({self._reference.names[output] for output in sensitive}))
        excuse = f"{moved} moved no more than rounding moves the original's"
        if ahead:
            parts = ahead.next_result() or by_parts()
            if parts == "differ":
                return self._differs(gaps, wide[0])
            if parts == "unclear":
                cause = f"The original amplifies rounding so much that {moved} shows nothing."
                return self._found("not verified", f"{cause} {_GIVE_DATA}", gaps)
            reason += f" {excuse}, and each rewritten part agrees on its own."
        elif misses:
            reason += f" {excuse}."

        silent = self._reference.silent_outputs()
        if silent == self._reference.names:
            cause = "Every output was empty, NaN or constant, which proves nothing."
            return self._found("not verified", f"{cause} {_GIVE_DATA}", gaps)
        if silent:
            reason += f" {quoted(sorted(silent))} stayed empty or constant."
        return self._found("verified", reason, gaps)

    def _unexplained(self, misses: list[Miss]) -> list[Miss]:
        if self._tolerance.is_given:
            return misses
        # One wide miss shows that an output is sensitive. The parts must agree on all of them.
        shown, to_explain = set[int](), []
        for miss in misses:
            if self._is_slight(miss):
                to_explain.append(miss)
            elif miss.output not in shown:
                shown.add(miss.output)
                to_explain.append(miss)
        return self._rounding.unexplained(to_explain)

    def _is_slight(self, miss: Miss) -> bool:
        dtype = self._original.model.graph.outputs[miss.output].fact.dtype
        return dtype not in dtypes.INTEGER_RANGES and self._rounding.is_slight(miss.gap)

    def _confirmed(self, other: Runnable, doubtful: Gaps, sensitive: set[int]) -> Miss | None:
        """Find a miss that onnx's evaluator sees too, while it agrees on the original."""

        def may_be_rounding(miss: Miss) -> bool:
            return not miss.gap.mismatch and (miss.output in sensitive or self._is_slight(miss))

        misses = [miss for miss in misses_in(doubtful) if not may_be_rounding(miss)]
        if not misses or is_heavy(self._original.model):
            return None
        for example in examples_of(misses):
            try:
                old, new = (self._evaluated(each, example) for each in (self._original, other))
            except RunError:
                continue
            for miss in (miss for miss in misses if miss.example is example):
                expected = old[miss.output]
                is_right = measure(expected, example.outputs[miss.output], Tolerance()).is_close
                if is_right and not measure(expected, new[miss.output], Tolerance()).is_close:
                    return miss
        return None

    def _evaluated(self, runnable: Runnable, example: Example) -> Outputs:
        evaluator = replace(runnable.with_model(runnable.model), in_evaluator=True)
        return self._in_order(runnable, evaluator.run([example.feed])[0])

    def _edge_cases_for(self, other: Runnable) -> dict[EdgeCase, Example]:
        edge_cases = self._reference.edge_cases
        if self._original.in_float32 or other.in_evaluator:
            return {}
        if edge_cases and _attentions(other.model) > _attentions(self._original.model):
            # onnxruntime's kernel refuses an empty batch, and sizes that separate ops broadcast.
            return {kind: each for kind, each in edge_cases.items() if kind == EdgeCase.NAN}
        return edge_cases

    def _gaps(self, other: Runnable, examples: Sequence[Example]) -> dict[Example, list[Gap]]:
        """Raise RunError, which names the example if that is an edge case."""
        gaps, gap_of = {}, partial(measure, tolerance=self._tolerance)
        with closing(other):
            outcomes = other.outcomes(example.feed for example in examples)
            for example, outcome in zip(examples, outcomes, strict=True):
                if isinstance(outcome, RunError):
                    is_usual = example in self._reference.examples
                    raise outcome if is_usual else RunError(f"for {example.label}, {outcome}")
                outputs = self._in_order(other, outcome)
                gaps[example] = gaps_between(example.outputs, outputs, self._original, gap_of)
        return gaps

    def _in_order(self, runnable: Runnable, outputs: Outputs) -> Outputs:
        named = dict(zip(runnable.output_names, outputs, strict=True))
        return [named[name] for name in self._reference.names]

    def _differs(self, gaps: Gaps, miss: Miss) -> Verification:
        self._reference.failed_example = miss.example
        where = f" for {miss.example.label}" if miss.example.label else ""
        reason = f"The output '{self._reference.names[miss.output]}' {miss.gap}{where}."
        return self._found("differs", reason, gaps)

    def _found(
        self, verdict: Literal["verified", "differs", "not verified"], reason: str, gaps: Gaps
    ) -> Verification:
        widest_gaps = map(widest, zip(*gaps.values(), strict=True))
        outputs = tuple(
            OutputGap(name, gap.largest, gap.is_close or verdict == "verified")
            for name, gap in zip(self._reference.names, widest_gaps, strict=True)
        )
        return Verification(verdict, reason, len(gaps), outputs)


def labels(runs: Iterable[Example | Sample]) -> tuple[str, ...]:
    """List the sizes and flags of these runs, each once."""
    return tuple(dict.fromkeys(run.label for run in runs if run.label))


def _attentions(model: Model) -> int:
    return sum(node.op == "Attention" for node in model.graph.walk())
