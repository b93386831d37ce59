"""Attention and its caches."""

from collections.abc import Sequence

from ..._dims import Dim, floordiv
from ..._graph import Fact, Node, Shape, Unknown
from ..context import Context, shape_rule


@shape_rule("Attention")
def attention(node: Node, context: Context) -> list[Fact]:
    query, _, values = (value.fact for value in node.inputs[:3])
    batch, heads, length, _ = _by_head(node, 0, "q_num_heads")
    keys = _by_head(node, 1, "kv_num_heads")
    _, groups, key_length, key_width = keys
    *value_rows, value_width = _by_head(node, 2, "kv_num_heads")
    context.same(batch, keys[0], "the batches of the queries and the keys")
    _same_rows(keys, value_rows, "the keys and the values", context)
    if past := node.input(4):
        if past.fact.rank != 4:
            raise Unknown
        _same_rows(keys[:2], past.fact.dims, "the keys and their cache", context)
        if (past_values := node.input(5)) and past_values.fact.shape:
            _same_rows(past.fact.dims[:3], past_values.fact.dims, "the two caches", context)
        key_length = context.size(past.fact.dims[2] + key_length)
    if query.rank == 3:
        result: Shape = (batch, length, heads * value_width)
    else:
        result = (batch, heads, length, value_width)
    return [
        query.with_shape(result),
        query.with_shape((batch, groups, key_length, key_width)),
        values.with_shape((batch, groups, key_length, value_width)),
        query.with_shape((batch, heads, length, key_length)),
    ]


def _same_rows(one: Sequence[Dim], other: Sequence[Dim], what: str, context: Context) -> None:
    for axis, pair in enumerate(zip(one, other, strict=False)):
        context.same(*pair, f"the sizes of axis {axis} of {what}")


def _by_head(node: Node, position: int, attribute: str) -> Shape:
    """Return an input's batch, heads, length and width of a head, however it is packed."""
    dims = node.inputs[position].fact.dims
    if len(dims) == 4:
        return dims
    heads = node.attribute(attribute, 0)
    if len(dims) != 3 or heads < 1:
        raise Unknown
    batch, length, width = dims
    return batch, heads, length, floordiv(width, heads)
