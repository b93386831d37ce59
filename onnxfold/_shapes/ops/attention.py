"""Attention and its caches."""

from ..._dims import floordiv
from ..._graph import Fact, Node, Shape, Unknown
from ..context import Context
from ..registry import shape_rule


@shape_rule("Attention")
def attention(node: Node, context: Context) -> list[Fact]:
    query, _, values = (value.fact for value in node.inputs[:3])
    batch, heads, length, _ = _by_head(node, 0, "q_num_heads")
    _, groups, key_length, key_width = _by_head(node, 1, "kv_num_heads")
    value_width = _by_head(node, 2, "kv_num_heads")[3]
    if past := node.input(4):
        if past.fact.rank != 4:
            raise Unknown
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


def _by_head(node: Node, position: int, attribute: str) -> Shape:
    """An input's batch, heads, length and width of a head, whichever way it is packed."""
    dims = node.inputs[position].fact.dims
    if len(dims) == 4:
        return dims
    heads = node.attribute(attribute, 0)
    if len(dims) != 3 or heads < 1:
        raise Unknown
    batch, length, width = dims
    return batch, heads, length, floordiv(width, heads)
