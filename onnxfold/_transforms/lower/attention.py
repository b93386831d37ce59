"""Lowerings of Attention and RotaryEmbedding."""

import math
from functools import reduce

from ..._dims import Dim
from ..._graph import Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END

_SWAP_HEADS_AND_LENGTH = (0, 2, 1, 3)


@lowering("Attention")
def expand_attention(b: Patch, node: Node) -> list[Value]:
    """Attention is `Softmax(scale * Q @ K' + bias) @ V`, with 0 for a row that is all masked."""
    is_packed = node.inputs[0].fact.rank == 3
    queries = _heads(b, node, 0, "q_num_heads")
    keys, values = (_heads(b, node, position, "kv_num_heads") for position in (1, 2))
    if (past_keys := node.input(4)) and (past_values := node.input(5)):
        keys, values = b.Concat(past_keys, keys, axis=2), b.Concat(past_values, values, axis=2)

    across = b.Transpose(_for_each_query(b, keys, queries), perm=[0, 1, 3, 2])
    scores = capped = b.MatMul(scaled(b, queries, node.attribute("scale")), across)
    if cap := node.attribute("softcap"):
        capped = b.Mul(b.Tanh(b.Div(scores, cap)), cap)
    bias = _bias(b, node, queries, keys)
    biased = b.Add(capped, bias) if bias else capped
    precise = b.cast(biased, node.attribute("softmax_precision", queries.fact.dtype))
    weights = b.cast(b.Softmax(precise, axis=3), queries.fact.dtype)
    if bias and _may_mask_a_row(node):
        most = b.ReduceMax(bias, axes=[bias.fact.rank - 1])
        weights = b.Where(b.Equal(most, -math.inf), 0, weights)

    shared = b.cast(_for_each_query(b, values, queries), queries.fact.dtype)
    y = b.MatMul(weights, shared)
    if is_packed:
        y = join_heads(b, b.Transpose(y, perm=_SWAP_HEADS_AND_LENGTH))
    stages = (scores, capped, biased, weights)
    return [y, keys, values, stages[node.attribute("qk_matmul_output_mode")]]


def _heads(b: Patch, node: Node, position: int, count: str) -> Value:
    """An input as [batch, heads, length, size]."""
    x = node.inputs[position]
    if x.fact.rank == 4:
        return x
    split = split_heads(b, x, node.attribute(count, 0))
    return b.Transpose(split, perm=_SWAP_HEADS_AND_LENGTH)


def _for_each_query(b: Patch, x: Value, queries: Value) -> Value:
    """Keys or values, with each head repeated for the query heads that share it."""
    own, wanted = x.fact.dims[1], queries.fact.dims[1]
    if own in (1, wanted):
        return x
    own, wanted = integers((own, wanted))
    return b.Gather(x, [head * own // wanted for head in range(wanted)], axis=1)


def scaled(b: Patch, queries: Value, scale: float | None) -> Value:
    """By default, the queries are divided by the root of the size of a head."""
    size = queries.fact.dims[3]
    if scale is not None:
        return b.Mul(queries, scale)
    if isinstance(size, int):
        return b.Mul(queries, size**-0.5)
    return b.Div(queries, b.Sqrt(b.cast(b.size_of(queries, 3), queries.fact.dtype)))


def _may_mask_a_row(node: Node) -> bool:
    """Causal masking alone leaves each query the first key."""
    return bool(node.input(3) or node.input(6)) or node.attribute("left_window_size", -1) >= 0


def _bias(b: Patch, node: Node, queries: Value, keys: Value) -> Value | None:
    """What is added to the scores: the mask, and -inf for the keys that are out of reach."""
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
    """From opset 24 a mask may end before the keys do, which hides the rest of them."""
    if b.opset < 24 or mask.fact.dims[-1] == keys.fact.dims[2]:
        return mask
    missing = b.Sub(b.size_of(keys, 2), b.size_of(mask, -1))
    pads = b.vector([*[0] * (2 * mask.fact.rank - 1), missing])
    return b.Pad(mask, pads=pads, value=-math.inf)


def _out_of_reach(b: Patch, node: Node, queries: Value, keys: Value) -> list[Value]:
    """Masks of the keys that are padding, in the future, or outside the window."""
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
