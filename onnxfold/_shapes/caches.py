"""Finding the inputs that a model appends to, such as a key-value cache. These may be empty.

This runs before there are facts, so it follows an input's axes by the nodes' attributes alone.
"""

from typing import TypeAlias

from .._graph import Node, Unknown, Value, from_front, operand_ints
from .._graph.op_kinds import UNARY_OPS

_Axes: TypeAlias = tuple[frozenset[int], ...]
"""For each axis of a value, the axes of the input that it may hold. Empty if they are mixed up."""

_KEEP_AXES = frozenset(
    {*UNARY_OPS, "Identity", "Cast", "CastLike", "Slice", "Split", "Tile", "Pad", "Clip"}
    | {"Neg", "Abs", "Relu", "Dropout", "QuantizeLinear", "DequantizeLinear", "RotaryEmbedding"}
)
_BROADCAST = frozenset({"Add", "Sub", "Mul", "Div", "Where", "Min", "Max"})
_MOVE_AXES = frozenset({"Reshape", "Flatten", "Expand", "Transpose", "Squeeze", "Unsqueeze"})


def concatenated_axes(value: Value, rank: int) -> set[int]:
    """The axes along which an input is joined to something, after any rearranging or scaling."""
    found: set[int] = set()
    start: _Axes = tuple(frozenset([axis]) for axis in range(rank))
    pending, seen = [(value, start)], {value}
    while pending:
        view, axes = pending.pop()
        for node in view.users:
            if (joined := _joined_axis(node, view)) is not None:
                found.update(axes[joined % len(axes)] if axes else range(rank))
            elif (moved := _axes_after(node, view, axes)) is not None:
                pending += [(output, moved) for output in node.outputs if output not in seen]
                seen.update(node.outputs)
    return found


def _joined_axis(node: Node, view: Value) -> int | None:
    if node.op == "Concat" and len(node.inputs) > 1:
        return int(node.attribute("axis", 1))
    if node.op == "Attention" and view in node.inputs[4:6]:
        return 2
    return None


def _axes_after(node: Node, view: Value, axes: _Axes) -> _Axes | None:
    """None if the node makes something new of the value."""
    if node.op in _BROADCAST:
        return axes
    if node.inputs[0] is not view:
        return None
    if node.op in _KEEP_AXES or node.op == "Concat":
        return axes
    if node.op not in _MOVE_AXES and node.op != "Gather":
        return None
    try:
        return _rearranged(node, axes)
    except Unknown:
        return ()


def _rearranged(node: Node, axes: _Axes) -> _Axes:
    rank = len(axes)
    if not rank:
        raise Unknown
    if node.op == "Transpose":
        order = node.attribute("perm") or reversed(range(rank))
        return tuple(axes[from_front(axis, rank)] for axis in order)
    if node.op == "Gather":
        axis = from_front(node.attribute("axis", 0), rank)
        picked = (frozenset[int](),) * node.inputs[1].fact.rank
        return (*axes[:axis], *picked, *axes[axis + 1 :])
    given = operand_ints(node, "axes") if node.op in ("Squeeze", "Unsqueeze") else None
    if not given:
        raise Unknown
    if node.op == "Squeeze":
        gone = {from_front(axis, rank) for axis in given}
        return tuple(held for axis, held in enumerate(axes) if axis not in gone)
    raised = list(axes)
    for axis in sorted(from_front(axis, rank + len(given)) for axis in given):
        raised.insert(axis, frozenset())
    return tuple(raised)
