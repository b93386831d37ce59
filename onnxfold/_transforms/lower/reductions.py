"""Reductions that are a ReduceSum with something before or after it."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import reduced_axes
from .building import cast


@lowering("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def expand_reduction(node: Node, patch: Patch) -> Value:
    """ReduceL1, ReduceL2, ReduceSumSquare and ReduceLogSum are written with ReduceSum."""
    op, x = patch.op, node.inputs[0]
    terms = cast(patch, x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x
    if node.op != "ReduceLogSum":
        terms = op.Abs(terms) if node.op == "ReduceL1" else op.Mul(terms, terms)
    if axes := reduced_axes(node):
        terms = op.ReduceSum(terms, axes=list(axes), keepdims=node.attribute("keepdims"))
    if finish := {"ReduceL2": op.Sqrt, "ReduceLogSum": op.Log}.get(node.op):
        terms = finish(terms)
    return cast(patch, terms, x.fact.dtype)


@lowering("ReduceMax", "ReduceMin")
def reduce_booleans_as_floats(node: Node, patch: Patch) -> Value | None:
    """Any and all of booleans are a sum of floats, compared with 0."""
    op, x = patch.op, node.inputs[0]
    if x.fact.dtype != dtypes.BOOL:
        return None
    if not (axes := reduced_axes(node)):
        return x
    counted = op.Cast(x if node.op == "ReduceMax" else op.Not(x), to=dtypes.FLOAT)
    count = op.ReduceSum(counted, axes=list(axes), keepdims=node.attribute("keepdims"))
    return op.Greater(count, 0) if node.op == "ReduceMax" else op.Less(count, 1)
