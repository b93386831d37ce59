"""Changes of layout that elementwise work does not need."""

from collections.abc import Callable

from .._graph import Node, Shape, Unknown, Value, ancestors, integers
from .._shapes import permutation, squeezed_axes, unsqueezed_axes
from .driver import rule
from .edit import Edit
from .patterns import ELEMENTWISE_OPS
from .views import is_view

_MAX_REGION = 24


@rule("Transpose", "Squeeze", "Unsqueeze")
def cancel_layout_across_elementwise(node: Node, edit: Edit) -> Value | None:
    """A Transpose or Unsqueeze that undoes one made before some elementwise ops cancels it."""
    region = _region(node)
    if not region or node.output.fact.contents is not None:
        return None
    inside, rank = {*region, node}, node.inputs[0].fact.rank
    leaves = {v: None for inner in region for v in inner.inputs if v.producer not in inside}
    reshape = _shape_change(node)
    gain = 1
    for leaf in leaves:
        if leaf.absent or (
            leaf.fact.size == 1 and leaf.fact.rank <= min(rank, node.output.fact.rank)
        ):
            continue
        padded = (1,) * (rank - leaf.fact.rank) + leaf.fact.dims
        if leaf.tensor is not None and edit.may_rewrite(leaf):
            continue
        maker = leaf.producer
        if leaf.fact.rank != rank or maker is None:
            return None
        alone = inside.issuperset(leaf.users)
        if node.op == "Transpose" and leaf.made_by("Transpose"):
            order = [permutation(maker)[axis] for axis in permutation(node)]
            gain += alone - (order != sorted(order))
        elif node.op != "Transpose" and is_view(maker):
            gain += alone - (maker.inputs[0].fact.dims != reshape(padded))
        else:
            gain -= 1
    return _rebuild(node, region, reshape, edit) if gain > 0 else None


def _region(node: Node) -> list[Node]:
    """The elementwise nodes whose results reach nothing but `node`, in order."""
    inside, pending = {node}, [node.inputs[0]]
    while pending and len(inside) <= _MAX_REGION:
        value = pending.pop()
        maker = value.made_by(*ELEMENTWISE_OPS)
        if maker and maker not in inside and maker.graph is node.graph:
            if inside.issuperset(value.users) and value.fact.rank == node.inputs[0].fact.rank:
                inside.add(maker)
                pending += maker.inputs
    return ancestors([node.inputs[0]], inside)


def _shape_change(node: Node) -> Callable[[Shape], Shape]:
    """What `node` does to a shape of its input's rank."""
    if node.op == "Transpose":
        return lambda shape: tuple(shape[axis] for axis in permutation(node))
    if node.op == "Squeeze":
        gone = squeezed_axes(node)
        if any(node.inputs[0].fact.dims[axis] != 1 for axis in gone):
            raise Unknown
        return lambda shape: tuple(size for axis, size in enumerate(shape) if axis not in gone)

    def unsqueeze(shape: Shape) -> Shape:
        sizes = list(shape)
        for axis in unsqueezed_axes(node):
            sizes.insert(axis, 1)
        return tuple(sizes)

    return unsqueeze


def _rebuild(
    node: Node, region: list[Node], reshape: Callable[[Shape], Shape], edit: Edit
) -> Value:
    rank, made = node.inputs[0].fact.rank, dict[Value, Value]()

    def relaid(leaf: Value) -> Value:
        if leaf.absent or (leaf.fact.size == 1 and leaf.fact.rank == 0):
            return leaf
        padded = (1,) * (rank - leaf.fact.rank) + leaf.fact.dims
        if leaf.tensor is not None:
            array = leaf.tensor.array().reshape(integers(padded))
            array = array.transpose(permutation(node)) if node.op == "Transpose" else array
            return edit.constant(array.reshape(integers(reshape(padded))), leaf.fact.dtype)
        if leaf.fact.size == 1 and leaf.fact.rank <= min(rank, node.output.fact.rank):
            return leaf
        return edit.remake(node, leaf, *node.inputs[1:]).output

    for inner in region:
        for value in inner.inputs:
            made[value] = made.get(value) or relaid(value)
        made[inner.output] = edit.remake(inner, *map(made.__getitem__, inner.inputs)).output
    result = made[node.inputs[0]]
    if result.fact.rank != node.output.fact.rank:
        raise Unknown
    return result
