"""A sealed model as a series of pieces, in which weights are still only references."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeAlias

from onnx import AttributeProto, GraphProto, ModelProto, TensorProto, ValueInfoProto

from .._base.limits import GIB, MIB
from .._graph import (
    SMALL_BYTES,
    Graph,
    Model,
    Node,
    Tensor,
    Value,
    constant_info,
    graphs_in,
    node_proto,
    tensor_proto,
    without,
)
from .wire import field_header, point_to

Pieces: TypeAlias = list[bytes | Tensor]
Place: TypeAlias = Callable[[Tensor], tuple[str, int]]
"""Gives a weight its location and offset outside the model file."""

PROTOBUF_LIMIT = 2 * GIB - MIB

# Field numbers of onnx.proto.
_GRAPH = 7
_NODE, _INITIALIZER, _INPUT, _OUTPUT, _VALUE_INFO, _SPARSE = 1, 5, 11, 12, 13, 15
_ATTRIBUTE = 5
_ONE_GRAPH, _MANY_GRAPHS = 6, 11
_RAW_DATA = 9


def encode(model: Model, place: Place | None = None) -> Pieces:
    """Encode a sealed model. With `place`, its weights become external data."""
    # OpenVINO tells an ONNX file by its first fields, so they go in protobuf's own order.
    later = [field.name for field, _ in model.header.ListFields() if field.number > _GRAPH]
    head = without(model.header, *later).SerializeToString()
    tail = model.header.SerializeToString()[len(head) :]
    return [head, *_framed(_GRAPH, _graph(model.graph, place)), tail]


def length_of(pieces: Pieces) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in pieces)


def chunks_of(pieces: Pieces) -> Iterator[bytes]:
    for piece in pieces:
        if isinstance(piece, bytes):
            yield piece
        else:
            yield from piece.chunks()


def to_bytes(model: Model) -> bytes:
    """Encode a model to be run. Each weight's checksum then tells what was run."""
    parts = ([p] if isinstance(p, bytes) else p.checked_chunks() for p in encode(model))
    return b"".join(chain.from_iterable(parts))


def to_skeleton(model: Model) -> tuple[ModelProto, list[Tensor]]:
    """Return a proto and its weights, each of which is external data located by its index."""
    weights: list[Tensor] = []

    def place(tensor: Tensor) -> tuple[str, int]:
        weights.append(tensor)
        return str(len(weights) - 1), 0

    return ModelProto.FromString(b"".join(chunks_of(encode(model, place)))), weights


def to_proto(model: Model) -> ModelProto:
    """Build the whole model in memory, even past the 2 GB that protobuf can parse at once."""
    proto, weights = to_skeleton(model)
    for tensor in (each for graph in graph_protos_in(proto.graph) for each in graph.initializer):
        if tensor.external_data:
            tensor.raw_data = weights[int(tensor.external_data[0].value)].read()
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    return proto


def graph_protos_in(graph: GraphProto) -> Iterator[GraphProto]:
    """Yield this graph and all that are nested in it, outer ones first."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from graph_protos_in(inner)


def _framed(number: int, pieces: Pieces) -> Pieces:
    return [field_header(number, length_of(pieces)), *pieces]


def _field(number: int, body: bytes) -> bytes:
    return field_header(number, len(body)) + body


def _graph(graph: Graph, place: Place | None) -> Pieces:
    pieces: Pieces = []
    for node in graph:
        pieces += _node(node, place)
    pieces.append(graph.header.SerializeToString())
    for value in (*graph.stored, *graph.constants):
        stored = value.tensor or value.stored
        if isinstance(stored, Tensor):
            pieces += _initializer(stored, value.name, place)
        elif stored is not None:
            stored.values.name = value.name
            pieces.append(_field(_SPARSE, stored.SerializeToString()))
    outputs = set(graph.outputs)
    inner = (v for node in graph for v in node.outputs if v not in outputs)
    pieces += [_field(_INPUT, _value_info(value)) for value in graph.inputs]
    pieces += [_field(_OUTPUT, port.SerializeToString()) for port in graph.declared_outputs]
    pieces += [_field(_VALUE_INFO, _value_info(value)) for value in inner if _is_described(value)]
    infos = (constant_info(value) for value in graph.constants if value not in outputs)
    pieces += [_field(_VALUE_INFO, info.SerializeToString()) for info in infos if info]
    return pieces


def _node(node: Node, place: Place | None) -> Pieces:
    names = ([value.name for value in side] for side in (node.inputs, node.outputs))
    body = node_proto(node, *names).SerializeToString()
    if not node.subgraphs:
        return [_field(_NODE, body)]
    pieces: Pieces = [body]
    for name, value in node.attributes.items():
        if graphs := graphs_in(value):
            single = isinstance(value, Graph)
            kind = AttributeProto.GRAPH if single else AttributeProto.GRAPHS
            attribute: Pieces = [AttributeProto(name=name, type=kind).SerializeToString()]
            for graph in graphs:
                attribute += _framed(_ONE_GRAPH if single else _MANY_GRAPHS, _graph(graph, place))
            pieces += _framed(_ATTRIBUTE, attribute)
    return _framed(_NODE, pieces)


def _initializer(tensor: Tensor, name: str, place: Place | None) -> Pieces:
    if tensor.nbytes <= SMALL_BYTES or isinstance(tensor.data, list):
        return [_field(_INITIALIZER, tensor_proto(tensor, name).SerializeToString())]
    head = TensorProto(name=name, data_type=tensor.dtype, dims=tensor.shape)
    head.MergeFromString(tensor.metadata)
    if place:
        point_to(head, *place(tensor), tensor.nbytes)
        return [_field(_INITIALIZER, head.SerializeToString())]
    body: Pieces = [head.SerializeToString(), field_header(_RAW_DATA, tensor.nbytes), tensor]
    return _framed(_INITIALIZER, body)


def _is_described(value: Value) -> bool:
    return bool(value.declared or value.metadata) and not value.absent


def _value_info(value: Value) -> bytes:
    info = ValueInfoProto(name=value.name, type=value.declared)
    return bytes(info.SerializeToString() + value.metadata)
