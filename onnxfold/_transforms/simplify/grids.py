"""Gathers and scatters whose indices are a regular grid, and so do no more than a Slice."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np

from ..._dims import Dim, at_most, product
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.ranges.progressions import coordinates, counter_behind, progression, without_ones
from ..._rewrite.rules import rule
from ..._rewrite.slices import as_slice
from ..._shapes import TO_THE_END, permutation
from .views import is_view

_MIN_WINDOWS = 3  # fewer are not worth a table of indices
_MAX_CUTS = 4  # more Slices of one Concat are likely windows, which become one Gather


@rule("Gather")
def drop_ordered_gather(b: Patch, node: Node) -> Value | None:
    """A Gather that reads its data in order only reshapes it, or takes the start of each row."""
    data, indices = node.inputs
    if indices.fact.rank < 2 or product(data.fact.dims[1:]) != 1 or node.attribute("axis"):
        return None
    start, steps = progression(indices)
    flattened = data.made_by(*VIEW_OPS)
    source = flattened.inputs[0] if flattened else data
    sizes, lengths = without_ones(source.fact.dims), without_ones(indices.fact.dims)
    taken = tuple(step for step, size in zip(steps, indices.fact.dims, strict=True) if size != 1)
    if start != 0:
        return None
    if taken == _strides(lengths) and product(lengths) == product(sizes):
        return b.view(source, node.output.fact.dims)
    # With all rows read, a row that ran on into the next would take the last past the end.
    if taken != _strides(sizes) or sizes[:-1] != lengths[:-1]:
        return None
    rows = _leading_part(b, b.view(source, sizes), lengths, indices)
    return b.view(rows, node.output.fact.dims)


def _strides(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


@rule("GatherND")
def drop_ordered_gather_nd(b: Patch, node: Node) -> Value | None:
    """A GatherND that reads its data in order only reshapes it, or takes the start of one axis."""
    data, indices = node.inputs
    starts, lengths = _box(indices)
    if node.attribute("batch_dims") or any(starts):
        return None
    return b.view(_leading_part(b, data, lengths, indices), node.output.fact.dims)


@rule("GatherND")
def gather_nd_into_gather(b: Patch, node: Node) -> Value | None:
    """A GatherND on one axis is a Gather, if its indices only got their last axis for it."""
    data, indices = node.inputs
    if node.attribute("batch_dims") or indices.fact.dims[-1:] != (1,):
        return None
    if any(user.op != "GatherND" for user in indices.users):
        return None  # they would stay, as for the ScatterND of a masked assignment
    if indices.producer and is_view(indices.producer):
        source = indices.producer.inputs[0]
    elif indices.tensor and b.may_rewrite(indices):
        source = indices
    else:
        return None
    return b.Gather(data, b.view(source, indices.fact.dims[:-1]), axis=0)


def _box(indices: Value) -> tuple[Shape, Shape]:
    """Return the starts and lengths of the box that the indices list, in order and once each."""
    grid, columns = indices.fact.dims[:-1], coordinates(indices)
    counting = [axis for axis, size in enumerate(grid) if size != 1]
    lengths: list[Dim] = []
    for _, steps in columns:
        if not any(steps):
            lengths.append(1)
        elif counting and steps == tuple(int(axis == counting[0]) for axis in range(len(grid))):
            lengths.append(grid[counting.pop(0)])
        else:
            raise Unknown
    if counting:
        raise Unknown
    return tuple(start for start, _ in columns), tuple(lengths)


def _shorter_axis(data: Value, lengths: Shape) -> int | None:
    """Return the one axis that a box does not span, or None if it spans all."""
    pairs = zip(lengths, data.fact.dims, strict=False)
    axes = [axis for axis, (length, size) in enumerate(pairs) if length != size]
    if len(axes) > 1:
        raise Unknown
    return axes[0] if axes else None


def _leading_part(b: Patch, data: Value, lengths: Shape, indices: Value) -> Value:
    """Give the box of these lengths at the origin of the data."""
    if (axis := _shorter_axis(data, lengths)) is None:
        return data
    length = lengths[axis]
    if isinstance(length, int) and at_most(length, data.fact.dims[axis]):
        return b.Slice(data, starts=[0], ends=[length], axes=[axis])
    # Only indices that exist show that the axis is long enough. Unlike a Slice, a Gather says so.
    others = (*lengths[:axis], *lengths[axis + 1 :])
    counter = counter_behind(indices, length)
    if counter is None or not all(b.context.is_nonzero(size, others) for size in others):
        raise Unknown
    return b.Gather(data, counter, axis=axis)


@rule("ScatterND")
def scatter_into_concat(b: Patch, node: Node) -> Value | None:
    """Assigning to a slice of one axis is a Concat of the update and Slices of the rest."""
    data, indices, updates = node.inputs
    if node.attribute("reduction") != "none":
        return None
    starts, lengths = _box(indices)
    axis = _shorter_axis(data, lengths)
    if any(start != 0 for each, start in enumerate(starts) if each != axis):
        return None
    update = b.view(updates, (*lengths, *data.fact.dims[len(lengths) :]))
    if axis is None:
        return update
    start, length, size = *integers((starts[axis], lengths[axis])), data.fact.dims[axis]
    if start < 0 and isinstance(size, int):
        start += size
    if start < 0 or not at_most(start + length, size):
        return None
    # PyTorch moves the axis to the front for the ScatterND, and back after it.
    moves = [value.made_only_by("Transpose") for value in (data, update)]
    if moves[0] and moves[1] and (order := permutation(moves[0])) == permutation(moves[1]):
        before = _spliced(b, moves[0].inputs[0], moves[1].inputs[0], order[axis], start)
        return b.Transpose(before, perm=order)
    return _spliced(b, data, update, axis, start)


def _spliced(b: Patch, data: Value, update: Value, axis: int, start: int) -> Value:
    """Give the data with the update in its place, from `start` on."""
    parts, (end,) = [update], integers((start + update.fact.dims[axis],))
    if start:
        parts.insert(0, b.Slice(data, starts=[0], ends=[start], axes=[axis]))
    if end != data.fact.dims[axis]:
        parts.append(b.Slice(data, starts=[end], ends=[TO_THE_END], axes=[axis]))
    return b.Concat(*parts, axis=axis)


@rule("Slice", "Gather")
def cut_within_part(b: Patch, node: Node) -> Value | None:
    """A Slice or Gather of a Concat reads just the inputs that it lies in."""
    joined = node.inputs[0].made_by("Concat")
    if joined is None or len(joined.output.users) > _MAX_CUTS:
        return None
    if joined.output.fact.known_elements is not None:  # shape chains are rebuilt as a whole
        return None
    if node.op == "Gather" and node.inputs[1].fact.rank == 0:
        axis = joined.output.fact.axis(node.attribute("axis"))
        (start,), length = integers(node.inputs[1].fact.known_elements), 1
    elif node.op == "Slice" and (piece := as_slice(b, node.output)):
        axis, (start, length) = piece.axis, integers((piece.start, piece.length))
    else:
        return None
    if axis != joined.output.fact.axis(joined.attribute("axis")) or start < 0:
        return None
    offsets = [0, *accumulate(integers(tuple(part.fact.dims[axis] for part in joined.inputs)))]
    if start >= offsets[-1]:
        return None
    first = bisect_right(offsets, start) - 1
    if start + length <= offsets[first + 1]:
        part, start = joined.inputs[first], start - offsets[first]
        if node.op == "Gather":
            return b.remake(node, part, b.ints(start)).output
        return b.Slice(part, starts=[start], ends=[start + length], axes=[axis])
    if start != offsets[first] or start + length not in offsets:
        return None
    return b.Concat(*joined.inputs[first : offsets.index(start + length)], axis=axis)


@rule("Concat", needs=["merge-views", "drop-idle-transpose"])
def windows_into_gather(b: Patch, node: Node) -> Value | None:
    """Overlapping Slices of one length, as `unfold` joins them, are one Gather."""
    if len(node.inputs) < _MIN_WINDOWS or node.output.fact.known_elements is not None:
        return None
    rank = node.output.fact.rank
    windows, orders = zip(*(_before_transpose(value) for value in node.inputs), strict=True)
    pieces = [
        piece for each in windows if each.made_only_by("Slice") and (piece := as_slice(b, each))
    ]
    if len(pieces) < len(windows) or len(set(orders)) > 1:
        return None
    if len({(piece.data, piece.axis, piece.length) for piece in pieces}) > 1:
        return None
    data, axis = pieces[0].data, pieces[0].axis
    length, *starts = integers((pieces[0].length, *(piece.start for piece in pieces)))
    if 8 * length > b.growth:
        return None
    table = b.constant(np.add.outer(starts, np.arange(length)), dtypes.INT64)
    gathered = b.Gather(data, table, axis=axis)
    order = [each + (each >= axis) for each in orders[0] or range(rank)]
    order.insert(node.output.fact.axis(node.attribute("axis")), axis)
    return b.view(b.Transpose(gathered, perm=order), node.output.fact.dims)


def _before_transpose(value: Value) -> tuple[Value, tuple[int, ...]]:
    node = value.made_only_by("Transpose")
    return (node.inputs[0], permutation(node)) if node else (value, ())
