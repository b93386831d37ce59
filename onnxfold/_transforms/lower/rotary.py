"""RotaryEmbedding, as products of the halves of each head."""

from ..._dims import Dim
from ..._graph import Node, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END


@lowering("RotaryEmbedding")
def expand_rotary_embedding(b: Patch, node: Node) -> Value:
    """RotaryEmbedding turns each pair `(a, b)` into `(a cos - b sin, a sin + b cos)`."""
    x, cos, sin = node.inputs[:3]
    is_packed = x.fact.rank == 3
    heads = split_heads(b, x, node.attribute("num_heads", 0)) if is_packed else x
    size = heads.fact.dims[3]
    turned = node.attribute("rotary_embedding_dim") or _whole_head(size, cos)
    if position_ids := node.input(3):
        cos, sin = b.Gather(cos, position_ids), b.Gather(sin, position_ids)
    cos, sin = (b.unsqueeze(each, [2 if is_packed else 1]) for each in (cos, sin))

    def cut(start: int, end: int, step: int | None = None) -> Value:
        return b.Slice(heads, starts=[start], ends=[end], axes=[3], steps=step and [step])

    half, is_interleaved = turned // 2, node.attribute("interleaved")
    if is_interleaved:
        first, second = cut(0, turned, 2), cut(1, turned, 2)
    else:
        first, second = cut(0, half), cut(half, turned)
    parts = [
        b.Sub(b.Mul(first, cos), b.Mul(second, sin)),
        b.Add(b.Mul(first, sin), b.Mul(second, cos)),
    ]
    if is_interleaved:
        pairs = b.Concat(*(b.unsqueeze(part, [4]) for part in parts), axis=4)
        parts = [b.Reshape(pairs, [0, 0, 0, turned])]
    is_partial = node.attribute("rotary_embedding_dim") and turned != size
    rest = [cut(turned, TO_THE_END)] if is_partial else []
    y = b.Concat(*parts, *rest, axis=3)
    return join_heads(b, y) if is_packed else y


def _whole_head(size: Dim, cos: Value) -> int:
    """The tables have a column for each pair of a head."""
    return size if isinstance(size, int) else 2 * integers(cos.fact.dims[-1:])[0]


def split_heads(b: Patch, x: Value, heads: int | Value) -> Value:
    """From [batch, length, heads * size] to [batch, length, heads, size]."""
    batch, length, hidden = (b.size_of(x, axis) for axis in range(3))
    return b.reshape(x, b.vector([batch, length, heads, b.Div(hidden, heads)]))


def join_heads(b: Patch, x: Value) -> Value:
    batch, length, heads, size = (b.size_of(x, axis) for axis in range(4))
    return b.reshape(x, b.vector([batch, length, b.Mul(heads, size)]))
