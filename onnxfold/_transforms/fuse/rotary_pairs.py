"""Rotary position embeddings that rotate neighbouring features, as GPT-J and Meta's Llama do."""

import numpy as np

from ..._graph import Unknown, Value
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Op, Pattern, Shared, Var, fusion, op
from ..._shapes import cuts
from .rotary import rotated

x, even, odd, cos, sin = Var(), Var(), Var(), Var(), Var()


def _interleaved(first: Pattern, second: Pattern) -> tuple[Pattern, Pattern]:
    """Two tensors stacked on a new last axis, and that stack flattened."""
    stack = op.Concat(op.Unsqueeze(first, ...), op.Unsqueeze(second, ...))
    return stack, op.Reshape(stack, ...)


turned_stack, turned = _interleaved(-odd, even)
rotated_stack, result = _interleaved(even * cos - odd * sin, odd * cos + even * sin)


@fusion(x * cos + turned * sin | result, since=23)
def fuse_rotary_pairs(b: Patch, found: Match) -> Value | None:
    """Rotating each pair of neighbouring features is an interleaved RotaryEmbedding."""
    if found[even].fact.rank != 4:
        return None
    data = _source(b, found[even], 0)
    stack = found.node(turned_stack if turned in found else rotated_stack)
    if _source(b, found[odd], 1) is not data or found.get(x, data) is not data:
        return None
    if any(part.fact.dims != (*found[even].fact.dims, 1) for part in stack.inputs):
        return None
    if stack.output.fact.dims[-1] != 2:
        return None
    dims = (*found[even].fact.dims[:-1], 2 * found[even].fact.dims[-1])
    if turned not in found:
        return rotated(b, b.view(data, dims), found[cos], found[sin], interleaved=1)
    if found[turned].fact.dims != dims:
        return None
    cosines, sines = (_each_once(b, found[table]) for table in (cos, sin))
    return rotated(b, data, cosines, sines, interleaved=1)


source, index = Var(), Constant()
picked = op.Gather(source, index)


def _source(b: Patch, value: Value, offset: int) -> Value:
    """What the value is every second element of, from `offset` on."""
    *rows, half = value.fact.dims
    if found := picked.match(value, b.opset):
        pairs, axis = found[source], found.node(picked).attribute("axis", 0)
        is_last = pairs.fact.axis(axis) == len(rows) + 1
        if (
            is_last
            and pairs.fact.dims == (*rows, half, 2)
            and found[index].fact.contents == (offset,)
        ):
            return pairs
    elif node := value.made_by("Slice"):
        data, cut = node.inputs[0], cuts(node, b.context)
        steps = {axis: (each.start, each.step) for axis, each in cut.items()}
        if data.fact.dims == (*rows, 2 * half) and steps == {len(rows): (offset, 2)}:
            return data
    raise Unknown


doubling = Shared(Op(("Expand", "Tile"), source, ...))
doubled = op.Reshape(doubling, ...)


def _each_once(b: Patch, table: Value) -> Value:
    """For a table in which each element stands twice in a row."""
    if table.tensor:
        array = np.atleast_1d(table.tensor.array())
        if not np.array_equal(array[..., ::2], array[..., 1::2]):
            raise Unknown
        return b.constant(array[..., ::2])
    found = doubled.match(table, b.opset)
    if found is None:
        raise Unknown
    rows, half = table.fact.dims[:-1], found[source].fact.dims[found[source].fact.axis(-2)]
    if (found[source].fact.dims, table.fact.dims) != ((*rows, half, 1), (*rows, half * 2)):
        raise Unknown
    if found[doubling].fact.dims != (*rows, half, 2):
        raise Unknown
    return b.view(found[source], (*rows, half))
