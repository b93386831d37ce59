"""Measuring how large each float32 value gets, in subgraphs too, by a copy that reports it."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

import numpy as np
from onnx import helper

from ..._base.options import Feed
from ..._graph import Fact, Graph, If, Loop, Node, Scan, Unknown, Value, dtypes
from ..._graph.op_kinds import REORDERING_OPS
from ..._rewrite.builder import Builder
from ..._runtime import RunError
from ..._transforms.precision.hazards import Peaks, Ranges
from ..._transforms.precision.units import is_float32
from .copies import copied, cut
from .runnable import Runnable

_UNSEEN = -1.0  # the peak of a value that no run computed


def measure_ranges(
    runnable: Runnable, usual: Iterable[Feed], loud: Iterable[Feed], faint: Iterable[Feed]
) -> Ranges:
    """Find the largest finite magnitudes on each kind of input. Raises RunError."""
    model, copy = runnable.model, copied(runnable.model)
    originals = dict(zip(copy.inputs, model.inputs, strict=True))
    originals |= zip(_inner_values(copy.graph), _inner_values(model.graph), strict=False)
    vector, probed = _probe(copy.graph, model.opset)

    def peaks_on(feeds: Iterable[Feed]) -> Peaks:
        outcomes = list(probe.outcomes(feeds))
        errors = [each for each in outcomes if isinstance(each, RunError)]
        vectors = [each[0] for each in outcomes if not isinstance(each, RunError)]
        # An extreme input on which the float32 model fails is none that float16 must be safe for.
        if errors and (feeds is usual or not vectors):
            raise errors[0]
        largest = np.max([np.full(len(probed), _UNSEEN), *vectors], axis=0).tolist()
        pairs = zip(probed, largest, strict=True)
        peaks = {originals[v]: peak for v, peak in pairs if peak >= 0 and v in originals}
        for node in model.graph.walk():
            if _keeps_the_peak(node) and node.inputs[0] in peaks:
                peaks[node.output] = peaks[node.inputs[0]]
        return peaks

    with closing(runnable.with_model(cut(copy, {"peaks": vector}))) as probe:
        return Ranges(peaks_on(usual), peaks_on(loud), peaks_on(faint))


def _inner_values(graph: Graph) -> Iterator[Value]:
    for node in graph.walk():
        yield from node.outputs
        for inner in node.subgraphs:
            yield from inner.inputs


def _keeps_the_peak(node: Node) -> bool:
    """Say whether its output has the elements of an input that is measured itself."""
    return node.op in REORDERING_OPS and not node.inputs[0].tensor and not node.inputs[0].stored


def _probe(graph: Graph, opset: int) -> tuple[Value, list[Value]]:
    """Add nodes that gather a vector of peaks. Return it, and the value behind each entry."""
    b, nodes = Builder(graph.exit.next, opset), list(graph)
    # No vector is empty, as each starts with an entry for a value that is none of the model's.
    pieces, probed = [_unseen(b, 1)], [Value()]

    def measure(values: Iterable[Value]) -> None:
        for value in values:
            if is_float32(value) and value.stored is None:
                pieces.append(_peak(b, value))
                probed.append(value)

    measure(graph.inputs)
    for node in nodes:
        b.anchor = node.next
        measure(() if _keeps_the_peak(node) else node.outputs)
        if node.op in ("If", "Loop", "Scan"):
            probe_inside = _probe_branches if node.op == "If" else _probe_body
            with suppress(Unknown):  # the inside of a malformed node counts as not reached
                vector, inner = probe_inside(b, node)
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


def _peak(b: Builder, value: Value) -> Value:
    sizes = b.Abs(value)
    if b.opset >= 9:  # infinity is the same in float16, and would hide the rest
        is_finite = b.Less(sizes, b.constant(np.inf, dtypes.FLOAT))
        sizes = b.Where(is_finite, sizes, b.constant(0, dtypes.FLOAT))
    return b.ReduceMax(sizes)  # of nothing, it is minus infinity


def _probe_branches(b: Builder, node: Node) -> tuple[Value, list[Value]]:
    view = If(node)
    (left, in_then), (right, in_else) = (_probe(each, b.opset) for each in view.branches)
    if_true = b.within(view.then_branch).Concat(left, _unseen(b, len(in_else)), axis=0)
    if_false = b.within(view.else_branch).Concat(_unseen(b, len(in_then)), right, axis=0)
    return view.add_output(if_true, if_false), in_then + in_else


def _probe_body(b: Builder, node: Node) -> tuple[Value, list[Value]]:
    """Have a Loop or a Scan carry the peaks so far as one more state."""
    view = Loop(node) if node.op == "Loop" else Scan(node)
    vector, probed = _probe(view.body, b.opset)
    before = Value()
    before.declared = helper.make_tensor_type_proto(dtypes.FLOAT, [len(probed)])
    after = b.within(view.body).Max(before, vector)
    return view.add_state(_unseen(b, len(probed)), before, after), probed


def _unseen(b: Builder, count: int) -> Value:
    return b.constant([_UNSEEN] * count, dtypes.FLOAT)
