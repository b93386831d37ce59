"""Part of a model as a model of its own."""

from collections.abc import Iterable, Mapping

from onnx import ModelProto, ValueInfoProto, helper

from .core import Graph, Model, Node, Value
from .protos import without
from .sealing import seal
from .surgery import copy_node


def extract(
    nodes: Iterable[Node],
    inputs: Mapping[str, Value],
    outputs: Mapping[str, Value],
    header: ModelProto,
) -> Model:
    """A sealed copy of `nodes`, which must be in order, with inputs and outputs of these names.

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
    ports = [ValueInfoProto(name=name) for name in outputs]
    graph.set_outputs([renamed[value] for value in outputs.values()], ports)
    model = Model(without(header), graph)
    forget_inner_shapes(model)
    seal(model)
    return model


def forget_inner_shapes(model: Model) -> None:
    """Drop the declared shapes, which may be stale, so that a runtime works them out itself."""
    for node in model.graph.walk():
        for value in node.outputs:
            value.declared = None
    for port in model.graph.declared_outputs:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
            if not port.type.tensor_type.elem_type:
                port.ClearField("type")
