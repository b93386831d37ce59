"""Lowerings of onnxruntime's Attention, MultiHeadAttention and RotaryEmbedding.

They follow its CPU kernels, also where those differ from the ops' descriptions.
"""

import numpy as np

from ...._dims import divide_exactly
from ...._graph import Node, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..attention import (
    appended,
    heads_of,
    scores_of,
    without_heads,
)
from .declaring import contrib_lowering, is_set, plus, standard

_SHARED = "num_heads scale mask_filter_value unidirectional"
LOWEST = float(np.finfo(np.float32).min)


@contrib_lowering(
    "Attention",
    inputs=6,
    attributes=f"{_SHARED} qkv_hidden_sizes rotary_embedding_dim",
    defaults={"do_rotary": [0], "past_present_share_buffer": [0]},
)
def expand_projecting_attention(b: Patch, node: Node) -> Value:
    """onnxruntime's Attention is a MatMul that gives Q, K and V, and attention over them."""
    if node.input(4):
        b.decline("its cache has the layout of the first GPT-2 exports")
    x, weights = node.inputs[:2]
    sizes = node.attribute("qkv_hidden_sizes") or [integers(weights.fact.dims)[1] // 3] * 3
    projected = plus(b, b.MatMul(x, weights), node.input(2))
    parts = b.add_many("Split", 3, projected, split=sizes, axis=2)
    queries, keys, values = (heads_of(b, part, node.attributes["num_heads"]) for part in parts)
    return _masked_attention(b, node, queries, keys, values, node.input(3), past=0)


@contrib_lowering("MultiHeadAttention", inputs=8, outputs=(0, 1, 2), attributes=_SHARED)
def expand_multi_head_attention(b: Patch, node: Node) -> list[Value]:
    """MultiHeadAttention is `Softmax(scale * Q @ K' + masks) @ V`."""
    parts = node.inputs[:3]
    if any(part.fact.rank != 3 for part in parts) and (node.input(3) or parts[0].fact.rank != 3):
        b.decline("its inputs are packed, or only a part of its bias counts")
    if bias := node.input(3):
        widths = b.vector([b.size_of(part, 2) for part in parts])
        parts = [*map(b.Add, parts, b.add_many("Split", 3, bias, split=widths))]
    queries, keys, values = (heads_of(b, part, node.attributes["num_heads"]) for part in parts)
    past = b.size_of(cache, 2) if (cache := node.input(6)) else 0
    keys, values = appended(b, cache, keys), appended(b, node.input(7), values)
    y = _masked_attention(b, node, queries, keys, values, node.input(4), past)
    return [y, keys, values]


@contrib_lowering(
    "RotaryEmbedding",
    inputs=4,
    attributes="interleaved num_heads rotary_embedding_dim",
    defaults={"is_packed_batching": [0], "scale": [1.0]},
)
def standardize_rotary_embedding(b: Patch, node: Node) -> Value | None:
    """onnxruntime's RotaryEmbedding is the standard one, with its inputs in another order."""
    x, places, cos, sin = node.inputs
    is_packed, turned = x.fact.rank == 3, 2 * integers(cos.fact.dims[1:])[0]
    if (node.attribute("rotary_embedding_dim") or turned) != turned:
        return None  # onnxruntime then reads the wider table as if its rows were narrower
    if places.fact.rank < 2:  # the position of the first token
        offsets = b.positions(x, 1 if is_packed else 2)
        places = b.unsqueeze(b.Add(offsets, places), [0])
        places = b.Expand(places, b.Concat(b.size_of(x, 0), [1], axis=0))

    def rotated(data: Value, heads: int | None = None) -> Value:
        partly = node.attribute("rotary_embedding_dim")
        given = {"interleaved": is_set(node, "interleaved"), "rotary_embedding_dim": partly}
        return standard(b, "RotaryEmbedding", data, cos, sin, places, num_heads=heads, **given)

    if not is_packed:
        return rotated(x)
    heads = node.attribute("num_heads") or divide_exactly(x.fact.dims[2], turned)
    if isinstance(heads, int):
        return rotated(x, heads)
    return without_heads(b, rotated(heads_of(b, x, b.Div(b.size_of(x, 2), turned))))


def biased(b: Patch, scores: Value, bias: Value | None) -> Value:
    """Add the bias in float32, since in float16 a mask would swallow the scores or overflow."""
    if bias is None:
        return scores
    return b.Add(*(b.cast(each, dtypes.FLOAT) for each in (scores, bias)))


def weighted(b: Patch, weights: Value, values: Value) -> Value:
    """Give the weighted sums of the values, as [batch, length, heads * size]."""
    return without_heads(b, b.MatMul(b.cast(weights, values.fact.dtype), values))


def _masked_attention(
    b: Patch,
    node: Node,
    queries: Value,
    keys: Value,
    values: Value,
    padding: Value | None,
    past: Value | int,
) -> Value:
    mask = None
    if padding:
        shut = node.attribute("mask_filter_value", -1e4)
        mask = b.Where(_open_keys(b, padding, keys), 0.0, shut)
    if is_set(node, "unidirectional"):
        mask = b.Where(_future(b, queries, keys, past), LOWEST, mask or 0.0)
    if bias := node.input(5):
        mask = biased(b, bias, mask)
    scores = biased(b, scores_of(b, queries, keys, node.attribute("scale") or None), mask)
    return weighted(b, b.Softmax(scores, axis=3), values)


def _future(b: Patch, queries: Value, keys: Value, past: Value | int) -> Value:
    """Find the keys that lie after each query, beyond the cache.

    The last query sees them all, however many more keys there are than queries.
    """
    query = b.unsqueeze(b.positions(queries, 2), [1])
    is_ahead = b.Greater(b.positions(keys, 2), b.Add(query, past))
    return b.And(is_ahead, b.Less(query, b.Sub(b.size_of(queries, 2), 1)))


def _open_keys(b: Patch, mask: Value, keys: Value) -> Value:
    """Find the keys that a padding mask, in any of its layouts, leaves open."""
    if mask.fact.rank == 1:
        return b.unsqueeze(_within_ranges(b, mask, keys), [1, 2])
    is_open = b.Greater(mask, 0)
    if mask.fact.rank == 3:
        return b.unsqueeze(is_open, [1])
    _, columns = mask.fact.dims
    if columns != keys.fact.dims[2]:
        # A single column for several keys is how exporters write "no mask".
        is_open = b.Or(is_open, b.Less(b.size_of(mask, 1), b.size_of(keys, 2)))
    return b.unsqueeze(is_open, [1, 2])


def _within_ranges(b: Patch, mask: Value, keys: Value) -> Value:
    """Find the keys before each row's end, and from its start if the mask lists those too."""
    key = b.positions(keys, 2)
    bounds = b.cast(mask, dtypes.INT64)
    if mask.fact.dims[0] == keys.fact.dims[0]:
        return b.Less(key, b.unsqueeze(bounds, [1]))
    rows, batch = b.unsqueeze(b.positions(keys, 0), [1]), b.size_of(keys, 0)
    has_starts = b.cast(b.Equal(b.size_of(mask, 0), b.Mul(batch, 2)), dtypes.INT64)
    starts = b.Mul(b.Gather(bounds, b.Add(rows, b.Mul(batch, has_starts))), has_starts)
    return b.And(b.Less(key, b.Gather(bounds, rows)), b.Not(b.Less(key, starts)))
