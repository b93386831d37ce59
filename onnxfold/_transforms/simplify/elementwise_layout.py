"""Changes of layout that elementwise work does not need."""

from ..._graph import Node, Shape, Unknown, Value, ancestors, integers
from ..._graph.op_kinds import ELEMENTWISE_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule
from ..._shapes import permutation, squeezed_axes, unsqueezed_axes
from ..passes import CANCELLING
from .views import is_view

_MAX_REGION = 24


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
    if 1 + sum(_saving(b, leaf, node, inside) for leaf in leaves) <= 0:
        return None
    made = {leaf: _relaid(b, leaf, node) for leaf in leaves}
    for inner in region:
        made[inner.output] = b.remake(inner, *(made.get(v, v) for v in inner.inputs)).output
    result = made[node.inputs[0]]
    return result if result.fact.rank == node.output.fact.rank else None


def _region(node: Node) -> list[Node]:
    """The elementwise nodes whose results reach nothing but `node`, in order."""
    inside, pending = {node}, [node.inputs[0]]
    while pending and len(inside) <= _MAX_REGION:
        value = pending.pop()
        maker = value.made_by(*ELEMENTWISE_OPS)
        if maker and maker not in inside and maker.graph is node.graph:
            if inside.issuperset(value.users) and value.fact.rank == node.inputs[0].fact.rank:
                inside.add(maker)
                pending += maker.inputs[:1] if maker.op == "Clip" else maker.inputs
    return ancestors([node.inputs[0]], inside)


def _has_layout(value: Value, node: Node) -> bool:
    """A single number broadcasts the same before and after `node`, unless it would add axes."""
    if value.absent:
        return False
    lesser_rank = min(node.inputs[0].fact.rank, node.output.fact.rank)
    return value.fact.size != 1 or value.fact.rank > lesser_rank


def _saving(b: Patch, leaf: Value, node: Node, inside: set[Node]) -> int:
    """The nodes that go, less those that come, if `node` is done to `leaf` instead."""
    if leaf.tensor is not None and b.may_rewrite(leaf):
        return 0
    maker = leaf.producer
    if maker is None or leaf.fact.rank != node.inputs[0].fact.rank:
        raise Unknown
    if node.op == "Transpose" and leaf.made_by("Transpose"):
        order = [permutation(maker)[axis] for axis in permutation(node)]
        cancels = order == sorted(order)
    elif node.op != "Transpose" and is_view(maker):
        cancels = maker.inputs[0].fact.dims == _changed(leaf.fact.dims, node)
    else:
        return -1
    return inside.issuperset(leaf.users) - (not cancels)


def _changed(shape: Shape, node: Node) -> Shape:
    """What `node` does to a shape of its input's rank."""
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


def _relaid(b: Patch, leaf: Value, node: Node) -> Value:
    if leaf.tensor is not None:
        padded = (1,) * (node.inputs[0].fact.rank - leaf.fact.rank) + leaf.tensor.shape
        array = leaf.tensor.array().reshape(padded)
        array = array.transpose(permutation(node)) if node.op == "Transpose" else array
        return b.constant(array.reshape(integers(_changed(padded, node))), leaf.fact.dtype)
    if node.op == "Transpose":
        return b.Transpose(leaf, perm=permutation(node))
    axes = squeezed_axes(node) if node.op == "Squeeze" else unsqueezed_axes(node)
    return b.add(node.op, leaf, axes=axes) if axes else leaf
