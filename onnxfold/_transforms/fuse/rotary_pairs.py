"""Fusing rotary embeddings that rotate neighbouring features, as GPT-J and Meta's Llama do."""

import numpy as np

from ..._graph import Unknown, Value
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Formula, Pattern, Shared, Var, op, rewrite
from ..._shapes import cuts
from .rotary import rotated


def _interleaved(first: Pattern, second: Pattern, stacked: Var) -> Pattern:
    """Matches two tensors that are stacked on a new last axis, which is then flattened."""
    stack = op.Concat(op.Unsqueeze(first, ...), op.Unsqueeze(second, ...))
    return op.Reshape(stack.named(stacked), ...)


def _rotated_pairs(x: Var, even: Var, odd: Var, cos: Var, sin: Var, stacked: Var) -> Pattern:
    by_turning = x * cos + _interleaved(-odd, even, stacked) * sin
    return by_turning | _interleaved(even * cos - odd * sin, odd * cos + even * sin, stacked)


@rewrite(_rotated_pairs, since=23)
def fuse_rotary_pairs(
    b: Patch, x: Value | None, even: Value, odd: Value, cos: Value, sin: Value, stacked: Value
) -> Value | None:
    """Rotating each pair of neighbouring features is an interleaved RotaryEmbedding."""
    if even.fact.rank != 4:
        return None
    data = _source(b, even, 0)
    stack = stacked.node
    if _source(b, odd, 1) is not data or x not in (None, data):
        return None
    if any(part.fact.dims != (*even.fact.dims, 1) for part in stack.inputs):
        return None
    if stack.output.fact.dims[-1] != 2:
        return None
    if x is None:
        dims = (*even.fact.dims[:-1], 2 * even.fact.dims[-1])
        return rotated(b, b.view(data, dims), cos, sin, interleaved=1)
    # The turned pairs are as many as the data, so they broadcast to its shape only by having it.
    cosines, sines = (_each_once(b, table) for table in (cos, sin))
    return rotated(b, data, cosines, sines, interleaved=1)


_picked = Formula(lambda source, index: op.Gather(source, Constant(index)))


def _source(b: Patch, value: Value, offset: int) -> Value:
    """Return the value that this one is every second element of, from `offset` on."""
    *rows, half = value.fact.dims
    if found := _picked.match(value):
        pairs, index = found["source"], found["index"].fact.known_elements
        is_last = pairs.fact.axis(value.node.attribute("axis")) == len(rows) + 1
        if is_last and pairs.fact.dims == (*rows, half, 2) and index == (offset,):
            return pairs
    elif node := value.made_by("Slice"):
        data, cut = node.inputs[0], cuts(node, b.context)
        steps = {axis: (each.start, each.step) for axis, each in cut.items()}
        if data.fact.dims == (*rows, 2 * half) and steps == {len(rows): (offset, 2)}:
            return data
    raise Unknown


@Formula
def _doubled(source: Var, doubling: Var) -> Pattern:
    return op.Reshape(Shared(op["Expand", "Tile"](source, ...)).named(doubling), ...)


def _each_once(b: Patch, table: Value) -> Value:
    """Give every second element of a table in which each stands twice in a row."""
    if table.tensor:
        array = np.atleast_1d(table.tensor.array())
        if not np.array_equal(array[..., ::2], array[..., 1::2]):
            raise Unknown
        return b.constant(array[..., ::2])
    found = _doubled.match(table)
    if found is None:
        raise Unknown("the angles of a pair are not proved equal")
    rows, half = table.fact.dims[:-1], found["source"].fact.dims[found["source"].fact.axis(-2)]
    if (found["source"].fact.dims, table.fact.dims) != ((*rows, half, 1), (*rows, half * 2)):
        raise Unknown
    if found["doubling"].fact.dims != (*rows, half, 2):
        raise Unknown
    return b.view(found["source"], (*rows, half))
