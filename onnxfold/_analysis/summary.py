"""A model at a glance."""

from collections import Counter

from onnx import TypeProto

from .._graph import Model, dtypes
from .._report.results import Port, Summary
from .._shapes import PINNED_ZERO
from .cost import multiply_adds, parameters


def summarize(model: Model, nbytes: int, has_facts: bool = False) -> Summary:
    nodes = list(model.graph.walk())
    ops = Counter(node.op_type for node in nodes)
    del ops["Constant"]
    inputs = (port_of(value.name, value.declared, is_input=True) for value in model.inputs)
    outputs = (port_of(port.name, port.type) for port in model.graph.declared_outputs)
    values = (value for node in nodes for value in node.outputs)
    return Summary(
        nodes=ops.total(),
        ops=dict(ops.most_common()),
        bytes=nbytes,
        opset=model.opset,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        parameters=parameters(model),
        multiply_adds=multiply_adds(model) if has_facts else None,
        note_bytes=sum(len(node.metadata) for node in nodes) + sum(len(v.metadata) for v in values),
    )


def port_of(name: str, declared: TypeProto | None, is_input: bool = False) -> Port:
    kind = declared and declared.WhichOneof("value")
    if declared is None or kind != "tensor_type":
        return Port(name, str(kind or "?").removesuffix("_type"), None)
    tensor = declared.tensor_type
    dims: list[int | str | None] = []
    for dim in tensor.shape.dim:
        least = 1 if is_input and dim.denotation != PINNED_ZERO else 0
        is_size = dim.HasField("dim_value") and dim.dim_value >= least
        dims.append(dim.dim_value if is_size else str(dim.dim_param).strip("?") or None)
    return Port(name, dtypes.name(tensor.elem_type), (*dims,) if tensor.HasField("shape") else None)
