"""Merging Transposes, also across the Reshapes between them."""

from ..._dims import product
from ..._graph import Node, Shape, Value
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse, target_of
from ..._rewrite.rules import rule
from ..._shapes import permutation

_USUAL_RANK = 4  # mobile runtimes take no more
_MAX_RANK = 6  # other runtimes are slow beyond it, or refuse


@rule("Transpose")
def merge_transposes(b: Patch, outer: Node) -> Value | None:
    """Two Transposes in a row are one."""
    inner = outer.inputs[0].made_by("Transpose")
    if inner is None or len(first := permutation(inner)) != len(permutation(outer)):
        return None
    return b.Transpose(inner.inputs[0], perm=[first[axis] for axis in permutation(outer)])


@rule(*VIEW_OPS)
def transpose_between_views(b: Patch, outer: Node) -> Value | None:
    """Axes need not be merged before a Transpose only to be split after it."""
    return _between_views(b, outer, _USUAL_RANK)


@rule("Transpose")
def transposes_around_view(b: Patch, outer: Node) -> Value | None:
    """Two Transposes are one if the Reshape between them only splits or only merges axes."""
    middle = outer.inputs[0].made_only_by(*VIEW_OPS)
    if middle is None or (inner := middle.inputs[0].made_only_by("Transpose")) is None:
        return None
    data, first, second = inner.inputs[0], permutation(inner), permutation(outer)
    before, after = inner.output.fact.dims, middle.output.fact.dims
    if groups := _groups(before, after, _MAX_RANK):
        order = [first[axis] for old in second for axis in groups[old]]
        return b.view(b.Transpose(data, perm=order), outer.output.fact.dims)
    if groups := _groups(after, before, _MAX_RANK):
        parts = [axis for old in range(len(first)) for axis in groups[first.index(old)]]
        parted = b.view(data, tuple(after[axis] for axis in parts))
        return b.Transpose(parted, perm=[parts.index(axis) for axis in second])
    return None


@rule("Transpose")
def keep_batch_axis_first(b: Patch, node: Node) -> Value | None:
    """A batch of one need not be reshaped to another place, only to be transposed back."""
    view, order = node.inputs[0].made_only_by("Reshape"), permutation(node)
    if view is None or not any(order[:1]):
        return None
    dims, (batch, *others) = view.output.fact.dims, order
    if dims[batch] != 1 or view.inputs[0].fact.dims[:1] != (1,):
        return None
    data = b.view(view.inputs[0], (1, *dims[:batch], *dims[batch + 1 :]))
    return b.transpose(data, [0, *(axis + (axis < batch) for axis in others)])


@rule(*VIEW_OPS, needs=["transpose-between-views"])
def raise_transpose_rank(b: Patch, outer: Node) -> Value | None:
    """Axes stay apart around a Transpose even where that gives it rank 5 or 6."""
    return _between_views(b, outer, _MAX_RANK)


def _between_views(b: Patch, outer: Node, max_rank: int) -> Value | None:
    middle = outer.inputs[0].made_only_by("Transpose")
    if middle is None or (inner := middle.inputs[0].made_only_by(*VIEW_OPS)) is None:
        return None
    data, order, shape = inner.inputs[0], permutation(middle), outer.output.fact.dims
    max_rank = max(max_rank, len(order))
    if groups := _groups(data.fact.dims, inner.output.fact.dims, max_rank):
        moved = b.Transpose(data, perm=[axis for old in order for axis in groups[old]])
        return b.view(moved, shape, target_of(outer))
    if groups := _groups(shape, middle.output.fact.dims, max_rank):
        before = [axis for old in range(len(order)) for axis in groups[order.index(old)]]
        parted = b.view(data, tuple(shape[axis] for axis in before))
        return b.Transpose(parted, perm=inverse(before))
    return None


def _groups(fine: Shape, coarse: Shape, max_rank: int) -> list[list[int]] | None:
    """List for each axis of `coarse` the neighbouring axes of `fine` that it merges."""
    if not coarse or len(fine) > max_rank or 0 in fine:
        return None
    groups, axis = [], 0
    for size in coarse:
        start = axis
        while product(fine[start:axis]) != size:
            if axis == len(fine):
                return None
            axis += 1
        groups.append(list(range(start, axis)))
    groups[-1] += range(axis, len(fine))
    return groups if all(size == 1 for size in fine[axis:]) else None
