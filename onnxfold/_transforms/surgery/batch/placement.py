"""Where the batch lies in a value, and where a Reshape may put it."""

from dataclasses import dataclass, field

from ...._dims import Dim, divide_exactly, product
from ...._graph import Node, Unknown, operand_ints, static
from ...._shapes import squeezed_axes, unsqueezed_axes


@dataclass(frozen=True)
class BatchAxis:
    """The axis that has the batch, as [outer, batch, inner]. If it is alone, both others are 1."""

    axis: int
    outer: Dim = 1
    view: Node | None = field(default=None, compare=False)  # the last that placed it
    as_written: bool = field(default=True, compare=False)  # that view would put it there itself


def ahead_of(rows: BatchAxis, dims: tuple[Dim, ...]) -> Dim:
    """Multiply the sizes that come before the batch in the order of the elements."""
    return product(dims[: rows.axis]) * rows.outer


def placements(view: Node, rows: BatchAxis, batch: int) -> list[BatchAxis]:
    """List where the batch may lie in a view's result, the likeliest first.

    A batch of 1 takes no room, so the shapes do not tell. It may even have been moved, by a
    Transpose that an earlier simplifier wrote as a Reshape.
    """
    dims, given = view.output.fact.dims, view.inputs[0].fact.dims
    gone = squeezed_axes(view) if view.op == "Squeeze" else ()  # each is 1, proved or not
    ahead = ahead_of(rows, tuple(1 if axis in gone else size for axis, size in enumerate(given)))
    if 0 in dims:
        raise Unknown
    written = _axis_as_written(view, rows.axis)
    ranked = []
    for axis, size in enumerate(dims):
        before = product(dims[:axis])
        outer = divide_exactly(ahead, before)
        if outer is not None and divide_exactly(size, outer * batch) is not None:
            rank = 0 if size == batch else 1 if (axis, outer) == (written, 1) else 3
            ranked.append((rank, BatchAxis(axis, outer, view, axis == written)))
        elif (size, batch) == (1, 1) and _can_move(given, rows, before):
            ranked.append((2, BatchAxis(axis, 1, view, as_written=False)))
    ranked.sort(key=lambda each: (each[0], _is_unexpected(each[1], rows), each[1].outer != 1))
    return [found for _, found in ranked]


def _is_unexpected(found: BatchAxis, before: BatchAxis) -> bool:
    assert found.view
    return found.axis != before.axis if found.view.op == "Reshape" else not found.as_written


def order_for(dims: tuple[Dim, ...], rows: BatchAxis, ahead: Dim) -> list[int] | None:
    """Return the Transpose that puts this many elements ahead of a batch of 1, if one does."""
    others = [axis for axis in range(len(dims)) if axis != rows.axis]
    for place in range(len(dims)):
        if dims[rows.axis] == 1 and product(dims[axis] for axis in others[:place]) == ahead:
            return [*others[:place], rows.axis, *others[place:]]
    return None


def _can_move(dims: tuple[Dim, ...], rows: BatchAxis, end: Dim) -> bool:
    start = ahead_of(rows, dims)
    if static(dims) is None:
        return (start, end) == (product(dims), 1) or order_for(dims, rows, end) is not None
    return divide_exactly(start, end) is not None or divide_exactly(end, start) is not None


def _axis_as_written(view: Node, axis: int) -> int | None:
    """Return the axis that would take up a larger batch, if the node were left as it is."""
    if view.op == "Flatten":
        return int(axis >= len(view.inputs[0].fact.dims[: view.attribute("axis")]))
    if view.op == "Unsqueeze":
        new = unsqueezed_axes(view)
        return [each for each in range(view.output.fact.rank) if each not in new][axis]
    if view.op == "Squeeze":
        gone = squeezed_axes(view)
        stays = operand_ints(view, "axes") and axis not in gone
        return axis - sum(each < axis for each in gone) if stays else None
    target = view.inputs[1].fact.known_elements or ()
    return target.index(-1) if -1 in target else None
