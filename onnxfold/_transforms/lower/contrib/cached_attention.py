"""GroupQueryAttention, whose cache is a buffer that each row of the batch has filled in part."""

import math
from typing import NamedTuple

from ...._graph import Node, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..building import cast, positions, reshape, unsqueeze, vector
from .attention import LOWEST, SWAP_HEADS_AND_LENGTH, biased, heads_of, scores_of, weighted
from .declaring import Defaults, contrib_lowering, is_set, standard

_ATTRIBUTES = """num_heads kv_num_heads scale softcap local_window_size causal do_rotary
    rotary_interleaved qk_norm_epsilon q_norm_epsilon k_norm_epsilon"""
_DEFAULTS: Defaults = {
    "smooth_softmax": [-1, 0],
    "qk_output": [0],
    "sliding_window_cache": [0],
    "kv_cache_bit_width": [0],
    "k_quant_type": ["NONE"],
    "v_quant_type": ["NONE"],
}


class _Layout(NamedTuple):
    is_prompt: Value  # [1]: whether the queries are all of the sequence
    first: Value  # [batch, 1]: the position of each row's first query
    last: Value  # [batch, 1]: that of its last token, after which a prompt has only padding
    total: Value  # [1]: the length of the longest row
    slots: Value  # 0, 1, 2 and so on, for each place in the new cache


@contrib_lowering(
    "GroupQueryAttention", inputs=11, outputs=(0, 1, 2), attributes=_ATTRIBUTES, defaults=_DEFAULTS
)
def expand_group_query_attention(node: Node, patch: Patch) -> list[Value] | None:
    """GroupQueryAttention writes new keys and values into the cache, and attends causally."""
    if node.attribute("local_window_size") == 0:
        return None  # no key is in reach
    op, (queries, keys, values) = patch.op, _heads(node, patch)
    layout = _layout(node, patch)
    if is_set(node, "do_rotary"):
        places = _rotary_positions(node, patch, queries, layout)
        queries, keys = (_rotated(node, patch, each, places) for each in (queries, keys))
    keys = _cached(node, patch, node.input(3), keys, layout)
    values = _cached(node, patch, node.input(4), values, layout)

    heads, shared = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    owners = [head * shared // heads for head in range(heads)]
    scores = scores_of(node, patch, queries, op.Gather(keys, owners, axis=1))
    if (cap := node.attribute("softcap", 0)) > 0:
        scores = op.Mul(op.Tanh(op.Div(scores, cap)), cap)
    if bias := node.input(10):  # it ends with the longest row, and the cache may go on
        columns = _at_most(patch, layout.slots, op.Sub(layout.total, 1))
        scores = biased(patch, scores, op.Gather(bias, columns, axis=3))
    scores = op.Where(_out_of_reach(node, patch, queries, layout), -math.inf, scores)
    weights = op.Softmax(scores, axis=3)
    if _is_tiled(node) and (bias or node.attribute("local_window_size", -1) > 0):
        best = op.ReduceMax(scores, axes=[3])
        is_masked = op.Or(op.Less(best, LOWEST), op.Equal(best, LOWEST))
        weights = op.Where(op.And(is_masked, op.Greater(layout.total, 1)), 0, weights)
    # A weight of 0 would not hide a NaN in the padding.
    is_padding = unsqueeze(patch, op.Greater(layout.slots, layout.last), [1, 3])
    read = op.Gather(op.Where(is_padding, 0, values), owners, axis=1)
    return [weighted(patch, weights, read), keys, values]


def _heads(node: Node, patch: Patch) -> list[Value]:
    counts = [node.attributes["num_heads"], *[node.attributes["kv_num_heads"]] * 2]
    if node.input(1):
        return [heads_of(patch, *pair) for pair in zip(node.inputs, counts, strict=False)]
    packed = heads_of(patch, node.inputs[0], sum(counts))
    return patch.add_many("Split", 3, packed, split=counts, axis=1)


def _layout(node: Node, patch: Patch) -> _Layout:
    """A prompt that is all of the sequence starts at 0, even in rows that are padded."""
    op, count = patch.op, patch.size_of(node.inputs[0], 1)
    last, total = (cast(patch, each, dtypes.INT64) for each in node.inputs[5:7])
    last, total = op.Reshape(last, [-1, 1]), op.Reshape(total, [1])
    is_prompt, room = op.Equal(total, count), total
    first = op.Where(is_prompt, 0, op.Sub(op.Add(last, 1), count))
    if past := node.input(3):
        had = patch.size_of(past, 2)
        room = op.Where(op.Greater(had, total), had, total)
    return _Layout(is_prompt, first, last, total, op.Range(0, op.Reshape(room, []), 1))


def _at_most(patch: Patch, x: Value, limit: Value) -> Value:
    """Min takes no integers before opset 12."""
    return patch.op.Where(patch.op.Greater(x, limit), limit, x)


def _out_of_reach(node: Node, patch: Patch, queries: Value, layout: _Layout) -> Value:
    """Find the keys that are padding, in the future, or before the window."""
    op = patch.op

    def ages(at: Value) -> Value:
        return op.Sub(unsqueeze(patch, at, [1, 3]), layout.slots)

    if not node.attribute("causal", 1):
        return op.Less(ages(layout.last), 0)
    places = op.Add(layout.first, positions(patch, queries, 2))
    newest = _at_most(patch, places, layout.last)
    hidden = op.Less(ages(newest), 0)
    if (window := node.attribute("local_window_size", -1)) > 0:
        hidden = op.Or(hidden, op.Greater(ages(places if _is_tiled(node) else newest), window - 1))
    return hidden


def _is_tiled(node: Node) -> bool:
    """Say which of its two kernels onnxruntime takes for more than one token.

    The tiled one moves the window on into the padding, and gives 0 where every key is masked.
    """
    is_plain = node.attribute("causal", 1) and not node.attribute("softcap")
    return bool(is_plain and node.inputs[0].fact.dtype == dtypes.FLOAT)


def _rotary_positions(node: Node, patch: Patch, queries: Value, layout: _Layout) -> Value:
    """The position_ids are read as one list. In a prompt, all rows count up from its first."""
    op, steps = patch.op, positions(patch, queries, 2)
    if (given := node.input(9)) is None:
        return op.Add(layout.first, steps)
    listed = op.Reshape(given, [-1])
    starts = op.Mul(unsqueeze(patch, positions(patch, queries, 0), [1]), patch.size_of(queries, 2))
    own = op.Gather(listed, op.Where(layout.is_prompt, 0, op.Add(starts, steps)))
    return op.Add(own, op.Where(layout.is_prompt, steps, 0))


def _rotated(node: Node, patch: Patch, x: Value, places: Value) -> Value:
    cos, sin = node.inputs[7:9]
    if not _has_keys_for_each_query(node):
        places = patch.op.Gather(places, positions(patch, x, 2), axis=1)
    attributes = {
        "interleaved": is_set(node, "rotary_interleaved"),
        "rotary_embedding_dim": 2 * integers(cos.fact.dims[1:])[0],
    }
    return standard(patch, "RotaryEmbedding", x, cos, sin, places, **attributes)


def _has_keys_for_each_query(node: Node) -> bool:
    """Otherwise there may be no new keys, as in a layer that shares another's cache."""
    keys = node.input(1)
    return keys is None or keys.fact.dims[1] == node.inputs[0].fact.dims[1]


def _cached(node: Node, patch: Patch, past: Value | None, new: Value, layout: _Layout) -> Value:
    """The new cache has the filled part of the old one, then what is new, then zeros."""
    if past is None:
        return new
    op, kept, count = patch.op, layout.first, patch.size_of(new, 2)
    if not _has_keys_for_each_query(node):
        kept = op.Where(op.Equal(count, 0), op.Add(layout.last, 1), kept)
    joined = op.Transpose(op.Concat(past, new, axis=2), perm=SWAP_HEADS_AND_LENGTH)
    batch, length, heads, size = (patch.size_of(joined, axis) for axis in range(4))
    beyond = op.Sub(layout.slots, kept)
    is_filled = op.Less(beyond, count)
    rows = op.Where(op.Less(beyond, 0), layout.slots, op.Add(beyond, patch.size_of(past, 2)))
    starts = op.Mul(unsqueeze(patch, positions(patch, new, 0), [1]), length)
    table = reshape(patch, joined, vector(patch, [op.Mul(batch, length), heads, size]))
    picked = op.Gather(table, op.Add(op.Where(is_filled, rows, 0), starts))
    cache = op.Where(unsqueeze(patch, is_filled, [2, 3]), picked, 0)
    return op.Transpose(cache, perm=SWAP_HEADS_AND_LENGTH)
