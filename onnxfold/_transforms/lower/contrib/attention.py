"""onnxruntime's attentions and its RotaryEmbedding, as MatMuls around a Softmax."""

from collections.abc import Iterable

from ...._graph import Node, Unknown, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..building import cast, number_like, positions, unsqueeze
from ..rotary import join_heads, split_heads
from .declaring import contrib_lowering, plus, standard

SWAP_HEADS_AND_LENGTH = (0, 2, 1, 3)
_SHARED = "num_heads scale mask_filter_value unidirectional"
_LOWEST = {dtypes.FLOAT16: -6e4, dtypes.FLOAT: -3e38}


@contrib_lowering("Attention", inputs=6, attributes=f"{_SHARED} qkv_hidden_sizes")
def expand_projecting_attention(node: Node, patch: Patch) -> Value | None:
    """onnxruntime's Attention is a MatMul that gives Q, K and V, and attention over them."""
    if node.input(4):
        return None  # a cache in the layout of the first GPT-2 exports
    op, (x, weights) = patch.op, node.inputs[:2]
    sizes = node.attribute("qkv_hidden_sizes") or [integers(weights.fact.dims)[1] // 3] * 3
    projected = plus(patch, op.MatMul(x, weights), node.input(2))
    parts = patch.add_many("Split", 3, projected, split=sizes, axis=2)
    queries, keys, values = (heads_of(patch, part, node.attributes["num_heads"]) for part in parts)
    biases = (node.input(5), _padding(node, patch, node.input(3), keys))
    return _masked_attention(node, patch, queries, keys, values, biases)


@contrib_lowering("MultiHeadAttention", inputs=8, outputs=(0, 1, 2), attributes=_SHARED)
def expand_multi_head_attention(node: Node, patch: Patch) -> list[Value] | None:
    """MultiHeadAttention is `Softmax(scale * Q @ K' + masks) @ V`."""
    op, parts = patch.op, node.inputs[:3]
    if any(part.fact.rank != 3 for part in parts) and (node.input(3) or parts[0].fact.rank != 3):
        return None  # packed, or with a bias of which only a part counts
    if bias := node.input(3):
        widths = integers(tuple(part.fact.dims[2] for part in parts))
        parts = [*map(op.Add, parts, patch.add_many("Split", 3, bias, split=widths))]
    queries, keys, values = (heads_of(patch, part, node.attributes["num_heads"]) for part in parts)
    if node.input(6):
        keys = op.Concat(node.inputs[6], keys, axis=2)
        values = op.Concat(node.inputs[7], values, axis=2)
    biases = (node.input(5), _padding(node, patch, node.input(4), keys))
    return [_masked_attention(node, patch, queries, keys, values, biases), keys, values]


@contrib_lowering(
    "RotaryEmbedding", inputs=4, attributes="interleaved num_heads rotary_embedding_dim"
)
def standardize_rotary_embedding(node: Node, patch: Patch) -> Value:
    """onnxruntime's RotaryEmbedding is the standard one, with its inputs in another order."""
    x, places, cos, sin = node.inputs
    is_packed, attributes = x.fact.rank == 3, dict(node.attributes)
    if places.fact.rank < 2:  # the position of the first token
        offsets = positions(patch, x, 1 if is_packed else 2)
        places = unsqueeze(patch, patch.op.Add(offsets, places), [0])
        places = patch.op.Expand(places, patch.op.Concat(patch.size_of(x, 0), [1], axis=0))
    if is_packed and not attributes.get("num_heads"):
        width, half = integers((x.fact.dims[2], cos.fact.dims[1]))
        attributes["num_heads"] = width // (2 * half)
    return standard(patch, "RotaryEmbedding", x, cos, sin, places, **attributes)


def heads_of(patch: Patch, x: Value, count: int) -> Value:
    """As [batch, heads, length, size]."""
    if x.fact.rank == 4:
        return x
    return patch.op.Transpose(split_heads(patch, x, count), perm=SWAP_HEADS_AND_LENGTH)


def scores_of(node: Node, patch: Patch, queries: Value, keys: Value) -> Value:
    scale = node.attribute("scale") or integers(queries.fact.dims[3:])[0] ** -0.5
    return patch.op.MatMul(
        patch.op.Mul(queries, scale), patch.op.Transpose(keys, perm=[0, 1, 3, 2])
    )


def hiding(patch: Patch, scores: Value, hidden: Value) -> Value:
    return patch.op.Where(hidden, _LOWEST[scores.fact.dtype], scores)


def weighted(patch: Patch, scores: Value, values: Value) -> Value:
    """As [batch, length, heads * size]."""
    y = patch.op.MatMul(patch.op.Softmax(scores, axis=3), values)
    return join_heads(patch, patch.op.Transpose(y, perm=SWAP_HEADS_AND_LENGTH))


def _masked_attention(
    node: Node,
    patch: Patch,
    queries: Value,
    keys: Value,
    values: Value,
    biases: Iterable[Value | None],
) -> Value:
    op, scores = patch.op, scores_of(node, patch, queries, keys)
    for bias in biases:
        scores = plus(patch, scores, bias)
    if node.attribute("unidirectional"):
        past = op.Sub(patch.size_of(keys, 2), patch.size_of(queries, 2))
        newest = unsqueeze(patch, op.Add(positions(patch, queries, 2), past), [1])
        scores = hiding(patch, scores, op.Greater(positions(patch, keys, 2), newest))
    return weighted(patch, scores, values)


def _padding(node: Node, patch: Patch, mask: Value | None, keys: Value) -> Value | None:
    """What is added to the scores. The mask has a length for each row, or a flag for each key."""
    if mask is None:
        return None
    op = patch.op
    if mask.fact.rank == 1:
        if mask.fact.dims[0] != keys.fact.dims[0]:
            raise Unknown  # it may hold starts too
        lengths = unsqueeze(patch, cast(patch, mask, dtypes.INT64), [1])
        is_open = unsqueeze(patch, op.Less(positions(patch, keys, 2), lengths), [1, 2])
    else:
        is_open = unsqueeze(patch, op.Greater(mask, 0), {2: [1, 2], 3: [1]}[mask.fact.rank])
    shut = number_like(patch, node.attribute("mask_filter_value", -1e4), keys)
    return op.Where(is_open, 0, shut)
