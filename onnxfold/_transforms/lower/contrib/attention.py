"""onnxruntime's attentions and its RotaryEmbedding, as MatMuls around a Softmax.

They follow its CPU kernels, also where those differ from the ops' descriptions.
"""

import numpy as np

from ...._dims import divide_exactly
from ...._graph import Node, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..attention import scaled
from ..building import cast, positions, unsqueeze, vector
from ..rotary import join_heads, split_heads
from .declaring import contrib_lowering, is_set, plus, standard

SWAP_HEADS_AND_LENGTH = (0, 2, 1, 3)
_SHARED = "num_heads scale mask_filter_value unidirectional"
LOWEST = float(np.finfo(np.float32).min)


@contrib_lowering(
    "Attention",
    inputs=6,
    attributes=f"{_SHARED} qkv_hidden_sizes rotary_embedding_dim",
    defaults={"do_rotary": [0], "past_present_share_buffer": [0]},
)
def expand_projecting_attention(node: Node, patch: Patch) -> Value | None:
    """onnxruntime's Attention is a MatMul that gives Q, K and V, and attention over them."""
    if node.input(4):
        return None  # a cache in the layout of the first GPT-2 exports
    op, (x, weights) = patch.op, node.inputs[:2]
    sizes = node.attribute("qkv_hidden_sizes") or [integers(weights.fact.dims)[1] // 3] * 3
    projected = plus(patch, op.MatMul(x, weights), node.input(2))
    parts = patch.add_many("Split", 3, projected, split=sizes, axis=2)
    queries, keys, values = (heads_of(patch, part, node.attributes["num_heads"]) for part in parts)
    return _masked_attention(node, patch, queries, keys, values, node.input(3), past=0)


@contrib_lowering("MultiHeadAttention", inputs=8, outputs=(0, 1, 2), attributes=_SHARED)
def expand_multi_head_attention(node: Node, patch: Patch) -> list[Value] | None:
    """MultiHeadAttention is `Softmax(scale * Q @ K' + masks) @ V`."""
    op, parts = patch.op, node.inputs[:3]
    if any(part.fact.rank != 3 for part in parts) and (node.input(3) or parts[0].fact.rank != 3):
        return None  # packed, or with a bias of which only a part counts
    if bias := node.input(3):
        widths = vector(patch, [patch.size_of(part, 2) for part in parts])
        parts = [*map(op.Add, parts, patch.add_many("Split", 3, bias, split=widths))]
    queries, keys, values = (heads_of(patch, part, node.attributes["num_heads"]) for part in parts)
    past: Value | int = 0
    if cache := node.input(6):
        past = patch.size_of(cache, 2)
        keys, values = op.Concat(cache, keys, axis=2), op.Concat(node.inputs[7], values, axis=2)
    y = _masked_attention(node, patch, queries, keys, values, node.input(4), past)
    return [y, keys, values]


@contrib_lowering(
    "RotaryEmbedding",
    inputs=4,
    attributes="interleaved num_heads rotary_embedding_dim",
    defaults={"is_packed_batching": [0], "scale": [1.0]},
)
def standardize_rotary_embedding(node: Node, patch: Patch) -> Value | None:
    """onnxruntime's RotaryEmbedding is the standard one, with its inputs in another order."""
    op, (x, places, cos, sin) = patch.op, node.inputs
    is_packed, turned = x.fact.rank == 3, 2 * integers(cos.fact.dims[1:])[0]
    if (node.attribute("rotary_embedding_dim") or turned) != turned:
        return None  # onnxruntime then reads the wider table as if its rows were narrower
    if places.fact.rank < 2:  # the position of the first token
        offsets = positions(patch, x, 1 if is_packed else 2)
        places = unsqueeze(patch, op.Add(offsets, places), [0])
        places = op.Expand(places, op.Concat(patch.size_of(x, 0), [1], axis=0))

    def rotated(data: Value, heads: int | None = None) -> Value:
        partly = node.attribute("rotary_embedding_dim")
        given = {"interleaved": is_set(node, "interleaved"), "rotary_embedding_dim": partly}
        return standard(patch, "RotaryEmbedding", data, cos, sin, places, num_heads=heads, **given)

    if not is_packed:
        return rotated(x)
    heads = node.attribute("num_heads") or divide_exactly(x.fact.dims[2], turned)
    if isinstance(heads, int):
        return rotated(x, heads)
    y = rotated(heads_of(patch, x, op.Div(patch.size_of(x, 2), turned)))
    return join_heads(patch, op.Transpose(y, perm=SWAP_HEADS_AND_LENGTH))


def heads_of(patch: Patch, x: Value, count: int | Value) -> Value:
    """View a value as [batch, heads, length, size]."""
    if x.fact.rank == 4:
        return x
    return patch.op.Transpose(split_heads(patch, x, count), perm=SWAP_HEADS_AND_LENGTH)


def scores_of(node: Node, patch: Patch, queries: Value, keys: Value) -> Value:
    across = patch.op.Transpose(keys, perm=[0, 1, 3, 2])
    return patch.op.MatMul(scaled(patch, queries, node.attribute("scale") or None), across)


def biased(patch: Patch, scores: Value, bias: Value | None) -> Value:
    """The sum is taken in float32. In float16, a mask would swallow the scores or overflow."""
    if bias is None:
        return scores
    return patch.op.Add(*(cast(patch, each, dtypes.FLOAT) for each in (scores, bias)))


def weighted(patch: Patch, weights: Value, values: Value) -> Value:
    """The result has the shape [batch, length, heads * size]."""
    y = patch.op.MatMul(cast(patch, weights, values.fact.dtype), values)
    return join_heads(patch, patch.op.Transpose(y, perm=SWAP_HEADS_AND_LENGTH))


def _masked_attention(
    node: Node,
    patch: Patch,
    queries: Value,
    keys: Value,
    values: Value,
    padding: Value | None,
    past: Value | int,
) -> Value:
    op, mask = patch.op, None
    if padding:
        shut = node.attribute("mask_filter_value", -1e4)
        mask = op.Where(_open_keys(patch, padding, keys), 0.0, shut)
    if is_set(node, "unidirectional"):
        mask = op.Where(_future(patch, queries, keys, past), LOWEST, mask or 0.0)
    if bias := node.input(5):
        mask = biased(patch, bias, mask)
    scores = biased(patch, scores_of(node, patch, queries, keys), mask)
    return weighted(patch, op.Softmax(scores, axis=3), values)


def _future(patch: Patch, queries: Value, keys: Value, past: Value | int) -> Value:
    """A query sees the cache, and as many new keys as there are queries up to it.

    The last query sees them all, however many more keys there are than queries.
    """
    op, query = patch.op, unsqueeze(patch, positions(patch, queries, 2), [1])
    is_ahead = op.Greater(positions(patch, keys, 2), op.Add(query, past))
    return op.And(is_ahead, op.Less(query, op.Sub(patch.size_of(queries, 2), 1)))


def _open_keys(patch: Patch, mask: Value, keys: Value) -> Value:
    op = patch.op
    if mask.fact.rank == 1:
        return unsqueeze(patch, _within_ranges(patch, mask, keys), [1, 2])
    is_open = op.Greater(mask, 0)
    if mask.fact.rank == 2 and mask.fact.dims[1] != keys.fact.dims[2]:
        # A single column for several keys is how exporters write "no mask".
        is_open = op.Or(is_open, op.Less(patch.size_of(mask, 1), patch.size_of(keys, 2)))
    return unsqueeze(patch, is_open, {2: [1, 2], 3: [1]}[mask.fact.rank])


def _within_ranges(patch: Patch, mask: Value, keys: Value) -> Value:
    """The mask has an end for each row of the batch. If it is twice that long, starts follow."""
    op, key = patch.op, positions(patch, keys, 2)
    bounds = cast(patch, mask, dtypes.INT64)
    if mask.fact.dims[0] == keys.fact.dims[0]:
        return op.Less(key, unsqueeze(patch, bounds, [1]))
    rows, batch = unsqueeze(patch, positions(patch, keys, 0), [1]), patch.size_of(keys, 0)
    has_starts = cast(patch, op.Equal(patch.size_of(mask, 0), op.Mul(batch, 2)), dtypes.INT64)
    starts = op.Mul(op.Gather(bounds, op.Add(rows, op.Mul(batch, has_starts))), has_starts)
    return op.And(op.Less(key, op.Gather(bounds, rows)), op.Not(op.Less(key, starts)))
