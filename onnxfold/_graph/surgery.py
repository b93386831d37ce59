"""Removing and copying parts of graphs."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from onnx import GraphProto, ValueInfoProto

from .core import Graph, Node, Value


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


def replace(node: Node, values: Sequence[Value]) -> None:
    """Have the users of a node's outputs read `values`. Nameless ones take over the names."""
    for old, new in zip(node.outputs, values, strict=False):
        if not old.absent:
            inherit(new, old)
            old.replace_with(new)
    prune([node, *(value.producer for value in values)])


def inherit(new: Value, old: Value) -> None:
    if not new.name:
        new.name, new.metadata, new.declared = old.name, old.metadata, old.declared


def copy_node(node: Node, renamed: dict[Value, Value]) -> Node:
    """A copy that reads what `renamed` maps its inputs to. The outputs are added to the map."""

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
    ports = [ValueInfoProto.FromString(port.SerializeToString()) for port in graph.declared_outputs]
    twin.set_outputs([renamed.get(value, value) for value in graph.outputs], ports)
    return twin


def _copy_value(value: Value, renamed: dict[Value, Value]) -> Value:
    twin = renamed[value] = Value(value.name)
    twin.absent, twin.stored, twin.fact = value.absent, value.stored, value.fact
    twin.declared, twin.metadata = value.declared, value.metadata
    return twin


def ancestors(values: Iterable[Value], within: Container[Node]) -> list[Node]:
    """The nodes of `within` that `values` are computed by, in an order in which they can run."""
    ordered: dict[Node, None] = {}
    entered: set[Node] = set()
    stack = [value.producer for value in values][::-1]
    while stack:
        node = stack[-1]
        if node is None or node not in within:
            stack.pop()
        elif node in entered:
            ordered[node] = None
            stack.pop()
        else:
            entered.add(node)
            stack += [v.producer for v in node.reads()[::-1] if v.producer not in entered]
    return list(ordered)
