"""Measuring how far a float16 model is from the float32 one, and finding the nodes at fault.

onnxruntime's CPU computes float16 ops in float32 and drops the Casts between them, so it shows no
overflow. Here each result is rounded to float16, as a runtime with float16 kernels would.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._base.options import Feed
from ..._dims import Source
from ..._graph import Model, Node, Value, dtypes
from ..._graph.op_kinds import SHAPE_OPS
from ..._runtime import RunError
from ..inputs.extremes import Extremes
from ..running.copies import by_name, cut, in_float32, node_outputs
from ..running.ranges import for_many_feeds
from .gaps import Gap, arrays_in, gaps_between, is_float, measure_float16, widest
from .reference import Example, Reference
from .tolerances import Tolerance

_Item = TypeVar("_Item")

_STEP_FUNCTIONS = ("Ceil", "Floor", "Hardmax", "Mod", "Round", "Sign")
_UNSWAYED = SHAPE_OPS | {"IsInf", "IsNaN"}
_MAX_RUNS = 20  # of the model, on one input, to find the noisy nodes


class Errors(NamedTuple):
    """The widest gap of each value that was compared, by its name."""

    gaps: dict[str, Gap]
    trial: int = 0  # the index of the noisiest input, which is enough for a search

    @property
    def misses(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if not gap.is_close]

    @property
    def noise(self) -> float:
        """The largest error, as a share of its value's size."""
        return max(map(_noise, self.gaps.values()), default=0.0)


def _noise(gap: Gap) -> float:
    return gap.typical / gap.signal if gap.signal else gap.largest


class ErrorMeter:
    """Measures the errors of float16 copies of one model. Any method may raise RunError."""

    def __init__(
        self, reference: Reference, model: Model, tolerance: Tolerance, extremes: Extremes
    ) -> None:
        """`model` is the simplified one in float32, whose names the copies share."""
        self._reference, self._model, self._extremes = reference, model, extremes
        self._runnable = reference.original.with_model
        self._gap_of = partial(measure_float16, tolerance=tolerance)
        self.decisions = [node for node in model.graph if any(map(_decides, node.walk()))]

    def at_outputs(self, candidate: Model, only: int | None = None) -> Errors:
        """Measure on all examples, or on the one that is the `trial` of earlier errors."""
        return self._compare(candidate, self._reference.examples, only)

    def between_decisions(self, candidate: Model, only: int | None = None) -> Errors:
        """Measure with each ranking, threshold and rounding decided as in float32.

        Any error tips a close decision, and all that follows then differs. So the numbers that go
        into the decisions are compared, and those that come of the same decisions.
        """
        twins = node_outputs(candidate.graph)
        fed = {name: twins[name] for name in node_outputs(self.decisions) if name in twins}
        ends = {name: twins[name] for name in self._around_decisions if name in twins}
        if not self.decisions or not ends:
            return self.at_outputs(candidate, only)
        examples = [
            Example({**feed, **{name: run[name] for name in fed}}, [run[name] for name in ends])
            for feed, run in zip(self._reference.feeds, self._float32_values, strict=True)
        ]
        return self._compare(cut(candidate, ends, fed), examples, only, list(ends))

    def on_extremes(self, candidate: Model, only: int | None = None) -> Errors:
        """Ask only that what is finite in float32 stays so. Few models are accurate out there."""
        feeds = _chosen(self._extreme_feeds, only)
        rounding = in_float32(candidate, dtypes.FLOAT16)
        finite = self._finite_outputs(rounding, map(_widened_feed, feeds.values()))
        lost = {
            index: self._finite_in_float32[index] - names
            for index, names in zip(feeds, finite, strict=True)
            if not names.issuperset(self._reference.names)
        }
        gap = Gap.of_mismatch("is not finite for some inputs up to pixel range")
        gaps = {n: gap for n in self._reference.names if any(n in each for each in lost.values())}
        return Errors(gaps, max(lost, key=lambda index: len(lost[index]), default=0))

    def run_as_written(self, candidate: Model) -> None:
        self._runnable(candidate).run(self._reference.feeds)

    @cached_property
    def _extreme_feeds(self) -> list[Feed]:
        return [*self._extremes.loud(), *self._extremes.faint()]

    @cached_property
    def _finite_in_float32(self) -> list[set[str]]:
        return self._finite_outputs(self._model, self._extreme_feeds)

    def _finite_outputs(self, model: Model, feeds: Iterable[Feed]) -> list[set[str]]:
        """Name the outputs that are finite, for each feed."""
        names = self._reference.names
        with closing(for_many_feeds(self._runnable(model), self._reference.feeds)) as runnable:
            runs = ([] if isinstance(run, RunError) else run for run in runnable.outcomes(feeds))
            return [{n for n, y in zip(names, run, strict=False) if _is_finite(y)} for run in runs]

    @cached_property
    def _around_decisions(self) -> dict[str, Value]:
        """The floats that go into a decision, and the outputs that no decision gives."""
        weighed = (v for node in self.decisions for v in node.reads() if _is_float_data(v))
        computed = (value for value in (*weighed, *self._model.graph.outputs) if value.producer)
        return by_name(value for value in computed if value.producer not in self.decisions)

    @cached_property
    def _float32_values(self) -> list[dict[str, Any]]:
        values = node_outputs(self.decisions) | self._around_decisions
        runs = self._runnable(self._model).inner_values([*values.values()], self._reference.feeds)
        return [dict(zip(values, run, strict=True)) for run in runs]

    def _compare(
        self, model: Model, examples: Sequence[Example], only: int | None, names: Iterable[str] = ()
    ) -> Errors:
        names, original = names or self._reference.names, self._reference.original
        rounding, chosen = (
            self._runnable(in_float32(model, dtypes.FLOAT16)),
            _chosen(examples, only),
        )
        try:
            runs = rounding.run(_widened_feed(example.feed) for example in chosen.values())
        except RunError as error:
            return Errors(dict.fromkeys(names, Gap.of_mismatch(f"cannot be computed: {error}")))
        rows = {
            index: gaps_between([*map(_widened, example.outputs)], run, original, self._gap_of)
            for (index, example), run in zip(chosen.items(), runs, strict=True)
        }
        gaps = dict(zip(names, map(widest, zip(*rows.values(), strict=True)), strict=True))
        return Errors(gaps, max(rows, key=lambda index: max(map(_noise, rows[index]), default=0)))


def _chosen(items: Sequence[_Item], only: int | None) -> dict[int, _Item]:
    return {index: item for index, item in enumerate(items) if only in (None, index)}


def noisiest(
    items: Sequence[_Item],
    noise: float,
    noise_of: Callable[[Sequence[_Item]], float],
    suffices: Callable[[list[_Item]], bool],
) -> list[_Item]:
    """Return items to leave out until that suffices. `noise` is that of all of them together.

    The noisiest stretch of items is halved until it is one item. After `_MAX_RUNS`, a bisection
    leaves out as few pieces of the stretches as will do.
    """
    stretches, left_out, runs = [(noise, items)], list[_Item](), 0
    while stretches and runs < _MAX_RUNS:
        stretches.sort(key=lambda stretch: stretch[0])
        noise, worst = stretches.pop()
        runs += 1
        if len(worst) == 1:
            left_out += worst
            if suffices(left_out):
                return left_out
            continue
        first, second = worst[: len(worst) // 2], worst[len(worst) // 2 :]
        of_first = noise_of(first)
        if 2 * of_first >= noise:  # or else it is nearly all the second's, since squares add up
            noise, runs = noise_of(second), runs + 1
        stretches += [(of_first, first), (noise, second)]

    if not stretches:
        return left_out
    stretches.sort(key=lambda stretch: -stretch[0] / math.sqrt(len(stretch[1])))
    size = math.ceil(len(items) / _MAX_RUNS)
    pieces = (list(s[at : at + size]) for _, s in stretches for at in range(0, len(s), size))
    growing = list(accumulate(pieces, initial=left_out))
    return growing[bisect_left(growing, True, 1, len(growing) - 1, key=suffices)]


def _widened(elements: Any) -> Any:
    is_half = is_float(elements) and elements.dtype == np.float16
    return elements.astype(np.float32) if is_half else elements


def _widened_feed(feed: Feed) -> Feed:
    return {name: _widened(elements) for name, elements in feed.items()}


def _is_finite(output: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays_in(output) if is_float(array))


def _is_float_data(value: Value) -> bool:
    return value.fact.dtype in dtypes.FLOATS and value.source == Source.DATA


def _decides(node: Node) -> bool:
    """Say whether a slight change of its input may change its result by a whole step."""
    if node.op in _UNSWAYED or node.subgraphs or not any(map(_is_float_data, node.inputs)):
        return False
    is_discrete = any(value.fact.dtype in dtypes.INTEGER_RANGES for value in node.outputs)
    return is_discrete or node.op in _STEP_FUNCTIONS
