"""Cancelling changes of layout that only elementwise ops stand between."""

from ..._graph import MAX_WALK, Node, Shape, Unknown, Value, ancestors, integers
from ..._graph.op_kinds import ELEMENTWISE_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.rules import rule
from ..._shapes import permutation, squeezed_axes, unsqueezed_axes
from ..passes import CANCELLING
from .views import is_view


@rule("Transpose", "Squeeze", "Unsqueeze", needs=CANCELLING)
def cancel_layout_across_elementwise(b: Patch, node: Node) -> Value | None:
    """A Transpose or Unsqueeze that undoes one made before some elementwise ops cancels it."""
    region = _region(node)
    if not region:
        return None
    inside = {*region, node}
    operands = dict.fromkeys(
        v for inner in region for v in inner.inputs if v.producer not in inside
    )
    leaves = [value for value in operands if _has_layout(value, node)]
    if 1 + sum(_nodes_saved(b, leaf, node, inside) for leaf in leaves) <= 0:
        return None
    made = {leaf: _with_layout_changed(b, leaf, node) for leaf in leaves}
    for inner in region:
        made[inner.output] = b.remake(inner, *(made.get(v, v) for v in inner.inputs)).output
    result = made[node.inputs[0]]
    return result if result.fact.rank == node.output.fact.rank else None


def _region(node: Node) -> list[Node]:
    """List in order the elementwise nodes whose results reach nothing but `node`.

    A node joins only once all its users have, which `upstream` cannot say. At the bound, the
    region is merely smaller.
    """
    inside, pending = {node}, [node.inputs[0]]
    while pending and len(inside) <= MAX_WALK:
        value = pending.pop()
        maker = value.made_by(*ELEMENTWISE_OPS)
        # untestable: passing a node twice would only take longer
        if maker and maker not in inside and maker.graph is node.graph:
            if inside.issuperset(value.users) and value.fact.rank == node.inputs[0].fact.rank:
                inside.add(maker)
                pending += maker.inputs[:1] if maker.op == "Clip" else maker.inputs
    return ancestors([node.inputs[0]], inside)


def _has_layout(value: Value, node: Node) -> bool:
    """Say whether an operand must change too. One number need not, unless it would add axes."""
    if value.absent:
        return False
    lesser_rank = min(node.inputs[0].fact.rank, node.output.fact.rank)
    return value.fact.size != 1 or value.fact.rank > lesser_rank


def _nodes_saved(b: Patch, leaf: Value, node: Node, inside: set[Node]) -> int:
    """Count the nodes that go, less those that come, if `node` is applied to `leaf` instead."""
    if leaf.tensor is not None and b.may_rewrite(leaf):
        return 0
    maker = leaf.producer
    if maker is None or leaf.fact.rank != node.inputs[0].fact.rank:
        raise Unknown
    if node.op == "Transpose" and leaf.made_by("Transpose"):
        order = [permutation(maker)[axis] for axis in permutation(node)]
        cancels = order == sorted(order)
    elif node.op != "Transpose" and is_view(maker):
        cancels = maker.inputs[0].fact.dims == _changed_shape(leaf.fact.dims, node)
    else:
        return -1
    return int(inside.issuperset(leaf.users)) - int(not cancels)


def _changed_shape(shape: Shape, node: Node) -> Shape:
    """Return what `node` makes of a shape of its input's rank."""
    if node.op == "Transpose":
        return tuple(shape[axis] for axis in permutation(node))
    if node.op == "Squeeze":
        gone = squeezed_axes(node)
        if any(shape[axis] != 1 for axis in gone):
            raise Unknown
        return tuple(size for axis, size in enumerate(shape) if axis not in gone)
    sizes = list(shape)
    for axis in unsqueezed_axes(node):
        sizes.insert(axis, 1)
    return tuple(sizes)


def _with_layout_changed(b: Patch, leaf: Value, node: Node) -> Value:
    if leaf.tensor is not None:
        padded = integers(padded_shape(leaf, node.inputs[0].fact.rank))
        array = leaf.tensor.array().reshape(padded)
        array = array.transpose(permutation(node)) if node.op == "Transpose" else array
        return b.constant(array.reshape(integers(_changed_shape(padded, node))), leaf.fact.dtype)
    if node.op == "Transpose":
        return b.Transpose(leaf, perm=permutation(node))
    axes = squeezed_axes(node) if node.op == "Squeeze" else unsqueezed_axes(node)
    return b.add(node.op, leaf, axes=axes) if axes else leaf
