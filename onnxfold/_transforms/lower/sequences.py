"""Lowerings of sequences to tensors with one more axis."""

from ..._dims import nonnegative
from ..._graph import Graph, Node, Unknown, Value, from_front
from ..._rewrite.patch import Patch
from ..._rewrite.queries import may_copy
from ..._rewrite.rules import lowering
from .loops import first_axis_moved_to, stack_of_appended


def _stack_of(b: Patch, sequence: Value) -> Value:
    """Give the items along a first axis, or raise Unknown if they may differ in shape."""
    if listed := sequence.made_by("SequenceConstruct"):
        if len({item.fact.dims for item in listed.inputs}) > 1:
            b.decline("the items of the sequence differ in shape")
        return b.stack(listed.inputs)
    split = sequence.made_by("SplitToSequence")
    if split is None:
        return stack_of_appended(b, sequence)
    if split.input(1):
        raise Unknown
    data = split.inputs[0]
    axis = data.fact.axis(split.attribute("axis"))
    others = [each for each in range(data.fact.rank) if each != axis]
    items = b.Transpose(data, perm=[axis, *others])
    return b.Unsqueeze(items, axes=[axis + 1]) if split.attribute("keepdims") else items


@lowering("SequenceAt")
def gather_from_sequence(b: Patch, node: Node) -> Value:
    """SequenceAt among items of one shape is a Gather."""
    return b.Gather(_stack_of(b, node.inputs[0]), b.Reshape(node.inputs[1], []))


@lowering("SequenceLength")
def measure_sequence(b: Patch, node: Node) -> Value:
    """The length of a sequence of items of one shape is a size of their stack."""
    return b.Gather(b.Shape(_stack_of(b, node.inputs[0])), 0)


@lowering("ConcatFromSequence")
def join_stacked_sequence(b: Patch, node: Node) -> Value | None:
    """ConcatFromSequence of items of one shape is a Transpose and a Reshape of their stack."""
    items = _stack_of(b, node.inputs[0])
    rank, is_stack = items.fact.rank, node.attribute("new_axis")
    axis = from_front(node.attribute("axis"), rank if is_stack else rank - 1)
    moved = b.Transpose(items, perm=first_axis_moved_to(axis, rank))
    if is_stack:
        return moved
    if moved.fact.dims[axis + 1] == 1:
        return b.Squeeze(moved, axes=[axis + 1])
    # Reshape would misread a size of 0 from here on.
    if not all(nonnegative(size - 1) for size in moved.fact.dims[axis + 1 :]):
        return None
    sizes = [b.size_of(moved, each) for each in range(rank)]
    sizes[axis : axis + 2] = [b.Mul(*sizes[axis : axis + 2])]
    return b.Reshape(moved, b.Concat(*sizes, axis=0))


@lowering("SequenceMap", provisional=True)
def map_known_sequence(b: Patch, node: Node) -> list[Value] | None:
    """SequenceMap over known items is its body, once for each."""
    body: Graph = node.attribute("body")
    lists = {v: v.made_by("SequenceConstruct") for v in node.inputs if v.fact.container}
    columns = {value: maker.inputs for value, maker in lists.items() if maker}
    if columns.keys() != lists.keys() or not may_copy(body):
        return None
    rows = [
        b.inline(body, [dict(zip(columns, items, strict=True)).get(v, v) for v in node.inputs])
        for items in zip(*columns.values(), strict=False)
    ]
    return [b.SequenceConstruct(*column) for column in zip(*rows, strict=True)]
