"""Keeping a model loadable when a subgraph that never runs does not fit the shapes around it.

onnxruntime infers shapes in every subgraph, and refuses the file if one node fails. The original
passed because its shapes were still hidden behind arithmetic.
"""

from onnx import helper

from ..._graph import Fact, Graph, Node, Tensor, Value, dtypes
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.queries import UNARY_OPS
from ..._shapes import onnx_refuses


def hide_unfit_shapes(gate: Gate) -> None:
    """For what `drop-impossible-branch` leaves: loop bodies, and faults that only onnx sees."""
    opset = gate.profile.opset
    for graph in list(gate.model.graph.graphs())[1:]:
        for node in graph:
            if node.op not in UNARY_OPS and onnx_refuses(node, opset):
                _hide_inputs(node, gate)


def _hide_inputs(node: Node, gate: Gate) -> None:
    tensors = [value for value in dict.fromkeys(node.inputs) if value.fact.shape is not None]
    for hidden in (tensors[:1], tensors):
        if not onnx_refuses(node, gate.profile.opset, hidden):
            patch = gate.patch(node)
            for value in hidden:
                patch.rewire(node, value, _without_shape(value, patch))
            gate.commit("hide-unfit-shapes", patch, required=True)
            return


def _without_shape(value: Value, patch: Patch) -> Value:
    """The value, carried through a Loop of no trips. No runtime folds that or infers its shape."""
    body = Graph()
    body.inputs = [_typed(dtypes.INT64, ()), _typed(dtypes.BOOL, ()), _typed(value.fact.dtype)]
    body.set_outputs(body.inputs[1:])
    no_trips, going = (Value(tensor=Tensor.of(each)) for each in (0, True))
    carried = patch.insert(Node("Loop", [no_trips, going, value], 1, {"body": body})).output
    carried.fact = Fact(value.fact.dtype)
    return carried


def _typed(dtype: int, shape: tuple[int, ...] | None = None) -> Value:
    value = Value()
    value.fact, value.declared = Fact(dtype, shape), helper.make_tensor_type_proto(dtype, shape)
    return value
