"""Lowerings of reductions, and of the other ops that compare along an axis."""

from ..._graph import Node, Value, dtypes
from ..._graph.op_kinds import REDUCTION_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import reduced_axes


@lowering("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def expand_reduction(b: Patch, node: Node) -> Value:
    """ReduceL1, ReduceL2, ReduceSumSquare and ReduceLogSum are written with ReduceSum."""
    x = node.inputs[0]
    terms = b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x
    if node.op != "ReduceLogSum":
        terms = b.Abs(terms) if node.op == "ReduceL1" else b.Mul(terms, terms)
    if axes := reduced_axes(node):
        terms = b.ReduceSum(terms, axes=list(axes), keepdims=node.attribute("keepdims"))
    if finish := {"ReduceL2": b.Sqrt, "ReduceLogSum": b.Log}.get(node.op):
        terms = finish(terms)
    return b.cast(terms, x.fact.dtype)


@lowering("ReduceMax", "ReduceMin")
def reduce_booleans_as_floats(b: Patch, node: Node) -> Value | None:
    """Any and all of booleans are a sum of floats, compared with 0."""
    x = node.inputs[0]
    if x.fact.dtype != dtypes.BOOL:
        return None
    if not (axes := reduced_axes(node)):
        return x
    counted = b.Cast(x if node.op == "ReduceMax" else b.Not(x), to=dtypes.FLOAT)
    count = b.ReduceSum(counted, axes=list(axes), keepdims=node.attribute("keepdims"))
    return b.Greater(count, 0) if node.op == "ReduceMax" else b.Less(count, 1)


@lowering(*REDUCTION_OPS)
def reduce_scalar_as_vector(b: Patch, node: Node) -> Value | None:
    """A reduction of a scalar is that of a vector of one element."""
    if node.inputs[0].fact.rank:
        return None
    return b.add(node.op, b.Unsqueeze(node.inputs[0], axes=[0]), keepdims=0)


@lowering("ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "Softmax")
def vector_as_row(b: Patch, node: Node) -> Value | None:
    """An op along a vector is the same along the row of a matrix."""
    if node.inputs[0].fact.rank != 1:
        return None
    row = b.Unsqueeze(node.inputs[0], axes=[0])
    return b.Squeeze(b.remake(node, row, axis=1).output, axes=[0])
