"""Measuring how large each float32 value gets, in subgraphs too, by a copy that reports it."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from onnx import helper

from ..._base.limits import MIB
from ..._base.options import Feed
from ..._graph import Fact, Graph, If, Loop, Model, Node, Scan, Unknown, Value, dtypes
from ..._graph.op_kinds import REORDERING_OPS
from ..._rewrite.builder import Builder
from ..._runtime import RunError
from ..._transforms.precision.hazards import Peaks, Ranges
from ..._transforms.precision.units import is_float32
from .copies import copied, cut
from .runnable import Outputs, Runnable

_UNSEEN = -1.0  # the peak of a value that no run computed
_SMALL_FEED, _MANY_FEEDS = MIB, 16

_Run = dict[Value, float] | RunError
_PeakOf = Callable[[Builder, Value], Value | None]


def for_many_feeds(runnable: Runnable, feeds: Iterable[Feed]) -> Runnable:
    """Have a heavy model load its slices once for all the extreme inputs, if those are small."""
    sizes = (sum(getattr(each, "nbytes", 0) for each in feed.values()) for feed in feeds)
    is_small = max(sizes) <= _SMALL_FEED
    return replace(runnable, feeds_per_pass=_MANY_FEEDS) if is_small else runnable


def measure_ranges(
    runnable: Runnable, usual: Iterable[Feed], loud: Iterable[Feed], faint: Iterable[Feed]
) -> Ranges:
    """Find the largest finite magnitudes on each kind of input. Raises RunError."""
    kinds = [list(feeds) for feeds in (usual, loud, faint)]
    feeds = list(chain(*kinds))
    runs = _measure(runnable, feeds, careful=None)
    # Few values are not finite, such as masks, and measuring around those takes far longer.
    again = [(feed, run) for feed, run in zip(feeds, runs, strict=True) if _not_finite(run)]
    if again:
        careful = {value for _, run in again for value in _not_finite(run)}
        reruns = _measure(runnable, [feed for feed, _ in again], careful)
        for (_, run), rerun in zip(again, reruns, strict=True):
            if isinstance(rerun, RunError):
                raise rerun
            assert isinstance(run, dict)
            run.update(rerun)

    pending, found = iter(runs), list[Peaks]()
    for kind in kinds:
        outcomes = list(islice(pending, len(kind)))
        errors = [each for each in outcomes if isinstance(each, RunError)]
        # An extreme input on which the float32 model fails is none that float16 must be safe for.
        if errors and (not found or errors == outcomes):
            raise errors[0]
        found.append(_largest(runnable.model, outcomes))
    return Ranges(*found)


def _measure(runnable: Runnable, feeds: list[Feed], careful: set[Value] | None) -> list[_Run]:
    """Measure all values quickly, or else these values of the main graph carefully."""
    model, copy = runnable.model, copied(runnable.model)
    originals = dict(zip(copy.inputs, model.inputs, strict=True))
    originals |= zip(_inner_values(copy.graph), _inner_values(model.graph), strict=False)

    def peak_of(b: Builder, value: Value) -> Value | None:
        if careful is not None:
            return _finite_peak(b, value) if originals.get(value) in careful else None
        return _quick_peak(b, value) if b.anchor.graph is copy.graph else _finite_peak(b, value)

    vector, probed = _probe(copy.graph, model.opset, peak_of)

    def peaks_in(outputs: Outputs) -> dict[Value, float]:
        pairs = zip(probed, outputs[0].tolist(), strict=True)
        return {originals[value]: peak for value, peak in pairs if value in originals}

    with closing(runnable.with_model(cut(copy, {"peaks": vector}))) as probe:
        outcomes = probe.outcomes(feeds)
        return [each if isinstance(each, RunError) else peaks_in(each) for each in outcomes]


def _not_finite(run: _Run) -> list[Value]:
    return [] if isinstance(run, RunError) else [v for v, peak in run.items() if math.isnan(peak)]


def _largest(model: Model, runs: list[_Run]) -> Peaks:
    peaks: dict[Value, float] = {}
    for value, peak in (pair for run in runs if isinstance(run, dict) for pair in run.items()):
        if peak >= peaks.get(value, 0):
            peaks[value] = peak
    for node in model.graph.walk():
        if _keeps_the_peak(node) and node.inputs[0] in peaks:
            peaks[node.output] = peaks[node.inputs[0]]
    return peaks


def _inner_values(graph: Graph) -> Iterator[Value]:
    for node in graph.walk():
        yield from node.outputs
        for inner in node.subgraphs:
            yield from inner.inputs


def _keeps_the_peak(node: Node) -> bool:
    """Say whether its output has the elements of an input that is measured itself."""
    return node.op in REORDERING_OPS and not node.inputs[0].tensor and not node.inputs[0].stored


def _probe(graph: Graph, opset: int, peak_of: _PeakOf) -> tuple[Value, list[Value]]:
    """Add nodes that gather a vector of peaks. Return it, and the value behind each entry."""
    b, nodes = Builder(graph.exit.next, opset), list(graph)
    # No vector is empty, as each starts with an entry for a value that is none of the model's.
    pieces, probed = [_unseen(b, 1)], [Value()]

    def measure(values: Iterable[Value]) -> None:
        for value in values:
            if is_float32(value) and value.stored is None and (peak := peak_of(b, value)):
                pieces.append(peak)
                probed.append(value)

    measure(graph.inputs)
    for node in nodes:
        b.anchor = node.next
        measure(() if _keeps_the_peak(node) else node.outputs)
        if node.op in ("If", "Loop", "Scan"):
            probe_inside = _probe_branches if node.op == "If" else _probe_body
            with suppress(Unknown):  # the inside of a malformed node counts as not reached
                vector, inner = probe_inside(b, node, peak_of)
                vector.fact = Fact(dtypes.FLOAT)
                pieces.append(vector)
                probed += inner
    # onnxruntime works back from the last node. So it meets the earliest peak first, and can
    # free each value soon, rather than holding all until the end.
    b.anchor, flat = graph.exit, b.ints([-1])
    vectors = [b.Reshape(piece, flat) for piece in reversed(pieces)]
    joined = b.Concat(*reversed(vectors), axis=0)
    for node in b.added:  # a heavy model is sliced only at values of known type
        node.output.fact = Fact(dtypes.BOOL if node.op == "Less" else dtypes.FLOAT)
    return joined, probed


def _quick_peak(b: Builder, value: Value) -> Value:
    """Give the peak without a copy of the value, or NaN if an element may not be finite."""
    total = b.ReduceSum(value)
    return b.Add(b.Max(b.ReduceMax(value), b.Neg(b.ReduceMin(value))), b.Sub(total, total))


def _finite_peak(b: Builder, value: Value) -> Value:
    sizes = b.Abs(value)
    if b.opset >= 9:  # infinity is the same in float16, and would hide the rest
        is_finite = b.Less(sizes, b.constant(np.inf, dtypes.FLOAT))
        sizes = b.Where(is_finite, sizes, b.constant(0, dtypes.FLOAT))
    return b.ReduceMax(sizes)  # of nothing, it is minus infinity


def _probe_branches(b: Builder, node: Node, peak_of: _PeakOf) -> tuple[Value, list[Value]]:
    view = If(node)
    (left, in_then), (right, in_else) = (_probe(each, b.opset, peak_of) for each in view.branches)
    if_true = b.within(view.then_branch).Concat(left, _unseen(b, len(in_else)), axis=0)
    if_false = b.within(view.else_branch).Concat(_unseen(b, len(in_then)), right, axis=0)
    return view.add_output(if_true, if_false), in_then + in_else


def _probe_body(b: Builder, node: Node, peak_of: _PeakOf) -> tuple[Value, list[Value]]:
    """Have a Loop or a Scan carry the peaks so far as one more state."""
    view = Loop(node) if node.op == "Loop" else Scan(node)
    vector, probed = _probe(view.body, b.opset, peak_of)
    before = Value()
    before.declared = helper.make_tensor_type_proto(dtypes.FLOAT, [len(probed)])
    after = b.within(view.body).Max(before, vector)
    return view.add_state(_unseen(b, len(probed)), before, after), probed


def _unseen(b: Builder, count: int) -> Value:
    return b.constant([_UNSEEN] * count, dtypes.FLOAT)
