"""How to say one shape in terms of another, in the parameters of Reshape and its like."""

from collections.abc import Sequence

from .._dims import Dim
from .._graph import Node, Shape, Unknown, Value
from .._shapes import Context


def reshape_target(old: Shape, new: Shape, context: Context) -> tuple[Dim, ...]:
    """Find a target from `old` to `new`, with 0 and -1 for as many unknowns as can be."""
    target = [
        0 if size == _at(old, axis) and (size == 0 or not isinstance(size, int)) else size
        for axis, size in enumerate(new)
    ]
    if any(size == 0 and _at(old, axis) != 0 for axis, size in enumerate(new)):
        raise Unknown  # a 0 in a target copies the old size
    for axis in reversed(range(len(new))):
        others = (*new[:axis], *new[axis + 1 :])
        if not isinstance(target[axis], int) and all(context.is_nonzero(s, old) for s in others):
            target[axis] = -1
            break
    if not all(isinstance(size, int) or context.is_nonzero(size, old) for size in target):
        raise Unknown
    return tuple(target)


def is_target_for(target: tuple[Dim, ...], old: Shape, new: Shape, context: Context) -> bool:
    """Say whether a target that was meant for other data also reshapes `old` to `new`."""

    def gives_size(axis: int, entry: Dim) -> bool:
        size = new[axis]
        if entry == -1:
            return all(context.is_nonzero(other, old) for other in new[:axis] + new[axis + 1 :])
        if size == _at(old, axis):  # then even a 0 gives it
            return entry in (0, size)
        return entry == size and context.is_nonzero(size, old)

    return all(gives_size(axis, entry) for axis, entry in enumerate(target))


def extra_ones(short: Shape, long: Shape) -> list[int]:
    """Return the axes of size 1 that `long` has beyond `short`, if that is all the difference."""
    axes: list[int] = []
    for axis, size in enumerate(long):
        if size != _at(short, axis - len(axes)):
            if size != 1:
                return []
            axes.append(axis)
    return axes if len(long) - len(axes) == len(short) else []


def target_of(node: Node) -> Value | None:
    """Return the shape operand of a Reshape, for `Builder.view`, or None for any other op."""
    return node.inputs[1] if node.op == "Reshape" else None


def expand_target(old: Shape, target: tuple[Dim, ...]) -> tuple[Dim, ...]:
    """Return an Expand's target with 1 for each dynamic size that the data has already."""
    own = (None,) * len(target) + old
    pairs = zip(target, own[len(own) - len(target) :], strict=True)
    return tuple(1 if size == has and not isinstance(size, int) else size for size, has in pairs)


def padded_shape(value: Value, rank: int) -> Shape:
    """Return a value's shape with as many 1s in front as broadcasting to this rank gives it."""
    return (1,) * (rank - value.fact.rank) + value.fact.dims


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    """Return the permutation that undoes this one."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def _at(shape: Shape, axis: int) -> Dim | None:
    return shape[axis] if axis < len(shape) else None
