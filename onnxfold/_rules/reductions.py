"""Reductions."""

from .._graph import REDUCTIONS, Node, Value
from .._shapes import reduced_axes
from .driver import rule
from .edit import Edit
from .patterns import VIEW_OPS


@rule("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax")
def drop_unit_reduction(node: Node, edit: Edit) -> Value | None:
    """Reducing axes of size 1 at most removes them."""
    data, axes = node.inputs[0], reduced_axes(node)
    if any(data.fact.dims[axis] != 1 for axis in axes):
        return None
    keeps_shape = not axes or node.attribute("keepdims", 1)
    return data if keeps_shape else edit.add("Squeeze", data, axes=axes)


@rule(*VIEW_OPS)
def toggle_keepdims(node: Node, edit: Edit) -> Value | None:
    """A reduction can itself keep or drop the axes that the next node restores or removes."""
    reduction = node.inputs[0].made_only_by(*REDUCTIONS, "ArgMax", "ArgMin")
    if reduction is None:
        return None
    keeps = reduction.attribute("keepdims", 1)
    toggled = edit.remake(reduction, *reduction.inputs, keepdims=int(not keeps)).output
    return toggled if toggled.fact.dims == node.output.fact.dims else None
