"""From nodes to protos. Graphs and weights are framed by storage, which need not hold them."""

from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper

from .core import Graph, Node, Value
from .tensor import Tensor


def node_proto(node: Node, inputs: Sequence[str], outputs: Sequence[str]) -> NodeProto:
    """Write the node without its subgraphs, and with these names for its inputs and outputs."""
    proto = NodeProto(op_type=node.op_type, input=inputs, output=outputs)
    if node.name:
        proto.name = node.name
    if node.domain:
        proto.domain = node.domain
    if node.metadata:
        proto.MergeFromString(node.metadata)
        _drop_stale_sharding(proto)
    for name, value in node.attributes.items():
        if isinstance(value, AttributeProto):
            proto.attribute.append(value)
        elif not (node.subgraphs and graphs_in(value)):
            proto.attribute.add(name=name, **_attribute_fields(value))
    return proto


def _drop_stale_sharding(node: NodeProto) -> None:
    """Drop the sharding specs of inputs and outputs that a rewrite has replaced."""
    for placement in node.device_configurations:
        for spec in list(placement.sharding_spec):
            if spec.tensor_name not in (*node.input, *node.output):
                placement.sharding_spec.remove(spec)


def graphs_in(attribute: Any) -> list[Graph]:
    items = attribute if isinstance(attribute, tuple) else (attribute,)
    return [item for item in items if isinstance(item, Graph)]


def tensor_proto(tensor: Tensor, name: str = "") -> TensorProto:
    proto = TensorProto(data_type=tensor.dtype, dims=tensor.shape, name=name or None)
    proto.MergeFromString(tensor.metadata)
    if isinstance(tensor.data, list):
        proto.string_data.extend(tensor.data)
    else:
        proto.raw_data = b"".join(tensor.checked_chunks())
    return proto


def with_denotations(known: TypeProto | None, declared: TypeProto | None) -> TypeProto | None:
    """Give a type the meanings, such as IMAGE or DATA_BATCH, that an older one gave its parts."""
    if known is None or declared is None:
        return known
    meanings = [dim.denotation for dim in declared.tensor_type.shape.dim]
    if not declared.denotation and not any(meanings):
        return known
    denoted = TypeProto(denotation=declared.denotation or None)
    denoted.MergeFrom(known)
    dims = denoted.tensor_type.shape.dim
    for dim, meaning in zip(dims, meanings, strict=False):
        if meaning and len(dims) == len(meanings):
            dim.denotation = meaning
    return denoted


def constant_info(value: Value) -> ValueInfoProto | None:
    """Return the value_info of a constant, if it tells more than the tensor does."""
    if value.declared is None and not value.metadata:
        return None
    plain = helper.make_tensor_type_proto(value.constant.dtype, value.constant.shape)
    denoted = with_denotations(plain, value.declared)
    if denoted is plain and not value.metadata:
        return None
    info = ValueInfoProto(name=value.name, type=denoted)
    info.MergeFromString(value.metadata)
    return info


def _attribute_fields(value: Any) -> dict[str, Any]:
    match value:
        case int():
            return {"type": AttributeProto.INT, "i": int(value)}
        case float():
            return {"type": AttributeProto.FLOAT, "f": value}
        case str():
            return {"type": AttributeProto.STRING, "s": _encoded(value)}
        case Tensor():
            return {"type": AttributeProto.TENSOR, "t": tensor_proto(value)}
        case (float(), *_):
            return {"type": AttributeProto.FLOATS, "floats": value}
        case (str(), *_):
            return {"type": AttributeProto.STRINGS, "strings": list(map(_encoded, value))}
        case (Tensor(), *_):
            return {"type": AttributeProto.TENSORS, "tensors": list(map(tensor_proto, value))}
    return {"type": AttributeProto.INTS, "ints": value}


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
