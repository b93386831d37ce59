"""What a model costs: its parameters, and the multiply-adds of one run."""

from collections import Counter
from collections.abc import Callable

from .._dims import Dim, maximum, product, symbols_of, total
from .._graph import Graph, Model, Node, Tensor, Unknown, dtypes, einsum_labels
from .._rewrite.mistakes import UNFORESEEN
from .._shapes import trip_count

_NO_WEIGHTS = (dtypes.INT64, dtypes.BOOL, dtypes.STRING)  # sizes, indices, masks and labels


def parameters(model: Model) -> int:
    values = (value for graph in model.graph.graphs() for value in graph.constants + graph.stored)
    tensors = (value.tensor or value.stored for value in values)
    return sum(t.size for t in tensors if isinstance(t, Tensor) and t.dtype not in _NO_WEIGHTS)


def multiply_adds(model: Model) -> int | str | None:
    """A number, or a formula in the inputs' dimensions. None if it depends on more than those."""
    try:
        count = _of_graph(model.graph)
    except (Unknown, *UNFORESEEN):
        return None
    of_inputs = symbols_of(size for value in model.inputs for size in value.fact.shape or ())
    if not symbols_of([count]) <= of_inputs:
        return None
    return count if isinstance(count, int) else str(count)


def _of_graph(graph: Graph) -> Dim:
    """Layers repeat, so each product is worked out once."""
    counted = (node for node in graph if node.op_type in _FACTORS or node.subgraphs)
    layers = Counter(_FACTORS.get(node.op_type, _nested)(node) for node in counted)
    return total(product(factors) * times for factors, times in layers.items())


def _nested(node: Node) -> tuple[Dim, ...]:
    """An If counts as its dearer branch."""
    inner = [_of_graph(graph) for graph in node.subgraphs]
    if node.op == "If":
        return (maximum(*inner),)
    if all(count == 0 for count in inner):
        return (0,)
    trips = trip_count(node) if node.op == "Loop" else None
    if trips is None:
        raise Unknown
    return (trips, *inner)


def _convolution(node: Node) -> tuple[Dim, ...]:
    weight = node.inputs[3 if node.op == "QLinearConv" else 1]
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
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "QLinearConv"), _convolution),
    **dict.fromkeys(("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"), _matrix_product),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
    "MatMulNBits": _matrix_product,
    "Attention": _attention,
    "Einsum": _einsum,
}
