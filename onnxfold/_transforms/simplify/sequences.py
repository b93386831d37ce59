"""Replacing sequence ops with known positions by ops on tensors, which more runtimes take."""

from ..._graph import Node, Unknown, Value, dtypes, from_front, integers, reachable
from ..._rewrite.patch import Patch
from ..._rewrite.queries import only_user
from ..._rewrite.rules import rule

_MAX_ITEMS = 1024
_EDITS = ("SequenceInsert", "SequenceErase")


def _items(sequence: Value) -> list[Value]:
    node = sequence.made_by("SequenceConstruct", "SequenceEmpty")
    if node is None:
        raise Unknown
    return node.inputs


def _position(value: Value) -> int:
    positions = integers(value.fact.known_elements)
    if len(positions) != 1:
        raise Unknown
    return positions[0]


@rule("SplitToSequence")
def split_to_known_sequence(b: Patch, node: Node) -> Value | None:
    """SplitToSequence into a known number of parts is a Split."""
    if not all(_is_removable(user) for user in node.output.users):
        return None
    data, split = node.inputs[0], node.input(1)
    axis = data.fact.axis(node.attribute("axis"))
    if split and split.fact.rank == 1:
        (count,), sizes = integers(split.fact.shape), split
    else:
        (length,), step = integers((data.fact.dims[axis],)), _position(split) if split else 1
        # untestable: the second only saves building the list
        if step < 1 or length > _MAX_ITEMS * step:
            return None
        lengths = [min(step, length - start) for start in range(0, length, step)]
        count, sizes = len(lengths), b.ints(lengths)
    if count == 0 or count > _MAX_ITEMS:
        return None
    if sizes.fact.dtype != dtypes.INT64:
        sizes = b.ints(integers(sizes.fact.known_elements))
    if not split and not node.attribute("keepdims"):
        parts = [b.Gather(data, b.ints(index), axis=axis) for index in range(count)]
    elif not node.attribute("keepdims"):  # runtimes disagree on whether this squeezes
        return None
    else:
        parts = b.add_many("Split", count, data, split=sizes, axis=axis)
    return b.SequenceConstruct(*parts)


def _is_removable(user: Node) -> bool:
    """Say whether a rule will remove this user of a sequence once the items are known."""
    if user.op == "SequenceAt":
        return user.inputs[1].tensor is not None
    return user.op in ("SequenceLength", "ConcatFromSequence", *_EDITS)


@rule(*_EDITS)
def edit_known_sequence(b: Patch, node: Node) -> Value | None:
    """Inserting or erasing at a known position gives another known sequence."""
    following = only_user(node.output, *_EDITS)
    if following and following.graph is node.graph and _has_constant_position(following):
        return None  # the last of a chain does them all at once
    edits = list(reachable([node], _earlier_edit, bounded=False))  # once for each chain
    items = list(_items(edits[-1].inputs[0]))
    if len(items) > _MAX_ITEMS:
        return None
    for edit in reversed(edits):
        position = _position_input(edit)
        if edit.op == "SequenceErase":
            del items[from_front(_position(position) if position else -1, len(items))]
        else:
            items.insert(_position(position) if position else len(items), edit.inputs[1])
    return b.SequenceConstruct(*items) if items else None


def _earlier_edit(edit: Node) -> list[Node]:
    earlier = edit.inputs[0].made_only_by(*_EDITS)
    # untestable: without the second, a chain would only take quadratic time
    return [earlier] if earlier and _has_constant_position(earlier) else []


def _position_input(edit: Node) -> Value | None:
    return edit.input(1 if edit.op == "SequenceErase" else 2)


def _has_constant_position(edit: Node) -> bool:
    position = _position_input(edit)
    return position is None or position.tensor is not None


@rule("SequenceAt")
def read_known_sequence(b: Patch, node: Node) -> Value | None:
    """SequenceAt gives the item itself, or a Gather from the tensor that was split."""
    sequence, position = node.inputs
    split = sequence.made_by("SplitToSequence")
    if split is None:
        items = _items(sequence)
        return items[from_front(_position(position), len(items))]
    if split.input(1) or position.fact.rank:
        return None
    if split.attribute("keepdims"):
        position = b.Unsqueeze(position, axes=[0])
    return b.Gather(split.inputs[0], position, axis=split.attribute("axis"))


@rule("SequenceLength")
def count_known_sequence(b: Patch, node: Node) -> Value:
    """The length of a known sequence is a constant."""
    return b.ints(len(_items(node.inputs[0])))


@rule("ConcatFromSequence")
def join_known_sequence(b: Patch, node: Node) -> Value | None:
    """ConcatFromSequence of known items is a Concat."""
    items, axis = _items(node.inputs[0]), node.attribute("axis")
    if node.attribute("new_axis"):
        items = [b.Unsqueeze(item, axes=[axis]) for item in items]
    return b.Concat(*items, axis=axis) if items else None
