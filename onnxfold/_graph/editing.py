"""Removing nodes, and copying them: alone, as a graph, or as a model of their own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onnx import GraphProto, ModelProto, ValueInfoProto, helper

from .core import Graph, Model, Node, Value
from .protos import without
from .sealing import seal


def remove(node: Node) -> list[Value]:
    """Take a node out, and return the values that it read."""
    read = list(node.inputs)
    for graph in node.subgraphs:
        for inner in (*graph, graph.exit):
            read += remove(inner)
    node.set_inputs([])
    if node.graph is not None:
        node.graph.unlink(node)
    return read


def prune(nodes: Iterable[Node | None]) -> None:
    """Remove those of `nodes` that nothing reads, and then whatever only they read."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node is None or node.graph is None or node.kept:
            continue
        for value in node.outputs:
            if value.users:
                break
        else:
            pending += [value.producer for value in remove(node)]


def inherit(new: Value, old: Value) -> None:
    """Give a nameless value the name, the metadata and the declared type of the old one."""
    if not new.name:
        new.name, new.metadata, new.declared = old.name, old.metadata, old.declared


def copy_node(node: Node, renamed: dict[Value, Value]) -> Node:
    """Copy a node, with its inputs mapped by `renamed`. Its outputs are added to that map."""

    def copy_attribute(attribute: Any) -> Any:
        if isinstance(attribute, tuple):
            return tuple(map(copy_attribute, attribute))
        return copy_graph(attribute, renamed) if isinstance(attribute, Graph) else attribute

    attributes = {name: copy_attribute(value) for name, value in node.attributes.items()}
    inputs = [renamed.get(value, value) for value in node.inputs]
    outputs = [_copy_value(value, renamed) for value in node.outputs]
    twin = Node(node.op, inputs, outputs, attributes, node.name)
    twin.domain, twin.op_type, twin.metadata = node.domain, node.op_type, node.metadata
    twin.kept, twin.serial = node.kept, node.serial
    return twin


def copy_graph(graph: Graph, renamed: dict[Value, Value]) -> Graph:
    twin = Graph(GraphProto.FromString(graph.header.SerializeToString()))
    for value in {*graph.inputs, *graph.stored}:
        _copy_value(value, renamed)
    twin.inputs = [renamed[value] for value in graph.inputs]
    twin.stored = [renamed[value] for value in graph.stored]
    for node in graph:
        twin.insert(copy_node(node, renamed))
    declared = [
        ValueInfoProto.FromString(info.SerializeToString()) for info in graph.declared_outputs
    ]
    twin.set_outputs([renamed.get(value, value) for value in graph.outputs], declared)
    return twin


def _copy_value(value: Value, renamed: dict[Value, Value]) -> Value:
    twin = renamed[value] = Value(value.name)
    twin.absent, twin.stored, twin.fact = value.absent, value.stored, value.fact
    twin.declared, twin.metadata = value.declared, value.metadata
    return twin


def extract(
    nodes: Iterable[Node],
    inputs: Mapping[str, Value],
    outputs: Mapping[str, Value],
    header: ModelProto,
) -> Model:
    """Copy nodes, which must be in order, into a sealed model with these inputs and outputs.

    Whatever else the nodes read must be an initializer.
    """
    graph, renamed = Graph(), dict[Value, Value]()
    for name, value in inputs.items():
        twin, fact = Value(name), value.fact
        sizes = [dim if isinstance(dim, int) else None for dim in fact.shape or ()]
        shape = None if fact.shape is None else sizes
        twin.declared = fact.container or helper.make_tensor_type_proto(fact.dtype, shape)
        twin.fact, renamed[value] = fact, twin
        graph.inputs.append(twin)

    def adopt(values: Iterable[Value]) -> None:
        for value in values:
            if value not in renamed:
                renamed[value] = twin = Value(value.name, value.tensor)
                twin.absent, twin.stored = value.absent, value.stored
                if twin.stored is not None:
                    graph.stored.append(twin)

    for node in nodes:
        adopt(node.reads())
        graph.insert(copy_node(node, renamed))
    adopt(outputs.values())
    declared = [ValueInfoProto(name=name) for name in outputs]
    graph.set_outputs([renamed[value] for value in outputs.values()], declared)
    model = Model(without(header), graph)
    forget_inner_shapes(model)
    seal(model)
    return model


def inputs_of(nodes: Sequence[Node], outputs: Iterable[Value]) -> list[Value]:
    """List what these nodes and outputs need from elsewhere, constants aside."""
    made = {value for node in nodes for value in node.outputs}
    read = dict.fromkeys([*(value for node in nodes for value in node.reads()), *outputs])
    return [value for value in read if not (value in made or value.tensor or value.absent)]


def as_model(
    nodes: Iterable[Node], inputs: Iterable[Value], outputs: Iterable[Value], header: ModelProto
) -> Model:
    """Do as `extract`, with the inputs and outputs named "input:0", "output:0" and so on."""
    return extract(
        nodes,
        {f"input:{index}": value for index, value in enumerate(inputs)},
        {f"output:{index}": value for index, value in enumerate(outputs)},
        header,
    )


def forget_inner_shapes(model: Model) -> None:
    """Drop the declared shapes, which may be stale, so that a runtime works them out itself."""
    for node in model.graph.walk():
        for value in node.outputs:
            value.declared = None
    for info in model.graph.declared_outputs:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
            if not info.type.tensor_type.elem_type:
                info.ClearField("type")
