"""The same op, on data that is viewed in another shape."""

from ..._graph import Node, Value
from ..._graph.op_kinds import REDUCTION_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "Softmax")
def vector_as_row(b: Patch, node: Node) -> Value | None:
    """An op along a vector is the same along the row of a matrix."""
    if node.inputs[0].fact.rank != 1:
        return None
    row = b.Unsqueeze(node.inputs[0], axes=[0])
    return b.Squeeze(b.remake(node, row, axis=1).output, axes=[0])


@lowering(*REDUCTION_OPS)
def reduce_scalar_as_vector(b: Patch, node: Node) -> Value | None:
    """A reduction of a scalar is that of a vector of one element."""
    if node.inputs[0].fact.rank:
        return None
    return b.add(node.op, b.Unsqueeze(node.inputs[0], axes=[0]), keepdims=0)


@lowering("MatMul")
def multiply_vector_as_row(b: Patch, node: Node) -> Value | None:
    """A vector times matrices is a row times matrices."""
    vector, matrices = node.inputs
    if vector.fact.rank != 1 or matrices.fact.rank < 2:
        return None
    rows = b.MatMul(b.Unsqueeze(vector, axes=[0]), matrices)
    return b.Squeeze(rows, axes=[matrices.fact.rank - 2])
