"""Small tools for ONNX's protos."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message
from onnx import AttributeProto, NodeProto

_M = TypeVar("_M", bound=Message)


def without(message: _M, *fields: str) -> _M:
    """Copy a message but for some fields, without ever copying those."""
    kept = {field.name: value for field, value in message.ListFields() if field.name not in fields}
    try:
        return type(message)(**kept)
    except ValueError:  # text that is not UTF-8 can be copied, but not assigned
        copy = type(message)()
        copy.CopyFrom(message)
        for name in fields:
            copy.ClearField(name)
        return copy


def walk_protos(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield each node, and after it those of its subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from walk_protos(graph.node)


def attribute_kind(proto: AttributeProto) -> int:
    """Return the attribute's type, which in the oldest files only the field in use tells."""
    if proto.type:
        return int(proto.type)
    fields = ("f", "i", "s", "t", "g", "floats", "ints", "strings", "tensors", "graphs")
    present = {field.name for field, _ in proto.ListFields()}
    return next((kind for kind, name in enumerate(fields, 1) if name in present), 0)
