"""How large each float32 value gets, in every subgraph too. The model itself is made to tell."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from ..._base.options import Feed
from ..._graph import Fact, Graph, Node, Tensor, Value, dtypes
from ..._runtime import RunError
from ..._transforms.precision.hazards import Peaks, Ranges
from ..._transforms.precision.units import is_float32
from ..inputs.extremes import Extremes
from .copies import copied, ending_at
from .runnable import Subject

_UNSEEN = -1.0
_SAME_ELEMENTS = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


def measure_ranges(subject: Subject, feeds: Sequence[Feed], extremes: Extremes) -> Ranges:
    """The largest finite magnitudes of each value that had elements. Raises RunError."""
    model, copy = subject.model, copied(subject.model)
    originals = dict(zip(copy.inputs, model.inputs, strict=True))
    originals |= zip(_inner_values(copy.graph), _inner_values(model.graph), strict=False)
    vector, probed = _Prober(model.opset).probe(copy.graph)

    def peaks_on(some: Iterable[Feed], must_run: Callable[[Iterable[bool]], bool]) -> Peaks:
        outcomes = list(probe.outcomes(some))
        errors = [each for each in outcomes if isinstance(each, RunError)]
        if errors and not must_run(not isinstance(each, RunError) for each in outcomes):
            raise errors[0]
        vectors = [each[0] for each in outcomes if not isinstance(each, RunError)]
        largest = np.max([np.full(len(probed), _UNSEEN), *vectors], axis=0).tolist()
        pairs = zip(probed, largest, strict=True)
        peaks = {originals[v]: peak for v, peak in pairs if peak >= 0 and v in originals}
        for node in model.graph.walk():
            if _is_view(node) and node.inputs[0] in peaks:
                peaks[node.output] = peaks[node.inputs[0]]
        return peaks

    with closing(subject.like(ending_at(copy, {"peaks": vector}))) as probe:
        # An extreme input on which the float32 model fails is none that float16 must be safe for.
        return Ranges(
            peaks_on(feeds, all), peaks_on(extremes.loud(), any), peaks_on(extremes.faint(), any)
        )


def _inner_values(graph: Graph) -> Iterable[Value]:
    for node in graph:
        yield from node.outputs
        for inner in node.subgraphs:
            yield from inner.inputs
            yield from _inner_values(inner)


def _is_view(node: Node) -> bool:
    source = node.inputs[0] if node.op in _SAME_ELEMENTS else None
    return source is not None and source.tensor is None and source.stored is None


class _Prober:
    def __init__(self, opset: int) -> None:
        self._opset = opset

    def probe(self, graph: Graph) -> tuple[Value, list[Value]]:
        """Add nodes that gather a vector of peaks. Returns it, and the values that it is of."""
        # No vector is empty, as each starts with a place for a value that is none of the model's.
        pieces, probed = [_unseen(1)], [Value()]

        def measure(values: Iterable[Value], before: Node) -> None:
            for value in values:
                if is_float32(value) and value.stored is None:
                    pieces.append(self._peak(value, before))
                    probed.append(value)

        nodes = list(graph)
        measure(graph.inputs, graph.exit.next)
        for node in nodes:
            measure(() if _is_view(node) else node.outputs, node.next)
            if node.op in ("If", "Loop") or (node.op == "Scan" and self._opset > 8):
                vector, inner = self._branches(node) if node.op == "If" else self._trips(node)
                pieces.append(vector)
                probed += inner
        # onnxruntime works back from the last node. So it meets the earliest peak first, and can
        # free each value soon, rather than holding all until the end.
        flat = Value(tensor=Tensor.of([-1], dtypes.INT64))
        vectors = [_add(graph.exit, "Reshape", piece, flat) for piece in reversed(pieces)]
        return _add(graph.exit, "Concat", *reversed(vectors), axis=0), probed

    def _peak(self, value: Value, before: Node) -> Value:
        sizes = _add(before, "Abs", value)
        if self._opset >= 9:  # infinity is the same in float16, and would hide the rest
            finite = _add(before, "Less", sizes, _number(np.inf))
            finite.fact = Fact(dtypes.BOOL)
            sizes = _add(before, "Where", finite, sizes, _number(0))
        return _add(before, "ReduceMax", sizes)  # of nothing, it is minus infinity

    def _branches(self, node: Node) -> tuple[Value, list[Value]]:
        first, second = node.subgraphs
        (left, in_first), (right, in_second) = self.probe(first), self.probe(second)
        for branch, parts in (
            (first, (left, _unseen(len(in_second)))),
            (second, (_unseen(len(in_first)), right)),
        ):
            _insert_output(branch, 0, _add(branch.exit, "Concat", *parts, axis=0))
        return _first_output(node), in_first + in_second

    def _trips(self, node: Node) -> tuple[Value, list[Value]]:
        """The peaks so far become the first state."""
        body = node.subgraphs[0]
        among_inputs, among_outputs = (2, 1) if node.op == "Loop" else (0, 0)
        vector, probed = self.probe(body)
        so_far = Value()
        so_far.declared = helper.make_tensor_type_proto(dtypes.FLOAT, [len(probed)])
        body.inputs.insert(among_inputs, so_far)
        _insert_output(body, among_outputs, _add(body.exit, "Max", so_far, vector))
        inputs = [*node.inputs, *(Value.omitted() for _ in range(among_inputs - len(node.inputs)))]
        inputs.insert(among_inputs, _unseen(len(probed)))
        node.set_inputs(inputs)
        return _first_output(node), probed


def _add(before: Node, op: str, *inputs: Value, **attributes: Any) -> Value:
    assert before.graph
    result = before.graph.insert(Node(op, inputs, 1, attributes), before).output
    result.fact = Fact(dtypes.FLOAT)
    return result


def _number(number: float) -> Value:
    return Value(tensor=Tensor.of(number, dtypes.FLOAT))


def _unseen(count: int) -> Value:
    return Value(tensor=Tensor.of([_UNSEEN] * count, dtypes.FLOAT))


def _insert_output(graph: Graph, place: int, value: Value) -> None:
    outputs, ports = list(graph.outputs), list(graph.declared_outputs)
    outputs.insert(place, value)
    ports.insert(place, ValueInfoProto())
    graph.set_outputs(outputs, ports)


def _first_output(node: Node) -> Value:
    value = Value()
    value.producer, value.fact = node, Fact(dtypes.FLOAT)
    node.outputs.insert(0, value)
    return value
