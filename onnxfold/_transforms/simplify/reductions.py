"""Reductions."""

from ..._graph import Node, Value
from ..._graph.op_kinds import REDUCTION_OPS, VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule
from ..._shapes import reduced_axes


@rule("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax")
def drop_unit_reduction(b: Patch, node: Node) -> Value | None:
    """Reducing axes of size 1 at most removes them."""
    data, axes = node.inputs[0], reduced_axes(node)
    if any(data.fact.dims[axis] != 1 for axis in axes):
        return None
    keeps_shape = not axes or node.attribute("keepdims")
    return data if keeps_shape else b.Squeeze(data, axes=axes)


@rule(*VIEW_OPS)
def toggle_keepdims(b: Patch, node: Node) -> Value | None:
    """A reduction can itself keep or drop the axes that the next node restores or removes."""
    reduction = node.inputs[0].made_only_by(*REDUCTION_OPS, "ArgMax", "ArgMin")
    if reduction is None:
        return None
    keeps = reduction.attribute("keepdims")
    toggled = b.remake(reduction, *reduction.inputs, keepdims=int(not keeps)).output
    return toggled if toggled.fact.dims == node.output.fact.dims else None
