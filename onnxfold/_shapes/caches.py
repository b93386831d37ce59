"""Finding the inputs that a model appends to, such as a key-value cache. These may be empty.

This runs before there are facts, so it follows an input's axes by the nodes' attributes alone.
"""

from collections.abc import Iterator
from typing import TypeAlias

from .._graph import Node, Unknown, Value, from_front, operand_ints, reachable
from .._graph.op_kinds import BROADCASTING_OPS, COMPARISON_OPS, UNARY_OPS, VIEW_OPS

_Axes: TypeAlias = tuple[frozenset[int], ...]
"""For each axis of a value, the axes of the input that it may hold. Empty if they are mixed up."""

_KEEP_AXES = UNARY_OPS | {
    *("CastLike", "Clip", "Concat", "DequantizeLinear", "Dropout", "Identity", "Pad"),
    *("QuantizeLinear", "RotaryEmbedding", "Slice", "Split", "Tile"),
}
_ARITHMETIC = BROADCASTING_OPS - COMPARISON_OPS - {"And", "Or", "Xor"}  # a mask is no cache
_MOVE_AXES = VIEW_OPS | {"Expand", "Gather", "Transpose"}


def concatenated_axes(value: Value, rank: int) -> set[int]:
    """Find the axes along which an input is joined to something, after any moving or scaling."""
    held = {value: tuple(frozenset([axis]) for axis in range(rank))}

    def later(view: Value) -> Iterator[Value]:
        for node in view.users:
            if (moved := _axes_after(node, view, held[view])) is not None:
                held.update({each: moved for each in node.outputs if each not in held})
                yield from node.outputs

    found: set[int] = set()
    for view in reachable([value], later, bounded=False):
        axes = held[view]
        for node in view.users:
            if (joined := _joined_axis(node, view)) is not None:
                found.update(axes[joined % len(axes)] if axes else range(rank))
    return found


def _joined_axis(node: Node, view: Value) -> int | None:
    if node.op == "Concat" and len(node.inputs) > 1:
        return int(node.attribute("axis"))
    if node.op == "Attention" and view in node.inputs[4:6]:
        return 2
    return None


def _axes_after(node: Node, view: Value, axes: _Axes) -> _Axes | None:
    """Follow the axes through a node, or return None if it makes something new of the value."""
    if node.op in _ARITHMETIC:
        return axes
    if node.inputs[0] is not view or _joined_axis(node, view) is not None:
        return None
    if node.op in _KEEP_AXES:
        return axes
    if node.op not in _MOVE_AXES:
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
        axis = from_front(node.attribute("axis"), rank)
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
