"""Workarounds, made last of all, for runtimes that misread or refuse a valid model."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from onnx import helper

from .._graph import Fact, Graph, Node, Tensor, Value, dtypes, inherit
from .._graph.op_kinds import POOLING_OPS, REDUCTION_OPS, UNARY_OPS
from .._rewrite.gate import Gate
from .._rewrite.mistakes import disagree
from .._rewrite.patch import Patch
from .._shapes import infer_with_onnx, onnx_refuses
from .passes import EMPTY_CONSTANTS

# Here an empty constant is how an input is left out, and converters look for just that.
_MEANS_ABSENT = REDUCTION_OPS | {"Expand", "Reshape", "Resize", "Split", "Squeeze", "Upsample"}
# onnxruntime's kernels for these may give other sizes than onnx infers.
_DISPUTED = POOLING_OPS | {"ConvTranspose", "Range", "Resize", "STFT", "Upsample"}
_UNEVEN_BRANCHES_SINCE = 11
_HIDE_SHAPES = "hide-unfit-shapes"


def make_portable(gate: Gate) -> None:
    _spell_out_empty_constants(gate)
    _hide_zero_divisors(gate)
    _hide_unfit_shapes(gate)


def _hide_zero_divisors(gate: Gate) -> None:
    """onnxruntime refuses a constant divisor of 0, even in a branch that never runs."""
    for graph in list(gate.model.graph.graphs())[1:]:
        for node in graph:
            divisor = node.inputs[1].tensor if node.op in ("Div", "Mod") else None
            if divisor and divisor.dtype in dtypes.INTEGER_RANGES and not divisor.array().all():
                patch = gate.patch(node)
                with patch.without_folding():
                    patch.rewire(node, node.inputs[1], patch.Identity(node.inputs[1]))
                gate.commit("hide-zero-divisor", patch, required=True)


def _spell_out_empty_constants(gate: Gate) -> None:
    """OpenVINO reads a constant of no elements as a scalar, but gets ConstantOfShape right."""
    if gate.profile.opset < 9:  # it has no ConstantOfShape
        return
    for graph in list(gate.model.graph.graphs()):
        readers: dict[Value, list[Node]] = {}
        for node in (*graph, graph.exit):
            for value in node.inputs:
                if _is_empty_data(value, node):
                    readers.setdefault(value, []).append(node)
        first = next(iter(graph), graph.exit)  # the one place that a second run finds again
        for empty, nodes in readers.items():
            patch = gate.patch(nodes[0])
            patch.anchor = first
            fill = patch.insert(_fill_like(empty))
            for node in nodes:
                patch.rewire(node, empty, fill.output)
            if gate.profile.violations(fill):  # nothing will fold it now
                patch.discard()
            else:
                gate.commit(EMPTY_CONSTANTS, patch)


def _is_empty_data(value: Value, user: Node) -> bool:
    tensor = value.tensor
    if tensor is None or tensor.size or tensor.dtype not in dtypes.NATIVE:
        return False
    if not user.is_standard or user.kept or user.op == "ConstantOfShape":
        return False
    return not (user.op in _MEANS_ABSENT and value in user.inputs[1:])


def _fill_like(empty: Value) -> Node:
    tensor = empty.constant
    shape = Value("empty_shape", Tensor.of(tensor.shape, dtypes.INT64))
    node = Node("ConstantOfShape", [shape], 1, {"value": Tensor.of(np.zeros(1), tensor.dtype)})
    inherit(node.output, empty)
    return node


def _hide_unfit_shapes(gate: Gate) -> None:
    """Keep a model loadable when folding reveals shapes that onnx's inference refuses.

    onnxruntime infers shapes in every graph, and refuses the file if one node fails. The original
    passed because its shapes were still hidden behind arithmetic. `drop-impossible-branch` removes
    most such nodes, but not those in loop bodies, nor the faults that only onnx sees.
    """
    opset, main = gate.profile.opset, gate.model.graph
    never_runs = gate.facts.contradiction is not None and len(gate.journal) > 0
    true_facts: dict[Value, Fact] = {}  # of the values that have the loader's facts meanwhile
    for node in list(main.walk()):
        is_misled = not true_facts.keys().isdisjoint(node.inputs)
        is_suspect = is_misled or never_runs or node.graph is not main
        # untestable: only shortcuts, since onnx refuses no other node
        if is_suspect and node.op not in UNARY_OPS and onnx_refuses(node, opset):
            _hide_inputs(node, gate)
            continue
        is_old_if = node.op == "If" and opset < _UNEVEN_BRANCHES_SINCE
        if not (is_old_if or is_misled or node.op in _DISPUTED):  # untestable: only a shortcut
            continue
        for value, claimed in (_old_if_facts if is_old_if else _loader_facts)(node, gate):
            if (seen := _with_static_sizes(value.fact, claimed)).shape != value.fact.shape:
                true_facts.setdefault(value, value.fact)
                value.fact = seen
    for value, fact in true_facts.items():
        value.fact = fact


def _loader_facts(node: Node, gate: Gate) -> Iterable[tuple[Value, Fact]]:
    """Return what onnx infers for the outputs, if it may claim sizes that we do not know."""
    if not node.is_standard or all(v.fact.static_shape is not None for v in node.outputs):
        return ()
    gate.facts.context.node = node
    inferred = infer_with_onnx(node, gate.facts.context, gate.profile.opset)
    return zip(node.outputs, inferred, strict=False)


def _old_if_facts(node: Node, gate: Gate) -> Iterator[tuple[Value, Fact]]:
    """An old If gets the static sizes of both branches, so those that conflict are hidden."""
    branches = zip(node.outputs, *(graph.outputs for graph in node.subgraphs), strict=False)
    for index, (result, then, other) in enumerate(branches):
        if not disagree(then.fact, other.fact):
            yield from ((result, then.fact), (result, other.fact))
            continue
        for graph in node.subgraphs:
            patch, outputs = gate.patch(graph.exit), list(graph.outputs)
            outputs[index] = _without_shape(patch, outputs[index])
            patch.then(partial(graph.exit.set_inputs, outputs))
            gate.commit(_HIDE_SHAPES, patch, required=True)


def _with_static_sizes(ours: Fact, claimed: Fact) -> Fact:
    if ours.shape is None or claimed.shape is None or ours.rank != claimed.rank:
        return ours
    pairs = zip(ours.shape, claimed.shape, strict=True)
    return ours.with_shape(
        other if type(other) is int and type(own) is not int else own for own, other in pairs
    )


def _hide_inputs(node: Node, gate: Gate) -> None:
    tensors = [value for value in dict.fromkeys(node.inputs) if value.fact.shape is not None]
    for hidden in (tensors[:1], tensors):
        if not onnx_refuses(node, gate.profile.opset, hidden):
            patch = gate.patch(node)
            for value in hidden:
                patch.rewire(node, value, _without_shape(patch, value))
            gate.commit(_HIDE_SHAPES, patch, required=True)
            return


def _without_shape(b: Patch, value: Value) -> Value:
    """Carry a value through a Loop of no iterations, whose shape no runtime folds or infers."""
    body = Graph()
    body.inputs = [_typed(dtypes.INT64, ()), _typed(dtypes.BOOL, ()), _typed(value.fact.dtype)]
    body.set_outputs(body.inputs[1:])
    inputs = [b.ints(0), b.constant(True), value]
    carried = b.insert(Node("Loop", inputs, 1, {"body": body})).output
    carried.fact = Fact(value.fact.dtype)
    return carried


def _typed(dtype: int, shape: tuple[int, ...] | None = None) -> Value:
    value = Value()
    value.fact, value.declared = Fact(dtype, shape), helper.make_tensor_type_proto(dtype, shape)
    return value
