"""From protos to graphs."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
)

from .._base.errors import ModelError
from .._base.limits import MAX_NESTING
from . import dtypes
from .core import Graph, Model, Node, Value, standard_opset
from .order import sort
from .protos import attribute_kind, without
from .reading_tensors import DAMAGED, Locate, load_external_data, read_sparse, read_tensor
from .schemas import fits_schema
from .tensor import Tensor

_GRAPH_PARTS = ("node", "initializer", "sparse_initializer", "input", "output", "value_info")
_CONSTANT_FORMS = {
    "value_float": dtypes.FLOAT,
    "value_floats": dtypes.FLOAT,
    "value_int": dtypes.INT64,
    "value_ints": dtypes.INT64,
    "value_string": dtypes.STRING,
    "value_strings": dtypes.STRING,
}


def read_model(proto: ModelProto, locate: Locate) -> Model:
    """Build a sorted graph, with Constant nodes as constants. `proto` is left as it is."""
    header = without(proto, "graph")
    load_external_data(header, locate)
    reader = Reader(standard_opset(header), locate, {(f.domain, f.name) for f in proto.functions})
    graph = reader.graph(proto.graph, ChainMap())
    return Model(header, graph, repairs=reader.repairs)


class Reader:
    """Turns protos into graphs, and lists in `repairs` the defects that it puts right."""

    def __init__(self, opset: int, locate: Locate, functions: Iterable[tuple[str, str]]) -> None:
        self.opset, self.locate, self.functions = opset, locate, set(functions)
        self.repairs: list[str] = []

    def graph(self, proto: GraphProto, outer: ChainMap[str, Value]) -> Graph:
        if len(outer.maps) > MAX_NESTING + 1:
            raise ModelError(
                f"Subgraphs are nested more than {MAX_NESTING} deep, which is onnxfold's limit. "
                "Export the model with flatter control flow."
            )
        graph, scope = Graph(without(proto, *_GRAPH_PARTS)), outer.new_child()
        names = scope.maps[0]
        for info in self._without_copies(proto.input):
            graph.inputs.append(self._define(Value(info.name), names))
        self._initializers(proto, graph, names)
        self.nodes(proto.node, graph, scope)
        for info in (*proto.value_info, *proto.output, *proto.input):
            if described := names.get(info.name):
                if info.HasField("type"):
                    described.declared = info.type
                if info.doc_string or info.metadata_props:
                    described.metadata = without(info, "name", "type").SerializeToString()
        outputs = [_find(info.name, scope, "a graph output") for info in proto.output]
        graph.set_outputs(outputs, [without(info) for info in proto.output])
        if sort(graph):
            self.repairs.append(f"Sorted the nodes of graph '{proto.name}'.")
        return graph

    def _without_copies(self, inputs: Iterable[ValueInfoProto]) -> Iterator[ValueInfoProto]:
        first: dict[str, ValueInfoProto] = {}
        for info in inputs:
            if info.name in first and first[info.name].type == info.type:
                self.repairs.append(f"Dropped a second copy of the input '{info.name}'.")
            else:
                first[info.name] = info
                yield info

    def _initializers(
        self, proto: GraphProto, graph: Graph, names: MutableMapping[str, Value]
    ) -> None:
        listed = {value.name: value for value in graph.inputs}
        for dense in proto.initializer:
            name, tensor = dense.name, self.tensor(dense)
            if name in listed:
                graph.stored.append(listed.pop(name))
                graph.stored[-1].stored = tensor
            elif name in names and _holds(names[name], tensor):
                self.repairs.append(f"Dropped a second copy of the initializer '{name}'.")
            else:
                graph.constants.append(self._define(Value(name, tensor), names))
        for sparse in proto.sparse_initializer:
            name = sparse.values.name
            value = listed.pop(name, None) or self._define(Value(name), names)
            value.stored = read_sparse(sparse, self.locate)
            graph.stored.append(value)

    def nodes(self, protos: Iterable[NodeProto], graph: Graph, scope: ChainMap[str, Value]) -> None:
        """Append nodes to `graph`. Outputs are defined first, since the order may be wrong."""
        names, waiting = scope.maps[0], []
        makers: dict[str, NodeProto] = {}
        for proto in protos:
            first = proto.output[0] if proto.output else ""
            if first and makers.setdefault(first, proto) is not proto and makers[first] == proto:
                self.repairs.append(f"Dropped a second copy of the node that makes '{first}'.")
                continue
            if proto.op_type == "Constant" and (tensor := self._constant(proto)):
                graph.constants.append(self._define(Value(proto.output[0], tensor), names))
                graph.constant_nodes[graph.constants[-1]] = str(proto.name)
                continue
            made = [self._define(Value(n), names) if n else Value.omitted() for n in proto.output]
            waiting.append((proto, made))
        for proto, made in waiting:
            inputs = [
                names.get(name) or _find(name, scope, f"{proto.op_type} '{proto.name}'")
                if name
                else Value.omitted()
                for name in proto.input
            ]
            graph.insert(self._node(proto, inputs, made, scope))

    def _node(
        self, proto: NodeProto, inputs: list[Value], made: list[Value], scope: ChainMap[str, Value]
    ) -> Node:
        op, domain, given = proto.op_type, proto.domain, proto.attribute
        attributes = {entry.name: self.attribute(entry, scope) for entry in given} if given else {}
        for text in (op, domain, *attributes):
            _check_text(text)
        name = proto.name if isinstance(proto.name, str) else ""
        standard = (
            domain in ("", "ai.onnx")
            and (domain, op) not in self.functions
            and fits_schema(
                op,
                self.opset,
                tuple([value.absent for value in inputs]),
                tuple([value.absent for value in made]),
                tuple([(entry.name, attribute_kind(entry)) for entry in given]) if given else (),
            )
        )
        node = Node(op if standard else f"{domain}::{op}", inputs, made, attributes, name)
        node.op_type, node.domain = op, "" if standard else domain
        if (
            proto.doc_string
            or proto.metadata_props
            or proto.overload
            or proto.device_configurations
        ):
            parts = ("input", "output", "name", "op_type", "domain", "attribute")
            node.metadata = without(proto, *parts).SerializeToString()
        return node

    @staticmethod
    def _define(value: Value, names: MutableMapping[str, Value]) -> Value:
        _check_text(value.name)
        if names.setdefault(value.name, value) is not value:
            raise ModelError(
                f"The value '{value.name}' is defined twice in one graph. "
                "Give each definition its own name, or export the model again."
            )
        return value

    def _constant(self, proto: NodeProto) -> Tensor | None:
        if proto.domain not in ("", "ai.onnx") or len(proto.output) != 1:
            return None
        for entry in proto.attribute:
            if entry.name == "value" and entry.HasField("t"):
                tensor = self.tensor(entry.t)
            elif entry.name in _CONSTANT_FORMS:
                held: dict[str, Any] = {
                    "value_string": entry.s,
                    "value_strings": list(entry.strings),
                }
                held |= {"value_float": entry.f, "value_floats": list(entry.floats)}
                held |= {"value_int": entry.i, "value_ints": list(entry.ints)}
                tensor = Tensor.of(held[entry.name], _CONSTANT_FORMS[entry.name])
            else:
                continue
            if stray := [other.name for other in proto.attribute if other.name != entry.name]:
                self.repairs.append(
                    f"Dropped the stray attribute '{stray[0]}' of Constant '{proto.output[0]}'."
                )
            return tensor
        return None

    def attribute(self, proto: AttributeProto, scope: ChainMap[str, Value]) -> Any:
        match attribute_kind(proto):
            case AttributeProto.INT:
                return proto.i
            case AttributeProto.INTS:
                return tuple(proto.ints)
            case AttributeProto.FLOAT:
                return proto.f
            case AttributeProto.FLOATS if proto.floats:
                return tuple(proto.floats)
            case AttributeProto.STRING:
                return proto.s.decode(errors="surrogateescape")
            case AttributeProto.STRINGS if proto.strings:
                return tuple(text.decode(errors="surrogateescape") for text in proto.strings)
            case AttributeProto.TENSOR:
                return self.tensor(proto.t)
            case AttributeProto.TENSORS if proto.tensors:
                return tuple(map(self.tensor, proto.tensors))
            case AttributeProto.GRAPH:
                return self.graph(proto.g, scope)
            case AttributeProto.GRAPHS if proto.graphs:
                return tuple(self.graph(graph, scope) for graph in proto.graphs)
        untouched = without(proto)
        load_external_data(untouched, self.locate)
        return untouched

    def tensor(self, proto: TensorProto) -> Tensor:
        return read_tensor(proto, self.locate)


def _check_text(name: object) -> None:
    if not isinstance(name, str):  # protobuf gives bytes for what is not UTF-8
        raise ModelError(f"The name {name!r} is not text. {DAMAGED}")


def _holds(value: Value, tensor: Tensor) -> bool:
    held = value.tensor or value.stored
    return isinstance(held, Tensor) and held.same_as(tensor)


def _find(name: str, scope: Mapping[str, Value], reader: str) -> Value:
    if name not in scope:
        raise ModelError(
            f"The value '{name}' is undefined: it is read by {reader}, but no input, initializer "
            "or node makes it. Restore its producer, or export the model again."
        )
    return scope[name]
