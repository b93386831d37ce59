"""How far a float16 model is from the float32 one.

onnxruntime's CPU computes float16 ops in float32 and drops the Casts between them, so it shows no
overflow. Here each result is rounded to float16, as a runtime with float16 kernels would.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Checks, Feed
from ..._dims import Source
from ..._graph import Model, Node, Value, ancestors, dtypes, extract
from ..._runtime import RunError
from ..inputs.extremes import Extremes
from ..running.runnable import Outputs, inner_values
from ..running.widening import widened
from .gaps import Gap, widest
from .reference import Reference
from .tolerances import float16_gap

_STEP_FUNCTIONS = ("Ceil", "Floor", "Hardmax", "Mod", "Round", "Sign")


class Reading(NamedTuple):
    """The widest gap of each value that was compared, by its name."""

    gaps: dict[str, Gap]

    @property
    def faults(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if not gap.close]

    @property
    def noise(self) -> float:
        """The largest error, as a share of its value's size."""
        shares = (g.typical / g.signal if g.signal else g.largest for g in self.gaps.values())
        return max(shares, default=0.0)


class ErrorMeter:
    def __init__(
        self, reference: Reference, model: Model, checks: Checks, extremes: Extremes
    ) -> None:
        """`model` is the simplified one in float32, whose names the candidates share."""
        self._reference, self._model, self._checks = reference, model, checks
        self._feeds = [trial.feed for trial in reference.trials]
        self._extremes = extremes
        self.decisions = [node for node in model.graph if any(map(_decides, node.walk()))]

    def at_outputs(self, candidate: Model) -> Reading:
        expected = [trial.outputs for trial in self._reference.trials]
        return self._compare(candidate, self._feeds, self._reference.names, expected)

    def between_decisions(self, candidate: Model) -> Reading:
        """With each ranking, threshold and rounding decided as in float32.

        Any error tips a close decision, and all that follows then differs. So the numbers that go
        into the decisions are compared, and those that come of the same decisions.
        """
        if not self.decisions:
            return self.at_outputs(candidate)
        twins = {value.name: value for node in candidate.graph for value in node.outputs}
        decided, compared, runs = self._decided
        forced = {name: twins[name] for name in decided if name in twins}
        makers = {value.producer for value in forced.values()}
        ends = {name: twins[name] for name in compared if name in twins}
        if not ends:
            return self.at_outputs(candidate)
        needed = set(ancestors(ends.values(), set(candidate.graph) - makers))
        inputs = {value.name: value for value in candidate.inputs} | forced
        cut = extract((n for n in candidate.graph if n in needed), inputs, ends, candidate.header)
        pairs = zip(self._feeds, runs, strict=True)
        feeds = [{**feed, **{name: run[name] for name in forced}} for feed, run in pairs]
        return self._compare(cut, feeds, list(ends), [[run[n] for n in ends] for run in runs])

    def on_extremes(self, candidate: Model) -> Reading:
        """Outputs that are finite in float32 must stay so. Few models are accurate out there."""
        gaps = {}
        finite = self._finiteness(widened(candidate, dtypes.FLOAT16), _widened)
        for before, after in zip(self._finite_in_float32, finite, strict=True):
            for name in before - after:
                fault = "is not finite for some inputs up to pixel range"
                gaps[name] = Gap(np.inf, np.inf, close=False, fault=fault)
        return Reading(gaps)

    @cached_property
    def _finite_in_float32(self) -> list[set[str]]:
        return self._finiteness(self._model, lambda elements: elements)

    def _finiteness(self, model: Model, adapt: Callable[[Any], Any]) -> list[set[str]]:
        """For each extreme input, the names of the outputs that are finite."""
        names = self._reference.names
        extremes = chain(self._extremes.loud(), self._extremes.faint())
        feeds = ({name: adapt(each) for name, each in feed.items()} for feed in extremes)
        with closing(self._reference.subject.like(model)) as subject:
            runs = ([] if isinstance(run, RunError) else run for run in subject.outcomes(feeds))
            return [{n for n, y in zip(names, run, strict=False) if _is_finite(y)} for run in runs]

    def check_runs(self, candidate: Model) -> None:
        """As it is written. Raises RunError."""
        self._reference.subject.like(candidate).run(self._feeds)

    @cached_property
    def _decided(self) -> tuple[list[str], list[str], list[dict[str, Any]]]:
        """The names of the decisions' results and of what to compare, and all their elements."""
        decided = {v.name: v for node in self.decisions for v in node.outputs if not v.absent}
        weighed = (v for node in self.decisions for v in node.reads() if _is_float_data(v))
        ends = (*weighed, *self._model.graph.outputs)
        compared = {v.name: v for v in ends if v.producer and v.name not in decided}
        values = decided | compared
        subject = self._reference.subject.like(self._model)
        runs = inner_values(subject, list(values.values()), self._feeds)
        return list(decided), list(compared), [dict(zip(values, run, strict=True)) for run in runs]

    def _compare(
        self, model: Model, feeds: Sequence[Feed], names: list[str], expected: Sequence[Outputs]
    ) -> Reading:
        rounding = self._reference.subject.like(widened(model, dtypes.FLOAT16))
        try:
            runs = rounding.run({k: _widened(v) for k, v in feed.items()} for feed in feeds)
        except RunError as error:
            failed = Gap(np.inf, np.inf, close=False, fault=f"cannot be computed: {error}")
            return Reading(dict.fromkeys(names, failed))
        rows = [
            [self._gap(*pair) for pair in zip(wanted, run, strict=True)]
            for wanted, run in zip(expected, runs, strict=True)
        ]
        return Reading(dict(zip(names, map(widest, zip(*rows, strict=True)), strict=True)))

    def _gap(self, expected: Any, actual: Any) -> Gap:
        if all(getattr(each, "shape", ())[:1] == (0,) for each in (expected, actual)):
            return Gap()  # after no trip, a Loop's stack may have any inner sizes
        return float16_gap(_widened(expected), actual, self._checks)


def _widened(elements: Any) -> Any:
    is_half = isinstance(elements, np.ndarray) and elements.dtype == np.float16
    return elements.astype(np.float32) if is_half else elements


def _is_finite(elements: Any) -> bool:
    is_float = isinstance(elements, np.ndarray) and elements.dtype.kind == "f"
    return not is_float or bool(np.isfinite(elements).all())


def _is_float_data(value: Value) -> bool:
    return value.fact.dtype in dtypes.FLOATS and value.source == Source.DATA


def _decides(node: Node) -> bool:
    """Whether a slight change of its input may change its result by a whole step."""
    if node.op in ("Shape", "Size") or node.subgraphs or not any(map(_is_float_data, node.inputs)):
        return False
    is_discrete = any(value.fact.dtype in dtypes.INTEGER_RANGES for value in node.outputs)
    return is_discrete or node.op in _STEP_FUNCTIONS
