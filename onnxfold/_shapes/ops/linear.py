"""Matrix products and recurrent layers."""

from ..._graph import Fact, Node, Shape, Unknown, dtypes, einsum_labels
from ..._graph.op_kinds import RECURRENT_OPS
from ..context import Context, require_rank, shape_rule


@shape_rule("QLinearMatMul")
def quantized_matmul(node: Node, context: Context) -> Fact:
    left, right, zero_point = (node.inputs[position].fact for position in (0, 3, 7))
    return zero_point.with_shape(product_shape(left.dims, right.dims, context))


@shape_rule("MatMul", "MatMulInteger")
def matmul(node: Node, context: Context) -> Fact:
    left, right = (value.fact for value in node.inputs[:2])
    dtype = (left.dtype or right.dtype) if node.op == "MatMul" else dtypes.INT32
    return Fact(dtype, product_shape(left.dims, right.dims, context))


def product_shape(left: Shape, right: Shape, context: Context) -> Shape:
    if not left or not right:
        raise Unknown
    context.same(left[-1], right[-2 if len(right) > 1 else 0], "the inner sizes")
    rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else ()
    return (*context.broadcast(left[:-2], right[:-2]), *rows, *columns)


@shape_rule("Gemm")
def gemm(node: Node, context: Context) -> Fact:
    left, right = (value.fact for value in node.inputs[:2])
    shape = gemm_shape(node, left, right, context)
    if (bias := node.input(2)) and bias.fact.static_shape:
        context.broadcast(shape, bias.fact.dims)
    return Fact(left.dtype or right.dtype, shape)


def gemm_shape(node: Node, left: Fact, right: Fact, context: Context) -> Shape:
    matrices = [fact.shape or context.fresh_shape(2) for fact in (left, right)]
    if any(len(matrix) != 2 for matrix in matrices):
        raise Unknown
    rows, inner = matrices[0][:: -1 if node.attribute("transA") else 1]
    other_inner, columns = matrices[1][:: -1 if node.attribute("transB") else 1]
    context.same(inner, other_inner, "the inner sizes")
    return rows, columns


@shape_rule("Einsum")
def einsum(node: Node, context: Context) -> Fact:
    inputs, output = einsum_labels(node)
    sizes: dict[str, Shape] = {}
    for labels, value in zip(inputs, node.inputs, strict=True):
        for label, size in zip(labels, value.fact.dims, strict=True):
            sizes[label] = context.broadcast(sizes.get(label, ()), (size,))
    return node.inputs[0].fact.with_shape(sizes[label][0] for label in output)


@shape_rule(*RECURRENT_OPS)
def recurrent(node: Node, context: Context) -> list[Fact]:
    data, weights, recurrence = (value.fact for value in node.inputs[:3])
    for fact in (data, weights, recurrence):
        require_rank(fact, 3)
    context.same(data.dims[2], weights.dims[2], "the input size and that of the weights")
    directions, _, hidden = recurrence.dims
    batch_first = node.attribute("layout")
    steps, batch = data.dims[1::-1] if batch_first else data.dims[:2]
    if (initial := node.input(5)) and len(initial.fact.shape or ()) == 3:
        context.same(batch, initial.fact.dims[0 if batch_first else 1], "the two batch sizes")
    if batch_first:
        sequence, state = (batch, steps, directions, hidden), (batch, directions, hidden)
    else:
        sequence, state = (steps, directions, batch, hidden), (directions, batch, hidden)
    return [data.with_shape(shape) for shape in (sequence, state, state)]
