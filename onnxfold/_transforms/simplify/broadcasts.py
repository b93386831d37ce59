"""Removing Expand and ConstantOfShape where broadcasting does their work."""

from ..._graph import Node, Shape, Value, static
from ..._graph.op_kinds import BROADCASTING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.reshaping import expand_target
from ..._rewrite.rules import rule


@rule("Expand")
def constant_expand_target(b: Patch, node: Node) -> Value | None:
    """A computed Expand target becomes a constant, with 1 for the sizes that stay."""
    data, target = node.inputs
    if target.tensor is not None:
        return None
    numbers = static(expand_target(data.fact.dims, node.output.fact.dims))
    return None if numbers is None else b.remake(node, data, b.ints(numbers)).output


@rule(*BROADCASTING_OPS)
def drop_expand_before_broadcast(b: Patch, node: Node) -> Value | None:
    """An operand need not be expanded to sizes that the other operands have."""
    for index, value in enumerate(node.inputs):
        if maker := value.made_by("Expand", "ConstantOfShape"):
            inputs = list(node.inputs)
            inputs[index] = (
                maker.inputs[0] if maker.op == "Expand" else Value(tensor=fill_of(maker))
            )
            if broadcast_reaches([each.fact.dims for each in inputs], node.output.fact.dims):
                return b.remake(node, *inputs).output
    return None


def broadcast_reaches(shapes: list[Shape], result: Shape) -> bool:
    """Say whether each size of `result` is proved to be there in one of the shapes."""
    return all(
        any(len(shape) >= back and shape[-back] == size for shape in shapes)
        for back, size in enumerate(reversed(result), 1)
    )


@rule("Expand")
def merge_expands(b: Patch, outer: Node) -> Value | None:
    """An Expand need not come before one that reaches the whole shape."""
    data, target = outer.inputs
    inner = data.made_by("Expand")
    if inner and broadcast_reaches(
        [inner.inputs[0].fact.dims, target.fact.elements], outer.output.fact.dims
    ):
        return b.remake(outer, inner.inputs[0], target).output
    return None
