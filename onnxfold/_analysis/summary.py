"""A model at a glance: its interface, its ops, its parameters and the multiply-adds of a run."""

from collections import Counter
from collections.abc import Callable

from onnx import TypeProto

from .._dims import Dim, maximum, product, symbols_of, total
from .._graph import Graph, Model, Node, Tensor, Unknown, dtypes, einsum_labels
from .._graph.op_kinds import CONVOLUTION_WEIGHT_AT, RECURRENT_OPS
from .._report.results import Port, Summary
from .._rewrite.mistakes import UNFORESEEN
from .._shapes import PINNED_ZERO, trip_count

_NO_WEIGHTS = (dtypes.INT64, dtypes.BOOL, dtypes.STRING)  # sizes, indices, masks and labels


def summarize(model: Model, nbytes: int, has_facts: bool = False) -> Summary:
    nodes = list(model.graph.walk())
    ops = Counter(node.op_type for node in nodes)
    del ops["Constant"]
    inputs = (_port_of(value.name, value.declared, is_input=True) for value in model.inputs)
    outputs = (_port_of(info.name, info.type) for info in model.graph.declared_outputs)
    values = (value for node in nodes for value in node.outputs)
    return Summary(
        nodes=ops.total(),
        ops=dict(ops.most_common()),
        bytes=nbytes,
        opset=model.opset,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        parameters=_parameters(model),
        multiply_adds=multiply_adds(model) if has_facts else None,
        note_bytes=sum(len(node.metadata) for node in nodes) + sum(len(v.metadata) for v in values),
    )


def _port_of(name: str, declared: TypeProto | None, is_input: bool = False) -> Port:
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


def _parameters(model: Model) -> int:
    values = (value for graph in model.graph.graphs() for value in graph.constants + graph.stored)
    tensors = (value.tensor or value.stored for value in values)
    return sum(t.size for t in tensors if isinstance(t, Tensor) and t.dtype not in _NO_WEIGHTS)


def multiply_adds(model: Model) -> int | str | None:
    """Count them as a number or a formula in the inputs' dimensions, or else return None."""
    try:
        count = _of_graph(model.graph)
    except (Unknown, *UNFORESEEN):
        return None
    of_inputs = symbols_of(size for value in model.inputs for size in value.fact.shape or ())
    if not symbols_of([count]) <= of_inputs:
        return None
    return count if isinstance(count, int) else str(count)


def _of_graph(graph: Graph) -> Dim:
    """Count a graph's multiply-adds. Layers repeat, so each product is worked out once."""
    counted = (node for node in graph if node.op_type in _FACTORS or node.subgraphs)
    layers = Counter(_FACTORS.get(node.op_type, _nested)(node) for node in counted)
    return total(product(factors) * times for factors, times in layers.items())


def _nested(node: Node) -> tuple[Dim, ...]:
    """Count the subgraphs of a node. An If counts as its dearer branch."""
    inner = [_of_graph(graph) for graph in node.subgraphs]
    if node.op == "If":
        return (maximum(*inner),)
    if all(count == 0 for count in inner):
        return (0,)
    iterations = trip_count(node) if node.op == "Loop" else None
    if iterations is None:
        raise Unknown
    return (iterations, *inner)


def _convolution(node: Node) -> tuple[Dim, ...]:
    weight = node.inputs[CONVOLUTION_WEIGHT_AT[node.op]]
    swept = node.inputs[0] if node.op == "ConvTranspose" else node.output
    return (*swept.fact.dims, *weight.fact.dims[1:])


def _matrix_product(node: Node) -> tuple[Dim, ...]:
    depth = node.inputs[0].fact.dims[0 if node.attribute("transA") else -1]
    return (*node.output.fact.dims, depth)


def _recurrent(node: Node) -> tuple[Dim, ...]:
    data, weight, recurrence = (value.fact.dims for value in node.inputs[:3])
    return (*data[:2], *weight[:2], weight[2] + recurrence[2])


def _attention(node: Node) -> tuple[Dim, ...]:
    if not node.is_standard:
        raise Unknown
    past = node.input(4)
    keys = node.inputs[1].fact.dims[-2] + (past.fact.dims[-2] if past else 0)
    return (product(node.inputs[0].fact.dims) + product(node.output.fact.dims), keys)


def _einsum(node: Node) -> tuple[Dim, ...]:
    if len(node.inputs) == 1:
        return (0,)
    sizes: dict[str, Dim] = {}
    for labels, value in zip(einsum_labels(node)[0], node.inputs, strict=True):
        for label, size in zip(labels, value.fact.dims, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
    return tuple(sizes.values())


_FACTORS: dict[str, Callable[[Node], tuple[Dim, ...]]] = {
    **dict.fromkeys(CONVOLUTION_WEIGHT_AT, _convolution),
    **dict.fromkeys(("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"), _matrix_product),
    **dict.fromkeys(RECURRENT_OPS, _recurrent),
    "MatMulNBits": _matrix_product,
    "Attention": _attention,
    "Einsum": _einsum,
}
