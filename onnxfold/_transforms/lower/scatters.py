"""Lowerings of the ops that write at indices: ScatterND, ScatterElements and TensorScatter."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse
from ..._rewrite.rules import lowering
from .axes import afford, counting_type, lengths, moved, number, places_along, regrouped
from .gathers import joined_offset, row_indices
from .low_rank import sizes_of
from .one_hot import chosen_sum, one_hot

# For each reduction: the op for two operands, that for an axis, and the neutral number.
_REDUCTIONS = {
    "add": ("Add", "ReduceSum", 0),
    "mul": ("Mul", "ReduceProd", 1),
    "max": ("Max", "ReduceMax", -math.inf),
    "min": ("Min", "ReduceMin", math.inf),
}


class _Rows(NamedTuple):
    """Describes a scatter as writing whole rows of a batch of matrices."""

    data: Value  # [batch, rows, width]
    places: Value  # [batch, count]; a negative one counts from the end
    updates: Value  # [batch, count, width]
    restore: Callable[[Value], Value]  # gives such matrices the shape of the result


def _as_rows(b: Patch, node: Node) -> _Rows:
    data, indices, updates = node.inputs
    sizes, counts, rank = lengths(b, data), lengths(b, indices), data.fact.rank
    if node.op == "ScatterND":
        (depth,) = integers(indices.fact.dims[-1:])
        columns = [b.Gather(indices, each, axis=indices.fact.rank - 1) for each in range(depth)]
        places = joined_offset(b, data, columns) if depth > 1 else columns[0]
        return _Rows(
            regrouped(b, data, 1, sizes[:depth], sizes[depth:]),
            regrouped(b, places, 1, counts[:-1]),
            regrouped(b, updates, 1, counts[:-1], sizes[depth:]),
            lambda rows: regrouped(b, rows, *sizes),
        )
    axis = data.fact.axis(node.attribute("axis"))
    if any(data.fact.dims[each] != indices.fact.dims[each] for each in range(rank) if each != axis):
        raise Unknown("its updates may not span the other axes of its data")
    if column := row_indices(node):
        order, indices = list(range(rank)), column
    else:
        order, axis = moved(rank, axis, rank - 1), rank - 1
    sizes, count = [sizes[each] for each in order], counts[order[axis]]
    batch, width = sizes[:axis], sizes[axis + 1 :]
    return _Rows(
        regrouped(b, b.transpose(data, order), batch, sizes[axis], width),
        regrouped(b, b.transpose(indices, order), batch, count),
        regrouped(b, b.transpose(updates, order), batch, count, width),
        lambda rows: b.transpose(regrouped(b, rows, *sizes), inverse(order)),
    )


@lowering("Scatter", "ScatterElements", "ScatterND")
def fixed_scatter_as_gather(b: Patch, node: Node) -> Value | None:
    """A scatter at constant indices is a Gather from its data and its updates, joined."""
    data, indices, updates = node.inputs
    if node.attribute("reduction", "none") != "none":
        return None
    sizes, given = sizes_of(data), indices.constant.array()
    if node.op == "ScatterND":
        places = [*np.moveaxis(given, -1, 0)]
    else:
        places = [*np.indices(given.shape)]
        places[data.fact.axis(node.attribute("axis"))] = given
    indexed, rest = sizes[: len(places)], sizes[len(places) :]
    if (count := math.prod(indexed)) > MAX_LOWERED_ELEMENTS:
        b.decline(f"its table of indices would have over {MAX_LOWERED_ELEMENTS} elements")
    offsets, sources = np.ravel_multi_index(places, indexed, mode="wrap").ravel(), np.arange(count)
    sources[offsets] = count + np.arange(offsets.size)
    rows = regrouped(b, data, 1, count, rest), regrouped(b, updates, 1, offsets.size, rest)
    return b.reshape(b.Gather(b.Concat(*rows, axis=1), sources.astype(np.int64), axis=1), sizes)


@lowering("ScatterND")
def scatter_rows_as_elements(b: Patch, node: Node) -> Value:
    """ScatterND is a ScatterElements into the data with its indexed axes joined."""
    data, places, updates, restore = _as_rows(b, node)
    indices = b.Expand(b.unsqueeze(places, [2]), b.Shape(updates))
    reduction = node.attributes.get("reduction")
    return restore(b.ScatterElements(data, indices, updates, axis=1, reduction=reduction))


@lowering("ScatterElements")
def scatter_elements_as_nd(b: Patch, node: Node) -> Value:
    """ScatterElements is a ScatterND into the flattened data."""
    data, indices, updates = node.inputs
    places = [places_along(b, indices, axis) for axis in range(data.fact.rank)]
    places[data.fact.axis(node.attribute("axis"))] = indices
    sizes, counts = lengths(b, data), lengths(b, indices)
    offsets = regrouped(b, joined_offset(b, data, places), counts, 1)
    flat, items = regrouped(b, data, sizes), regrouped(b, updates, counts)
    written = b.ScatterND(flat, offsets, items, reduction=node.attributes.get("reduction"))
    return regrouped(b, written, *sizes)


@lowering("Scatter", "ScatterElements", "ScatterND")
def scatter_by_one_hot(b: Patch, node: Node) -> Value:
    """A scatter marks the row of each update, and sums or reduces the updates by those marks."""
    data, places, updates, restore = _as_rows(b, node)
    reduction, dtype = node.attribute("reduction", "none"), data.fact.dtype
    if dtype not in (*dtypes.FLOATS, dtypes.INT32, dtypes.INT64):
        b.decline(f"few runtimes can sum {dtypes.name(dtype)}")
    if reduction == "mean" and dtype not in dtypes.FLOATS:
        b.decline("it takes a mean of integers")
    pairs = [*data.fact.dims[:2], places.fact.dims[1]]
    afford(b, pairs if reduction in ("none", "add", "mean") else [*pairs, data.fact.dims[2]])
    marks = b.Transpose(one_hot(b, places, data, 1), perm=[0, 2, 1])
    if reduction == "none":
        return restore(_overwritten(b, data, marks, updates))
    if reduction in ("add", "mean"):
        total = b.Add(data, chosen_sum(b, marks, updates))
        if reduction == "mean":
            total = b.Div(total, b.cast(b.Add(b.ReduceSum(marks, axes=[2], keepdims=1), 1), dtype))
        return restore(total)
    combine, reduce, neutral = _REDUCTIONS[reduction]
    low, high = dtypes.INTEGER_RANGES.get(dtype, (-math.inf, math.inf))
    is_marked = b.Greater(b.unsqueeze(marks, [3]), 0)
    terms = b.Where(is_marked, b.unsqueeze(updates, [1]), min(max(neutral, low), high))
    return restore(b.add(combine, data, b.add(reduce, terms, axes=[2], keepdims=0)))


def _overwritten(b: Patch, data: Value, marks: Value, updates: Value) -> Value:
    """Give each row its last update, as onnxruntime does where an index comes twice."""
    dtype = counting_type(marks.fact.dims[2])
    turns = b.Mul(b.cast(marks, dtype), b.Add(places_along(b, marks, 2, dtype), 1))
    last = b.ReduceMax(turns, axes=[2], keepdims=1)
    winners = b.Mul(marks, b.Cast(b.Equal(turns, last), to=dtypes.FLOAT))
    return b.Where(b.Greater(last, 0), chosen_sum(b, winners, updates), data)


@lowering("TensorScatter")
def cache_update_as_scatter(b: Patch, node: Node) -> Value:
    """TensorScatter is a ScatterElements at the positions that follow each write index."""
    cache, update = node.inputs[:2]
    axis, rank = cache.fact.axis(node.attribute("axis")), cache.fact.rank
    places = places_along(b, update, axis)
    if starts := node.input(2):
        places = b.Add(b.unsqueeze(starts, range(1, rank)), places)
    if node.attribute("mode") == "circular":
        places = b.Mod(places, number(b, lengths(b, cache)[axis]))
    return b.ScatterElements(cache, b.Expand(places, b.Shape(update)), update, axis=axis)
