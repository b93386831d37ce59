"""The notes that exporters attach to nodes and values: stack traces, scopes and local paths."""

from collections.abc import Iterator

from onnx import NodeProto, ValueInfoProto

from ..._graph import Model, Node, Tensor, Value, walk_protos, without
from ..._rewrite.gate import Gate

_FIELDS = ("doc_string", "metadata_props")


def strip_notes(gate: Gate) -> None:
    """The model's and the graphs' own metadata stay."""
    model = gate.model
    in_the_graph = any(_stripped(each) != each.metadata for each in _holders(model))
    if in_the_graph or any(proto.doc_string or proto.metadata_props for proto in _protos(model)):
        gate.change("strip-metadata", model.graph.exit, lambda: _strip(model), required=True)


def _strip(model: Model) -> None:
    for each in _holders(model):
        each.metadata = _stripped(each)
    for graph in model.graph.graphs():  # they may belong to the caller's model
        graph.declared_outputs = [without(port) for port in graph.declared_outputs]
    for proto in _protos(model):
        proto.ClearField("doc_string")
        proto.ClearField("metadata_props")


def _stripped(holder: Node | Value | Tensor) -> bytes:
    """A node's notes also hold which overload of a function it calls."""
    if not isinstance(holder, Node) or not holder.metadata:
        return b""
    return bytes(without(NodeProto.FromString(holder.metadata), *_FIELDS).SerializeToString())


def _holders(model: Model) -> set[Node | Value | Tensor]:
    found: set[Node | Value | Tensor] = set()
    for graph in model.graph.graphs():
        nodes = (*graph, graph.exit)
        found.update(nodes, graph.inputs, *(n.inputs + n.outputs for n in nodes))
    tensors = [each.tensor or each.stored for each in found if isinstance(each, Value)]
    return found.union(tensor for tensor in tensors if isinstance(tensor, Tensor))


def _protos(model: Model) -> Iterator[NodeProto | ValueInfoProto]:
    for graph in model.graph.graphs():
        yield from graph.declared_outputs
    for function in model.header.functions:
        yield from function.value_info
        yield from walk_protos(function.node)
