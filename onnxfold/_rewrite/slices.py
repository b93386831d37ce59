"""Reading a Slice, a Split or a Gather as a contiguous slice of one axis."""

from itertools import accumulate
from typing import NamedTuple

from .._dims import Dim
from .._graph import Node, Value, static
from .._shapes import TO_THE_END, Cut, cuts
from .patch import Patch


class AxisSlice(NamedTuple):
    """The elements `start` to `start + length` along one axis of `data`."""

    data: Value
    axis: int
    start: Dim
    length: Dim


def as_slice(b: Patch, value: Value) -> AxisSlice | None:
    """Return the slice that a value is, if a Slice, Split or Gather made it and kept the rank."""
    node = value.made_by("Slice", "Split", "Gather")
    if node is None:
        return None
    data = node.inputs[0]
    if node.op == "Slice":
        (axis, cut), *others = partial_cuts(b, node).items() or [(0, Cut(0, TO_THE_END))]
        span = cut.span(data.fact.dims[axis])
        return AxisSlice(data, axis, *span) if span and cut.step == 1 and not others else None
    axis = data.fact.axis(node.attribute("axis"))
    if node.op == "Split":
        if node not in b.memo:
            b.memo[node] = dict(zip(node.outputs, part_starts(node.outputs, axis), strict=True))
        return AxisSlice(data, axis, b.memo[node][value], value.fact.dims[axis])
    indices = static(node.inputs[1].fact.known_elements)
    if not indices or node.inputs[1].fact.rank != 1 or indices[0] < 0:
        return None
    in_a_row = list(indices) == list(range(indices[0], indices[0] + len(indices)))
    return AxisSlice(data, axis, indices[0], len(indices)) if in_a_row else None


def part_starts(parts: list[Value], axis: int) -> list[Dim]:
    """List where each part starts if they are joined along an axis."""
    lengths: list[Dim] = [0, *(part.fact.dims[axis] for part in parts[:-1])]
    return list(accumulate(lengths))


def partial_cuts(b: Patch, node: Node) -> dict[int, Cut]:
    """Return a Slice's bounds by axis, but for those that keep the whole axis."""
    dims = node.inputs[0].fact.dims
    return {
        axis: cut
        for axis, cut in cuts(node, b.context).items()
        if not (cut.step == 1 and cut.span(dims[axis]) == (0, dims[axis]))
    }
