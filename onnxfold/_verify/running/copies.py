"""Copies of a model that verification may change."""

from collections.abc import Iterable, Mapping

import numpy as np
from onnx import TensorProto, TypeProto

from ..._graph import (
    Graph,
    Model,
    Node,
    Tensor,
    Value,
    ancestors,
    dtypes,
    extract,
    meanings_in,
    seal,
    use_replaced_nodes,
)
from ..._graph.op_kinds import SELECTING_OPS
from ..._rewrite.builder import Builder
from ..._runtime import RunError

# Their results are elements of their inputs, or of subgraphs, and so are rounded already.
_NEVER_ROUNDING = SELECTING_OPS | {"If", "Loop", "Neg", "Scan"}
_WEIGHTS_AND_ZEROS = {
    "MatMulInteger": [(1, 3)],
    "QLinearConv": [(3, 5)],
    "QLinearMatMul": [(3, 5)],
    "com.microsoft::DynamicQuantizeLSTM": [(1, 9), (2, 11)],
    "com.microsoft::DynamicQuantizeMatMul": [(1, 3)],
    "com.microsoft::MatMulIntegerToFloat": [(1, 5)],
    "com.microsoft::QGemm": [(3, 5)],
}
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "stash_type", "softmax_precision")


def copied(model: Model) -> Model:
    """Return a copy with every node, in the same order. The outputs lose their names."""
    outputs = {f"output:{index}": value for index, value in enumerate(model.graph.outputs)}
    return extract(model.graph, by_name(model.inputs), outputs, model.header)


def with_same_outputs(model: Model) -> Model:
    """Return a copy whose outputs keep their names."""
    copy = copied(model)
    for twin, output in zip(copy.graph.declared_outputs, model.graph.declared_outputs, strict=True):
        twin.name = output.name
    seal(copy)
    return copy


def without_custom_nodes(model: Model) -> Model:
    """Return the model, or a copy in which the nodes that custom nodes replaced are back."""
    if not (opsets := {meaning.opset for meaning in meanings_in(model)}):
        return model
    if opsets != {model.opset}:
        raise RunError(f"what a custom node replaced has no form in opset {model.opset}.")
    copy = with_same_outputs(model)
    use_replaced_nodes(copy)
    return copy


def cut(model: Model, outputs: Mapping[str, Value], inputs: Mapping[str, Value] = {}) -> Model:
    """Return a copy of the nodes that `outputs` need. It takes `inputs` after the model's own."""
    cut_off = {value.producer for value in inputs.values()}
    needed = set(ancestors(outputs.values(), set(model.graph) - cut_off))
    nodes = (node for node in model.graph if node in needed)
    return extract(nodes, {**by_name(model.inputs), **inputs}, outputs, model.header)


def by_name(values: Iterable[Value]) -> dict[str, Value]:
    return {value.name: value for value in values if not value.absent}


def node_outputs(nodes: Iterable[Node]) -> dict[str, Value]:
    return by_name(value for node in nodes for value in node.outputs)


def signed_weights(model: Model) -> list[tuple[Node, int, int]]:
    """List the products with int8 weights, and the positions of those and of their zero point."""
    return [
        (node, weights, zero)
        for node in model.graph.walk()
        for weights, zero in _WEIGHTS_AND_ZEROS.get(node.op, ())
        if (given := node.input(weights)) and given.tensor
        if given.tensor.dtype == TensorProto.INT8
        if node.inputs[0].fact.dtype != TensorProto.INT8
        if (offset := node.input(zero)) is None or offset.tensor
    ]


def with_unsigned_weights(model: Model) -> Model:
    """Return the model, or a copy that has its int8 weights and their zero points as uint8.

    On x86 without VNNI, onnxruntime's sums of uint8 times int8 saturate, and so are wrong.
    """
    if not signed_weights(model):
        return model
    copy = with_same_outputs(model)
    for node, *positions in signed_weights(copy):
        inputs = list(node.inputs)
        inputs += [Value.omitted() for _ in range(len(inputs), positions[1] + 1)]
        for at in positions:
            levels = np.int8(0) if inputs[at].absent else inputs[at].constant.array()
            inputs[at] = Value(tensor=Tensor.of(levels.astype(np.int16) + 128, dtypes.UINT8))
        node.set_inputs(inputs)
    seal(copy)
    return copy


def has_bfloat16(model: Model) -> bool:
    nodes = (*model.graph.walk(), model.graph.exit)
    values = (*model.inputs, *(value for node in nodes for value in node.inputs))
    return any(value.fact.dtype == dtypes.BFLOAT16 for value in values)


def in_float32(model: Model, narrow: int) -> Model:
    """Return a copy that computes in float32, and round each result as a 16-bit type would.

    onnxruntime has few kernels for those types, and hides float16's overflows.
    """
    copy = copied(model)
    for graph in list(copy.graph.graphs()):
        _widen(graph, narrow, Builder(graph.exit, model.opset))
    seal(copy)
    return copy


def _widen(graph: Graph, narrow: int, b: Builder) -> None:
    def cast(value: Value, dtype: int, before: Node) -> Value:
        b.anchor = before
        result = b.Cast(value, to=dtype)
        result.fact = value.fact._replace(dtype=dtype)
        return result

    for value in (value for value in graph.inputs if value.fact.dtype == narrow):
        value.fact = value.fact._replace(dtype=dtypes.FLOAT)
    for value in graph.inputs:
        value.declared = value.declared and _widened_type(value.declared, narrow)
    for output in graph.declared_outputs:
        if output.HasField("type"):
            output.type.CopyFrom(_widened_type(output.type, narrow))
    for node in (*graph, graph.exit):
        for value in dict.fromkeys(node.inputs):
            held = value.tensor or value.stored
            if isinstance(held, Tensor) and held.dtype == narrow:
                node.replace_input(value, cast(value, dtypes.FLOAT, node))
        for name, attribute in node.attributes.items():
            if name in _TYPE_ATTRIBUTES and attribute == narrow:
                node.attributes[name] = dtypes.FLOAT
            elif isinstance(attribute, Tensor) and attribute.dtype == narrow:
                node.attributes[name] = Tensor.of(attribute.array(), dtypes.FLOAT)
        for value in (value for value in node.outputs if value.fact.dtype == narrow):
            value.fact = value.fact._replace(dtype=dtypes.FLOAT)
            if value.users and node.op not in _NEVER_ROUNDING:
                users, after = list(value.users), node.next
                rounded = cast(cast(value, narrow, after), dtypes.FLOAT, after)
                for user in users:
                    user.replace_input(value, rounded)


def _widened_type(declared: TypeProto, narrow: int) -> TypeProto:
    twin = TypeProto.FromString(declared.SerializeToString())
    if twin.tensor_type.elem_type == narrow:
        twin.tensor_type.elem_type = dtypes.FLOAT
    return twin
