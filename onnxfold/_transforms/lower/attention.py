"""Lowerings of Attention and RotaryEmbedding."""

import math
from functools import reduce

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from .low_rank import known_sizes

SWAP_HEADS_AND_LENGTH = (0, 2, 1, 3)


@lowering("Attention")
def expand_attention(b: Patch, node: Node) -> list[Value]:
    """Attention is `Softmax(scale * Q @ K' + bias) @ V`, with 0 for a row that is all masked."""
    queries = heads_of(b, node.inputs[0], node.attribute("q_num_heads", 0))
    keys, values = (heads_of(b, x, node.attribute("kv_num_heads", 0)) for x in node.inputs[1:3])
    keys, values = appended(b, node.input(4), keys), appended(b, node.input(5), values)
    scale = node.attribute("scale")
    scores = capped = scores_of(b, queries, _for_each_query(b, keys, queries), scale)
    if cap := node.attribute("softcap"):
        capped = b.Mul(b.Tanh(b.Div(scores, cap)), cap)
    bias = _bias(b, node, queries, keys)
    biased = b.Add(capped, bias) if bias else capped
    precise = b.cast(biased, node.attribute("softmax_precision", queries.fact.dtype))
    weights = b.cast(b.Softmax(precise, axis=3), queries.fact.dtype)
    if _may_mask_a_row(node):
        assert bias
        most = b.ReduceMax(bias, axes=[bias.fact.rank - 1])
        weights = b.Where(b.Equal(most, -math.inf), 0, weights)

    shared = b.cast(_for_each_query(b, values, queries), queries.fact.dtype)
    y = b.MatMul(weights, shared)
    if node.inputs[0].fact.rank == 3:
        y = without_heads(b, y)
    stages = (scores, capped, biased, weights)
    return [y, keys, values, stages[node.attribute("qk_matmul_output_mode")]]


def heads_of(b: Patch, x: Value, count: int | Value) -> Value:
    """Give [batch, length, heads * size] as [batch, heads, length, size], unless it is that."""
    if x.fact.rank == 4:
        return x
    return b.Transpose(_split_heads(b, x, count), perm=SWAP_HEADS_AND_LENGTH)


def without_heads(b: Patch, x: Value) -> Value:
    """Give [batch, heads, length, size] as [batch, length, heads * size]."""
    return _join_heads(b, b.Transpose(x, perm=SWAP_HEADS_AND_LENGTH))


def appended(b: Patch, cache: Value | None, new: Value) -> Value:
    """Give the new keys or values after those of the cache, if there is one."""
    return b.Concat(cache, new, axis=2) if cache else new


def _for_each_query(b: Patch, x: Value, queries: Value) -> Value:
    """Repeat each head of the keys or values for the query heads that share it."""
    own, wanted = x.fact.dims[1], queries.fact.dims[1]
    if own in (1, wanted):
        return x
    own, wanted = known_sizes((own, wanted))
    return b.Gather(x, [head * own // wanted for head in range(wanted)], axis=1)


def scores_of(b: Patch, queries: Value, keys: Value, scale: float | None) -> Value:
    """Give `scale * Q @ K'`. By default the scale is 1 over the root of the size of a head."""
    across, size = b.Transpose(keys, perm=[0, 1, 3, 2]), queries.fact.dims[3]
    if scale is not None:
        queries = b.Mul(queries, scale)
    elif isinstance(size, int):
        queries = b.Mul(queries, size**-0.5)
    else:
        queries = b.Div(queries, b.Sqrt(b.cast(b.size_of(queries, 3), queries.fact.dtype)))
    return b.MatMul(queries, across)


def _may_mask_a_row(node: Node) -> bool:
    """Say whether a query may see no key. Causal masking alone leaves it the first one."""
    return bool(node.input(3) or node.input(6)) or node.attribute("left_window_size", -1) >= 0


def _bias(b: Patch, node: Node, queries: Value, keys: Value) -> Value | None:
    """Give what is added to the scores: the mask, and -inf for the keys that are out of reach."""
    shut, zero = (b.constant_like(number, queries) for number in (-math.inf, 0))
    terms = []
    if mask := node.input(3):
        is_boolean = mask.fact.dtype == dtypes.BOOL
        added = b.Where(mask, zero, shut) if is_boolean else b.cast(mask, queries.fact.dtype)
        terms.append(_padded(b, added, keys))
    if hidden := _out_of_reach(b, node, queries, keys):
        terms.append(b.Where(reduce(b.Or, hidden), shut, zero))
    return reduce(b.Add, terms) if terms else None


def _padded(b: Patch, mask: Value, keys: Value) -> Value:
    """Pad a mask that ends before the keys do, which from opset 24 hides the rest of them."""
    if b.opset < 24 or mask.fact.dims[-1] == keys.fact.dims[2]:
        return mask
    missing = b.Sub(b.size_of(keys, 2), b.size_of(mask, -1))
    pads = b.vector([*[0] * (2 * mask.fact.rank - 1), missing])
    return b.Pad(mask, pads=pads, value=-math.inf)


def _out_of_reach(b: Patch, node: Node, queries: Value, keys: Value) -> list[Value]:
    """Give masks of the keys that are padding, in the future, or outside the window."""
    left = node.attribute("left_window_size", -1)
    right = 0 if node.attribute("is_causal") else node.attribute("right_window_size", -1)
    key = b.positions(keys, 2)
    query = b.unsqueeze(b.positions(queries, 2), [1])
    hidden = []
    if lengths := node.input(6):
        lengths = b.unsqueeze(lengths, [1, 2, 3])
        hidden.append(b.Not(b.Less(key, lengths)))
    if past := node.input(4):
        query = b.Add(query, b.size_of(past, 2))
    elif lengths:
        query = b.Add(query, b.Sub(lengths, b.size_of(queries, 2)))
    if right >= 0:
        hidden.append(b.Greater(key, b.Add(query, right)))
    if left >= 0:
        hidden.append(b.Less(key, b.Sub(query, left)))
    return hidden


@lowering("RotaryEmbedding")
def expand_rotary_embedding(b: Patch, node: Node) -> Value:
    """RotaryEmbedding turns each pair `(a, b)` into `(a cos - b sin, a sin + b cos)`."""
    x, cos, sin = node.inputs[:3]
    is_packed = x.fact.rank == 3
    heads = _split_heads(b, x, node.attribute("num_heads", 0)) if is_packed else x
    size, turned = heads.fact.dims[3], node.attribute("rotary_embedding_dim", 0)
    is_partial = turned not in (0, size)
    if not turned:  # the tables have a column for each pair of a head
        turned = size if isinstance(size, int) else 2 * known_sizes(cos.fact.dims[-1:])[0]
    if position_ids := node.input(3):
        cos, sin = b.Gather(cos, position_ids), b.Gather(sin, position_ids)
    cos, sin = (b.unsqueeze(each, [2 if is_packed else 1]) for each in (cos, sin))

    def cut(start: int, end: int, steps: list[int] | None = None) -> Value:
        return b.Slice(heads, starts=[start], ends=[end], axes=[3], steps=steps)

    half, is_interleaved = turned // 2, node.attribute("interleaved")
    if is_interleaved:
        first, second = cut(0, turned, [2]), cut(1, turned, [2])
    else:
        first, second = cut(0, half), cut(half, turned)
    parts = [
        b.Sub(b.Mul(first, cos), b.Mul(second, sin)),
        b.Add(b.Mul(first, sin), b.Mul(second, cos)),
    ]
    if is_interleaved:
        parts = [b.Reshape(b.stack(parts, 4), [0, 0, 0, turned])]
    rest = [cut(turned, TO_THE_END)] if is_partial else []
    y = b.Concat(*parts, *rest, axis=3)
    return _join_heads(b, y) if is_packed else y


def _split_heads(b: Patch, x: Value, heads: int | Value) -> Value:
    """View [batch, length, heads * size] as [batch, length, heads, size]."""
    batch, length, hidden = (b.size_of(x, axis) for axis in range(3))
    return b.reshape(x, b.vector([batch, length, heads, b.Div(hidden, heads)]))


def _join_heads(b: Patch, x: Value) -> Value:
    """View [batch, length, heads, size] as [batch, length, heads * size]."""
    batch, length, heads, size = (b.size_of(x, axis) for axis in range(4))
    return b.reshape(x, b.vector([batch, length, b.Mul(heads, size)]))
