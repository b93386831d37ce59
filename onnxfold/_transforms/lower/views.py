"""Lowerings of the ops that only change a shape, each to the others."""

from ..._dims import product
from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import squeezed_axes, unsqueezed_axes
from .axes import lengths, regrouped


@lowering("Flatten", "Squeeze", "Unsqueeze")
def view_as_reshape(b: Patch, node: Node) -> Value:
    """Flatten, Squeeze and Unsqueeze are a Reshape."""
    x = node.inputs[0]
    sizes = lengths(b, x)
    if node.op == "Flatten":
        axis = node.attribute("axis")
        return regrouped(b, x, sizes[:axis], sizes[axis:])
    if node.op == "Squeeze":
        gone = squeezed_axes(node)
        return regrouped(b, x, *(size for axis, size in enumerate(sizes) if axis not in gone))
    for axis in sorted(unsqueezed_axes(node)):
        sizes.insert(axis, 1)
    return regrouped(b, x, *sizes)


@lowering("Reshape")
def reshape_as_views(b: Patch, node: Node) -> Value | None:
    """A Reshape is a Flatten, a Squeeze and an Unsqueeze, if it leaves no more than they can."""
    x, wanted = node.inputs[0], node.output.fact.dims
    old, kept = x.fact.dims, [size for size in wanted if size != 1]
    if [size for size in old if size != 1] != kept:
        matrices = [(product(old[:axis]), product(old[axis:])) for axis in range(len(old) + 1)]
        cores = [[size for size in matrix if size != 1] for matrix in matrices]
        if kept not in cores:
            return None
        x = b.Flatten(x, axis=cores.index(kept))
    if ones := [axis for axis, size in enumerate(x.fact.dims) if size == 1]:
        x = b.Squeeze(x, axes=ones)
    return b.unsqueeze(x, [axis for axis, size in enumerate(wanted) if size == 1])
