"""Running a result or a part of it in the real runtime, and judging what comes out."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from .._base.limits import MAX_FIT_RUNS, MAX_FIT_SECONDS
from .._base.options import Feed, Options
from .._graph import Model, Node
from .._runtime import RunError
from .._storage import Layout
from .._verify.judging.gaps import Gap, is_far_off, measure_in_target
from .._verify.judging.reference import Example, has_elements
from .._verify.judging.tolerances import Tolerance, in_target
from .._verify.running.runnable import Runnable
from .._verify.running.target_runtime import Outcome, Runtime
from .parts import Part

_SECONDS = 1800  # to load a result, and again to run it; TensorRT takes many minutes
_LEAST_SECONDS = 120  # for a part, which otherwise gets a few times what the result took


class OutOfBoundsError(Exception):
    """The search has had all its runs, or all its time."""


@dataclass(frozen=True)
class Verdict:
    """What the runtime made of one model."""

    kind: Literal["agrees", "runs", "builds", "differs", "fails"]
    reason: str
    example: Example | None = None  # on which a result failed
    error: float = 0.0  # of a result that differs: the root mean square, as a share of the output's
    wrong: frozenset[Node] = frozenset()  # of a part that differs: the makers of its wrong outputs
    seconds: float | None = None  # of one inference

    @property
    def failed(self) -> bool:
        return self.kind in ("differs", "fails")


class Trials:
    """Counts the runs in one runtime. The time for searching starts after the first."""

    def __init__(
        self, runtime: Runtime, name: str, options: Options, progress: Callable[[str], None]
    ) -> None:
        self.runtime, self.name, self.runs = runtime, name, 0
        self._options, self._progress = options, progress
        self._deadline: float | None = None
        self._seconds_for_a_part = float(_LEAST_SECONDS)

    @property
    def is_out_of_bounds(self) -> bool:
        """One run is held back, for the result that the last findings lead to."""
        is_late = self._deadline is not None and time.monotonic() > self._deadline
        return is_late or self.runs >= MAX_FIT_RUNS - 1

    def of_result(
        self, model: Model, layout: Layout, examples: Sequence[Example], original: Model
    ) -> Verdict:
        """Hold the result, laid out as it will be written, to the original's outputs."""
        feeds = [{value.name: each.feed[value.name] for value in model.inputs} for each in examples]
        started = time.monotonic()
        outcome = self._attempt(model, layout, feeds, "the result", _SECONDS)
        took = time.monotonic() - started
        self._seconds_for_a_part = min(max(self._seconds_for_a_part, 3 * took), _SECONDS)
        self._deadline = self._deadline or time.monotonic() + MAX_FIT_SECONDS
        if outcome.stage != "ran":
            return replace(_unfinished(outcome), example=examples[len(outcome.outputs)])
        # A quantiser rounds as much when it is lowered to floats.
        tolerance = self._tolerance([*model.graph.walk(), *original.graph.walk()])
        names = [output.name for output in model.graph.declared_outputs]
        for example, actual in zip(examples, outcome.outputs, strict=True):
            gaps = _gaps(example.outputs, actual, [tolerance] * len(names))
            for name, gap in zip(names, gaps, strict=False):
                if not gap.is_close:
                    return Verdict("differs", f"The output '{name}' {gap}.", example, gap.share)
        seconds = outcome.seconds if self.runtime.is_built_in else None
        if not any(has_elements(each.outputs) for each in examples):
            reason = "It runs, but the original gives nothing to compare it with."
            return Verdict("runs", reason, seconds=seconds)
        reason = "It runs, and its outputs agree with the original's."
        return Verdict("agrees", reason, seconds=seconds)

    def of_part(self, part: Part, what: str, error: float = 0.0) -> Verdict:
        """Hold a part to its `expected` outputs. It may have to explain the result's `error`."""
        if self.is_out_of_bounds:
            raise OutOfBoundsError
        layout = Layout(part.model)
        outcome = self._attempt(part.model, layout, [part.feed], what, self._seconds_for_a_part)
        if outcome.stage != "ran":
            return _unfinished(outcome)
        tolerances = [self._tolerance(maker.walk()) for maker in part.makers]
        gaps = _gaps(part.expected, outcome.outputs[0], tolerances)
        wrong = {
            maker: gap
            for maker, expected, gap in zip(part.makers, part.expected, gaps, strict=False)
            if is_far_off(expected, gap, error)
        }
        if not wrong:
            return Verdict("runs", "It runs.")
        reason = f"Its output {next(iter(wrong.values()))}."
        return Verdict("differs", reason, wrong=frozenset(wrong))

    def expect(self, part: Part) -> bool:
        """Have onnxruntime give a part its `expected` outputs, and say whether it could run it."""
        runnable = Runnable(part.model, self._options.custom_ops)
        try:
            (outputs,) = runnable.run([part.feed])
        except RunError:
            return False
        part.expected = [] if runnable.is_random else outputs
        return True

    def _attempt(
        self, model: Model, layout: Layout, feeds: Sequence[Feed], what: str, seconds: float
    ) -> Outcome:
        self.runs += 1
        self._progress(f"Trying {what} in {self.name}, run {self.runs} of at most {MAX_FIT_RUNS}")
        names = [output.name for output in model.graph.declared_outputs]
        with TemporaryDirectory(dir=self.runtime.folder, ignore_cleanup_errors=True) as folder:
            layout.save(path := Path(folder) / "model.onnx")
            outcome = self.runtime.attempt(path, feeds, names, seconds)
        if self.runtime.is_built_in:  # a model may corrupt the heap, and the next get the blame
            self.runtime.stop()
        return outcome

    def _tolerance(self, nodes: Iterable[Node]) -> Tolerance:
        given = Tolerance(self._options.rtol, self._options.atol)
        return given.with_rtol_for_both(otherwise=in_target(list(nodes)))


def _unfinished(outcome: Outcome) -> Verdict:
    if outcome.stage == "built":
        return Verdict("builds", "It parses and builds. It was not run.")
    return Verdict("fails", f"It is {outcome.stage}: {outcome.message.rstrip('.')}.")


def _gaps(expected: list[Any], actual: list[Any], tolerances: list[Tolerance]) -> list[Gap]:
    """Measure each output of one run, if there are any to expect."""
    if expected and len(actual) != len(expected):
        return [Gap.of_mismatch(f"is one of {len(actual)} instead of {len(expected)}")]
    return list(map(measure_in_target, expected, actual, tolerances))
