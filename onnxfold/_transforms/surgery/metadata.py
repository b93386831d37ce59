"""Stripping what exporters attach to nodes and values: stack traces, scopes and local paths."""

from collections.abc import Iterator

from onnx import NodeProto, ValueInfoProto

from ..._graph import Model, Node, Tensor, Value, walk_protos, without
from ..._rewrite.journal import Journal
from . import edit


def strip_metadata(model: Model, journal: Journal) -> None:
    """Drop doc strings and metadata, but for the model's and the graphs' own."""
    holders = [each for each in _holders(model) if _stripped(each) != each.metadata]
    if not holders and not any(p.doc_string or p.metadata_props for p in _protos(model)):
        return
    with edit("strip-metadata", model, journal):
        for each in holders:
            each.metadata = _stripped(each)
        for graph in model.graph.graphs():  # they may belong to the caller's model
            graph.declared_outputs = [without(each) for each in graph.declared_outputs]
        for proto in _protos(model):
            proto.ClearField("doc_string")
            proto.ClearField("metadata_props")


def _stripped(holder: Node | Value | Tensor) -> bytes:
    """Return the metadata that must stay: which overload of a function a node calls."""
    if not isinstance(holder, Node):
        return b""
    proto = without(NodeProto.FromString(holder.metadata), "doc_string", "metadata_props")
    return bytes(proto.SerializeToString())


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
