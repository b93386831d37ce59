"""Merging and removing Slice, Gather, Split and Concat."""

from collections import Counter
from itertools import accumulate

import numpy as np

from ..._dims import Dim, nonnegative
from ..._graph import Node, Unknown, Value, dtypes, integers, operand_ints, static
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused, only_user
from ..._rewrite.rules import rule
from ..._rewrite.slices import as_slice, part_starts, partial_cuts
from ..._shapes import TO_THE_END, Cut, squeezed_axes, unsqueezed_axes
from ..passes import SIBLING_SLICES


def _slice(b: Patch, data: Value, by_axis: dict[int, Cut]) -> Value:
    starts, ends, steps = (list(integers(column)) for column in zip(*by_axis.values(), strict=True))
    steps_given = None if set(steps) == {1} else steps
    return b.Slice(data, starts=starts, ends=ends, axes=[*by_axis], steps=steps_given)


@rule("Slice")
def drop_full_slice(b: Patch, node: Node) -> Value | None:
    """A Slice that keeps all of every axis is removed."""
    return None if partial_cuts(b, node) else node.inputs[0]


@rule("Slice")
def constant_slice_bounds(b: Patch, node: Node) -> Value | None:
    """Computed Slice bounds at a fixed distance from either end become constants."""
    if all(value.absent or value.tensor for value in node.inputs[1:]):
        return None
    data, by_axis = node.inputs[0], partial_cuts(b, node)
    if not by_axis or not all(nonnegative(cut.step) for cut in by_axis.values()):
        return None
    dims = data.fact.dims
    fixed = {
        axis: Cut(_from_an_end(cut.start, dims[axis]), _from_an_end(cut.end, dims[axis]), cut.step)
        for axis, cut in by_axis.items()
    }
    return _slice(b, data, fixed)


def _from_an_end(bound: Dim, length: Dim) -> Dim:
    if isinstance(bound, int) or not nonnegative(bound):
        return bound
    return TO_THE_END if nonnegative(bound - length) else bound - length


@rule("Slice")
def merge_slices(b: Patch, outer: Node) -> Value | None:
    """Two Slices in a row are one."""
    inner = outer.inputs[0].made_only_by("Slice")
    if inner is None:
        return None
    data, merged = inner.inputs[0], partial_cuts(b, inner)
    for axis, cut in partial_cuts(b, outer).items():
        length = data.fact.dims[axis]
        merged[axis] = _chained(merged[axis], cut, length) if axis in merged else cut
    return _slice(b, data, merged) if merged else data


def _chained(first: Cut, second: Cut, length: Dim) -> Cut:
    """Return the bounds of one Slice that does what two in a row do."""
    (start, end, step), (skip, stop, stride) = integers(first), integers(second)
    if min(step, stride) < 1:
        raise Unknown
    if isinstance(length, int):
        start, count = integers(first.span(length))
        skip, count = integers(second.span(count))
        start = min(start + skip * step, length)
        step = step * stride if count > 1 else 1
        return Cut(start, start + count * step, step)
    if min(start, end, skip, stop) < 0 or max(start, skip, step, stride) >= 2**15:
        raise Unknown
    end = end if stop >= 2**31 - 1 else min(end, start + stop * step)
    return Cut(start + skip * step, end, step * stride)


@rule("Slice", "Gather")
def pick_from_concat(b: Patch, node: Node) -> Value | None:
    """A Slice or Gather of exactly one input of a Concat is that input."""
    joined = node.inputs[0].made_by("Concat")
    if joined is None or (piece := as_slice(b, node.output)) is None:
        return None
    if piece.axis != joined.output.fact.axis(joined.attribute("axis")):
        return None
    if joined not in b.memo:  # of parts with one start, all but the last are empty
        b.memo[joined] = {at: i for i, at in enumerate(part_starts(joined.inputs, piece.axis))}
    if (position := b.memo[joined].get(piece.start)) is None:
        return None
    part = joined.inputs[position]
    return part if part.fact.dims == node.output.fact.dims else None


@rule("Concat")
def merge_concats(b: Patch, outer: Node) -> Value | None:
    """A Concat within a Concat on the same axis is one."""
    axis = outer.output.fact.axis(outer.attribute("axis"))

    def is_alike(node: Node) -> bool:
        return outer.output.fact.axis(node.attribute("axis")) == axis

    following = only_user(outer.output, "Concat")
    if following and following.graph is outer.graph and is_alike(following):
        if following.inputs.count(outer.output) == 1:
            return None  # the last of a chain merges them all at once
    parts, pending = [], [outer.output]
    repeated: set[Value] = set()
    while pending:
        value = pending.pop()
        inner = outer if value is outer.output else value.made_only_by("Concat")
        if inner and is_alike(inner) and value not in repeated:
            repeated |= {part for part, count in Counter(inner.inputs).items() if count > 1}
            pending += reversed(inner.inputs)
        else:
            parts.append(value)
    return b.remake(outer, *parts).output if parts != outer.inputs else None


@rule("Concat")
def rejoin_parts(b: Patch, node: Node) -> Value | None:
    """Joining neighbouring parts of a value in order gives the value, or one Slice of it."""
    if (first := as_slice(b, node.inputs[0])) is None:
        return None
    data, axis, start, length = first
    if axis != data.fact.axis(node.attribute("axis")):
        return None
    if node.inputs[0].node.op == "Split" and node.inputs[0].node.outputs == node.inputs:
        return data
    end = start + length
    for value in node.inputs[1:]:
        piece = as_slice(b, value)
        if piece is None or piece[:3] != (data, axis, end):
            return None
        end += piece.length
    if (start, end) == (0, data.fact.dims[axis]):
        return data
    return _slice(b, data, {axis: Cut(start, end)})


@rule("Squeeze")
def squeeze_into_gather(b: Patch, node: Node) -> Value | None:
    """Slicing out one index and squeezing its axis is a Gather."""
    cut = node.inputs[0].made_only_by("Slice", "Gather")
    if cut is None or len(axes := squeezed_axes(node)) != 1:
        return None
    data, (axis,) = cut.inputs[0], axes
    if cut.op == "Slice" and list(by_axis := partial_cuts(b, cut)) == [axis]:
        # The Squeeze runs only if one element was cut, so the first is there to be gathered.
        (start,) = integers((by_axis[axis].start,))
        is_last = start == -1 and b.opset >= 11  # no index was negative before
        if by_axis[axis].step == 1 and (start >= 0 or is_last):
            return b.Gather(data, b.ints(start), axis=axis)
    piece = as_slice(b, cut.output)
    if piece is None or piece.axis != axis or piece.length != 1:
        return None
    return b.Gather(data, b.ints(*integers((piece.start,))), axis=axis)


@rule("Unsqueeze")
def unsqueeze_into_gather(b: Patch, node: Node) -> Value | None:
    """An Unsqueeze after a Gather moves into its constant indices."""
    gather = node.inputs[0].made_only_by("Gather")
    if gather is None:
        return None
    data, indices = gather.inputs
    axis, new = data.fact.axis(gather.attribute("axis")), unsqueezed_axes(node)
    span = range(axis, axis + indices.fact.rank + len(new))
    if not set(new) <= set(span) or not b.may_rewrite(indices):
        return None
    shape = integers(node.output.fact.dims[span.start : span.stop])
    return b.remake(gather, data, Value(tensor=indices.constant.reshaped(shape))).output


@rule("Gather")
def merge_gathers(b: Patch, outer: Node) -> Value | None:
    """Gathering from a Gather on the same axis, both with constant indices, is one Gather."""
    inner = outer.inputs[0].made_by("Gather")
    if inner is None:
        return None
    data, first = inner.inputs
    axis = data.fact.axis(inner.attribute("axis"))
    if first.fact.rank != 1 or axis != inner.output.fact.axis(outer.attribute("axis")):
        return None
    table, picks = integers(first.fact.elements), integers(outer.inputs[1].fact.elements)
    if not all(-len(table) <= pick < len(table) for pick in picks):
        return None
    indices = np.reshape([table[pick] for pick in picks], integers(outer.inputs[1].fact.shape))
    return b.remake(inner, data, b.constant(indices, dtypes.INT64)).output


@rule("Split", needs=["merge-views"])
def unbind_by_gathers(b: Patch, node: Node) -> list[Value] | None:
    """A Split into single indices, each squeezed at once, is a Gather for each."""
    data = node.inputs[0]
    axis = data.fact.axis(node.attribute("axis"))
    for value in node.outputs:
        squeeze = only_user(value, "Squeeze")
        if value.fact.dims[axis] != 1:
            return None
        if not is_unused(value) and not (squeeze and squeezed_axes(squeeze) == [axis]):
            return None
    picked = (b.Gather(data, b.ints(i), axis=axis) for i in range(len(node.outputs)))
    return [b.Unsqueeze(value, axes=[axis]) for value in picked]


@rule("Split", needs=["merge-views"])
def unsqueeze_before_split(b: Patch, node: Node) -> list[Value] | None:
    """If each part of a Split gets the same new axes, one Unsqueeze before it does."""
    users = [only_user(value, "Unsqueeze") for value in node.outputs]
    added = [unsqueezed_axes(user) for user in users if user]
    if len(added) < len(users) or any(axes != added[0] for axes in added):
        return None
    data = b.Unsqueeze(node.inputs[0], axes=added[0])
    axis = _axis_after(added[0], node.inputs[0].fact.axis(node.attribute("axis")))
    parts = b.remake(node, data, *node.inputs[1:], axis=axis).outputs
    return [b.Squeeze(part, axes=added[0]) for part in parts]


def _axis_after(added: list[int], axis: int) -> int:
    """Return the place of an axis once an Unsqueeze has added these."""
    for new in added:
        axis += new <= axis
    return axis


@rule("Unsqueeze")
def unsqueeze_before_gathers(b: Patch, node: Node) -> Value | None:
    """If several items of a tensor each get a new last axis, one Unsqueeze before them does."""
    gather = node.inputs[0].made_only_by("Gather")
    if gather is None or gather.inputs[0].fact.known_elements or gather.inputs[0].tensor:
        return None
    data, index = gather.inputs
    if index.fact.rank or unsqueezed_axes(node) != [data.fact.rank - 1]:
        return None

    def adds_last_axis(view: Node | None, rank: int) -> bool:
        if view is None or view.op != "Unsqueeze":
            return False
        return operand_ints(view, "axes") in ((-1,), (rank,))

    items = (user.output for user in data.users if user.op == "Gather")
    siblings = sum(adds_last_axis(only_user(v, "Unsqueeze"), data.fact.rank - 1) for v in items)
    if siblings < 2 and not any(adds_last_axis(user, data.fact.rank) for user in data.users):
        return None
    axis = data.fact.axis(gather.attribute("axis"))
    return b.remake(gather, b.Unsqueeze(data, axes=[data.fact.rank]), index, axis=axis).output


def split_siblings(gate: Gate) -> None:
    """Replace Slices and Gathers that divide one axis between them by a Split."""
    for inner in list(gate.model.graph.graphs()):
        by_axis: dict[tuple[Value, int], dict[tuple[int, ...], Node]] = {}
        for node in inner:
            if node.op in ("Slice", "Gather") and node.output.fact.known_elements is None:
                try:
                    piece = as_slice(gate.patch(node), node.output)
                except Unknown:
                    continue
                if piece and (span := static((piece.start, piece.length))) and span[1]:
                    by_axis.setdefault((piece.data, piece.axis), {}).setdefault(span, node)
        for (_, axis), siblings in by_axis.items():
            if len(siblings) > 1:
                _replace_by_split(siblings, axis, gate)


def _replace_by_split(siblings: dict[tuple[int, ...], Node], axis: int, gate: Gate) -> None:
    first, spans = next(iter(siblings.values())), sorted(siblings)
    data, sizes = first.inputs[0], [length for _, length in spans]
    ends = list(accumulate(sizes, initial=0))
    if [start for start, _ in spans] != ends[:-1] or ends[-1] != data.fact.dims[axis]:
        return
    if data.tensor is None:
        patch = gate.patch(first)
        parts = patch.add_many("Split", len(sizes), data, split=sizes, axis=axis)
        for span, part in zip(spans, parts, strict=True):
            patch.replace(siblings[span], [part])
        gate.commit(SIBLING_SLICES, patch)
