"""A model at a glance."""

from collections import Counter

from onnx import TypeProto

from .._graph import Model, dtypes
from .._report.results import Port, Summary
from .._shapes import PINNED_ZERO


def summarize(model: Model, nbytes: int) -> Summary:
    ops = Counter(node.op_type for node in model.graph.walk())
    del ops["Constant"]
    inputs = (port_of(value.name, value.declared, is_input=True) for value in model.inputs)
    outputs = (port_of(port.name, port.type) for port in model.graph.ports)
    return Summary(
        ops.total(), dict(ops.most_common()), nbytes, model.opset, (*inputs,), (*outputs,)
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
