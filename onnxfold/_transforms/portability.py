"""Last touches for runtimes that misread valid models."""

import numpy as np

from .._graph import Node, Tensor, Value, dtypes, inherit
from .._rewrite.gate import Gate
from .loading import hide_unfit_shapes
from .passes import EMPTY_CONSTANTS

# Here an empty constant is how an input is left out, and converters look for just that.
_MEANS_ABSENT = ("Resize", "Upsample", "Reshape", "Expand", "ConstantOfShape", "Squeeze", "Split")


def make_portable(gate: Gate) -> None:
    _spell_out_empty_constants(gate)
    _hide_zero_divisors(gate)
    hide_unfit_shapes(gate)


def _hide_zero_divisors(gate: Gate) -> None:
    """onnxruntime refuses to load a constant one, even in a branch that never runs."""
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
    if gate.profile.opset < 9:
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
    means_absent = user.op in _MEANS_ABSENT or user.op.startswith("Reduce")
    return not (means_absent and value in user.inputs[1:])


def _fill_like(empty: Value) -> Node:
    tensor = empty.constant
    shape = Value("empty_shape", Tensor.of(tensor.shape, dtypes.INT64))
    node = Node("ConstantOfShape", [shape], 1, {"value": Tensor.of(np.zeros(1), tensor.dtype)})
    inherit(node.output, empty)
    return node
