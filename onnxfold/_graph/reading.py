"""From protos to graphs."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar, cast

from google.protobuf.message import Message
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    numpy_helper,
)

from .._errors import ModelError
from .._limits import MAX_NESTING, MAX_RANK
from . import dtypes
from .core import Graph, Model, Node, Value, standard_opset
from .opsets import schema
from .order import sort
from .tensor import Extent, Tensor

Locate: TypeAlias = Callable[[TensorProto, int], Extent | bytes]
"""Finds the given number of bytes of a tensor whose data is external."""

_M = TypeVar("_M", bound=Message)
_GRAPH_PARTS = ("node", "initializer", "sparse_initializer", "input", "output", "value_info")
_CONSTANT_FORMS = {
    "value_float": dtypes.FLOAT,
    "value_floats": dtypes.FLOAT,
    "value_int": dtypes.INT64,
    "value_ints": dtypes.INT64,
    "value_string": dtypes.STRING,
    "value_strings": dtypes.STRING,
}
_AGAIN = "The file is damaged; export the model again."


def read_model(proto: ModelProto, locate: Locate) -> Model:
    """Build a sorted graph, with Constant nodes as constants. `proto` is left as it is."""
    header = without(proto, "graph")
    reader = Reader(standard_opset(header), locate, {(f.domain, f.name) for f in proto.functions})
    graph = reader.graph(proto.graph, ChainMap())
    return Model(header, graph, repairs=reader.repairs)


def without(message: _M, *fields: str) -> _M:
    """A copy that lacks some fields, made without copying those."""
    kept = {field.name: value for field, value in message.ListFields() if field.name not in fields}
    return type(message)(**kept)


class Reader:
    def __init__(self, opset: int, locate: Locate, functions: Iterable[tuple[str, str]]) -> None:
        self.opset, self.locate, self.functions = opset, locate, set(functions)
        self.repairs: list[str] = []

    def graph(self, proto: GraphProto, outer: ChainMap[str, Value]) -> Graph:
        if len(outer.maps) > MAX_NESTING:
            raise ModelError(
                f"Subgraphs are nested more than {MAX_NESTING} deep, which is onnxfold's limit. "
                "Export the model with flatter control flow."
            )
        graph, scope = Graph(without(proto, *_GRAPH_PARTS)), outer.new_child()
        names = scope.maps[0]
        for info in proto.input:
            graph.inputs.append(self._define(Value(info.name), names))
        for tensor in proto.initializer:
            if listed := names.get(tensor.name):
                listed.stored = self.tensor(tensor)
                graph.stored.append(listed)
            else:
                names[tensor.name] = Value(tensor.name, self.tensor(tensor))
        for sparse in proto.sparse_initializer:
            value = names.setdefault(sparse.values.name, Value(sparse.values.name))
            value.stored = self._with_data(sparse)
            graph.stored.append(value)
        self.nodes(proto.node, graph, scope)
        for info in (*proto.value_info, *proto.output, *proto.input):
            if (described := names.get(info.name)) and info.HasField("type"):
                described.declared = info.type
                if info.doc_string or info.metadata_props:
                    described.notes = without(info, "name", "type").SerializeToString()
        outputs = [_find(info.name, scope, "a graph output") for info in proto.output]
        graph.set_outputs(outputs, [without(info) for info in proto.output])
        if sort(graph):
            self.repairs.append(f"Sorted the nodes of graph '{proto.name}'.")
        return graph

    def nodes(self, protos: Iterable[NodeProto], graph: Graph, scope: ChainMap[str, Value]) -> None:
        """Append nodes to `graph`. Outputs are defined first, since the order may be wrong."""
        names, waiting = scope.maps[0], []
        for proto in protos:
            if proto.op_type == "Constant" and (tensor := self._constant(proto)):
                self._define(Value(proto.output[0], tensor), names)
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
        if not isinstance(op, str) or not isinstance(domain, str):
            raise ModelError(f"An op's name is not text. {_AGAIN}")
        attributes = {entry.name: self.attribute(entry, scope) for entry in given} if given else {}
        standard = (
            domain in ("", "ai.onnx")
            and (domain, op) not in self.functions
            and _fits_schema(
                op,
                self.opset,
                tuple([value.absent for value in inputs]),
                tuple([value.absent for value in made]),
                tuple([(entry.name, _kind(entry)) for entry in given]) if given else (),
            )
        )
        node = Node(op if standard else f"{domain}::{op}", inputs, made, attributes, proto.name)
        node.op_type, node.domain = op, "" if standard else domain
        if (
            proto.doc_string
            or proto.metadata_props
            or proto.overload
            or proto.device_configurations
        ):
            parts = ("input", "output", "name", "op_type", "domain", "attribute")
            node.notes = without(proto, *parts).SerializeToString()
        return node

    @staticmethod
    def _define(value: Value, names: MutableMapping[str, Value]) -> Value:
        name: object = value.name  # protobuf gives bytes for what is not UTF-8
        if not isinstance(name, str):
            raise ModelError(f"The name {name!r} is not text. {_AGAIN}")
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
        match _kind(proto):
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
        return without(proto)

    def tensor(self, proto: TensorProto) -> Tensor:
        dtype, shape = proto.data_type, tuple(proto.dims)
        if dtype not in dtypes.ALL:
            raise ModelError(
                f"Tensor '{proto.name}' has the unknown element type {dtype}. "
                "Upgrade the onnx package, or export the model again."
            )
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise ModelError(f"Tensor '{proto.name}' has the dimensions {list(shape)}. {_AGAIN}")
        count = math.prod(shape)
        if dtype == dtypes.STRING:
            _check_length(proto, len(proto.string_data), count, "strings")
            return Tensor(dtype, shape, list(proto.string_data))
        wanted = dtypes.byte_size(dtype, count)
        if proto.data_location == TensorProto.EXTERNAL:
            tensor = Tensor(dtype, shape, self.locate(proto, wanted))
        else:
            tensor = Tensor(dtype, shape, proto.raw_data or _typed_data(proto))
        _check_length(proto, tensor.nbytes, wanted, "bytes")
        return tensor

    def _with_data(self, sparse: Any) -> Any:
        sparse = without(sparse)
        for part in (sparse.values, sparse.indices):
            if part.data_location == TensorProto.EXTERNAL:
                part.raw_data = self.tensor(part).read()
                part.ClearField("external_data")
                part.ClearField("data_location")
        return sparse


def _typed_data(proto: TensorProto) -> bytes:
    """The raw bytes of a tensor that lists its elements in float_data or the like."""
    try:
        data = Tensor.of(numpy_helper.to_array(proto), proto.data_type).data
    except (ValueError, TypeError, OverflowError, MemoryError):
        raise ModelError(
            f"The data of tensor '{proto.name}' does not match its dimensions "
            f"{list(proto.dims)}. {_AGAIN}"
        ) from None
    assert isinstance(data, bytes)
    return data


def _check_length(proto: TensorProto, found: int, wanted: int, unit: str) -> None:
    if found != wanted:
        raise ModelError(
            f"Tensor '{proto.name}' holds {found} {unit}, but {dtypes.name(proto.data_type)}"
            f"{list(proto.dims)} needs {wanted}. {_AGAIN}"
        )


def _find(name: str, scope: Mapping[str, Value], reader: str) -> Value:
    if name not in scope:
        raise ModelError(
            f"The value '{name}' is undefined: it is read by {reader}, but no input, initializer "
            "or node makes it. Restore its producer, or export the model again."
        )
    return scope[name]


def _kind(proto: AttributeProto) -> int:
    """The attribute's type. The oldest files leave it to be told by the field that is set."""
    if proto.type:
        return int(proto.type)
    fields = ("f", "i", "s", "t", "g", "floats", "ints", "strings", "tensors", "graphs")
    present = {field.name for field, _ in proto.ListFields()}
    return next((kind for kind, name in enumerate(fields, 1) if name in present), 0)


@lru_cache(maxsize=4096)
def _fits_schema(
    op: str,
    opset: int,
    absent_inputs: tuple[bool, ...],
    absent_outputs: tuple[bool, ...],
    attributes: tuple[tuple[str, int], ...],
) -> bool:
    """Whether a node is what its name says, so that rules can rely on its form."""
    found = schema(op, opset)
    if found is None or not found.min_input <= len(absent_inputs) <= found.max_input:
        return False
    if not found.min_output <= len(absent_outputs) <= found.max_output:
        return False
    for formals, absences in ((found.inputs, absent_inputs), (found.outputs, absent_outputs)):
        for formal, absent in zip(formals, absences, strict=False):
            if absent and formal.option == found.FormalParameterOption.Single:
                return False
    known, given = found.attributes, dict(attributes)
    if any(attribute.required and name not in given for name, attribute in known.items()):
        return False
    return all(
        name in known and int(cast("int", known[name].type)) == kind for name, kind in attributes
    )
