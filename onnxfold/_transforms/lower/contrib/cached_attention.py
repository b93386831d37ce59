"""Lowering GroupQueryAttention, whose cache is a buffer that each row has filled in part."""

import math
from typing import NamedTuple

from ...._graph import Node, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..attention import SWAP_HEADS_AND_LENGTH, heads_of, scores_of
from .attention import LOWEST, biased, weighted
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
def expand_group_query_attention(b: Patch, node: Node) -> list[Value] | None:
    """GroupQueryAttention writes new keys and values into the cache, and attends causally."""
    if node.attribute("local_window_size") == 0:
        return None  # no key is in reach
    queries, keys, values = _heads(b, node)
    layout = _layout(b, node)
    if is_set(node, "do_rotary"):
        places = _rotary_positions(b, node, queries, layout)
        queries, keys = (_rotated(b, node, each, places) for each in (queries, keys))
    keys = _cached(b, node, node.input(3), keys, layout)
    values = _cached(b, node, node.input(4), values, layout)

    heads, shared = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    owners = [head * shared // heads for head in range(heads)]
    scores = scores_of(b, queries, b.Gather(keys, owners, axis=1), node.attribute("scale") or None)
    if (cap := node.attribute("softcap", 0)) > 0:
        scores = b.Mul(b.Tanh(b.Div(scores, cap)), cap)
    if bias := node.input(10):  # it ends with the longest row, and the cache may go on
        columns = _at_most(b, layout.slots, b.Sub(layout.total, 1))
        scores = biased(b, scores, b.Gather(bias, columns, axis=3))
    scores = b.Where(_out_of_reach(b, node, queries, layout), -math.inf, scores)
    weights = b.Softmax(scores, axis=3)
    if _is_tiled(node) and (bias or node.attribute("local_window_size", -1) > 0):
        best = b.ReduceMax(scores, axes=[3])
        is_masked = b.Or(b.Less(best, LOWEST), b.Equal(best, LOWEST))
        weights = b.Where(b.And(is_masked, b.Greater(layout.total, 1)), 0, weights)
    # A weight of 0 would not hide a NaN in the padding.
    is_padding = b.unsqueeze(b.Greater(layout.slots, layout.last), [1, 3])
    read = b.Gather(b.Where(is_padding, 0, values), owners, axis=1)
    return [weighted(b, weights, read), keys, values]


def _heads(b: Patch, node: Node) -> list[Value]:
    counts = [node.attributes["num_heads"], *[node.attributes["kv_num_heads"]] * 2]
    if node.input(1):
        return [heads_of(b, *pair) for pair in zip(node.inputs, counts, strict=False)]
    packed = heads_of(b, node.inputs[0], sum(counts))
    return b.add_many("Split", 3, packed, split=counts, axis=1)


def _layout(b: Patch, node: Node) -> _Layout:
    """Work out where the new tokens go. A whole prompt starts at 0, even in padded rows."""
    count = b.size_of(node.inputs[0], 1)
    last, total = (b.cast(each, dtypes.INT64) for each in node.inputs[5:7])
    last, total = b.Reshape(last, [-1, 1]), b.Reshape(total, [1])
    is_prompt, room = b.Equal(total, count), total
    first = b.Where(is_prompt, 0, b.Sub(b.Add(last, 1), count))
    if past := node.input(3):
        had = b.size_of(past, 2)
        room = b.Where(b.Greater(had, total), had, total)
    return _Layout(is_prompt, first, last, total, b.Range(0, b.Reshape(room, []), 1))


def _at_most(b: Patch, x: Value, limit: Value) -> Value:
    """Give the Min of two integers, which that op takes only from opset 12."""
    return b.Where(b.Greater(x, limit), limit, x)


def _out_of_reach(b: Patch, node: Node, queries: Value, layout: _Layout) -> Value:
    """Find the keys that are padding, in the future, or before the window."""

    def ages(at: Value) -> Value:
        return b.Sub(b.unsqueeze(at, [1, 3]), layout.slots)

    if not node.attribute("causal", 1):
        return b.Less(ages(layout.last), 0)
    places = b.Add(layout.first, b.positions(queries, 2))
    newest = _at_most(b, places, layout.last)
    hidden = b.Less(ages(newest), 0)
    if (window := node.attribute("local_window_size", -1)) > 0:
        hidden = b.Or(hidden, b.Greater(ages(places if _is_tiled(node) else newest), window - 1))
    return hidden


def _is_tiled(node: Node) -> bool:
    """Say which of its two kernels onnxruntime takes for more than one token.

    The tiled one moves the window on into the padding, and gives 0 where every key is masked.
    """
    is_plain = node.attribute("causal", 1) and not node.attribute("softcap")
    return bool(is_plain and node.inputs[0].fact.dtype == dtypes.FLOAT)


def _rotary_positions(b: Patch, node: Node, queries: Value, layout: _Layout) -> Value:
    """Give each query's position. In a prompt, all rows count up from the first position id."""
    steps = b.positions(queries, 2)
    if (given := node.input(9)) is None:
        return b.Add(layout.first, steps)
    listed = b.Reshape(given, [-1])
    starts = b.Mul(b.unsqueeze(b.positions(queries, 0), [1]), b.size_of(queries, 2))
    own = b.Gather(listed, b.Where(layout.is_prompt, 0, b.Add(starts, steps)))
    return b.Add(own, b.Where(layout.is_prompt, steps, 0))


def _rotated(b: Patch, node: Node, x: Value, places: Value) -> Value:
    cos, sin = node.inputs[7:9]
    if not _has_keys_for_each_query(node):
        places = b.Gather(places, b.positions(x, 2), axis=1)
    attributes = {
        "interleaved": is_set(node, "rotary_interleaved"),
        "rotary_embedding_dim": 2 * integers(cos.fact.dims[1:])[0],
    }
    return standard(b, "RotaryEmbedding", x, cos, sin, places, **attributes)


def _has_keys_for_each_query(node: Node) -> bool:
    """Say whether new keys are sure to come. A layer that shares another's cache has none."""
    keys = node.input(1)
    return keys is None or keys.fact.dims[1] == node.inputs[0].fact.dims[1]


def _cached(b: Patch, node: Node, past: Value | None, new: Value, layout: _Layout) -> Value:
    """Give the new cache: the filled part of the old one, then what is new, then zeros."""
    if past is None:
        return new
    kept, count = layout.first, b.size_of(new, 2)
    if not _has_keys_for_each_query(node):
        kept = b.Where(b.Equal(count, 0), b.Add(layout.last, 1), kept)
    joined = b.Transpose(b.Concat(past, new, axis=2), perm=SWAP_HEADS_AND_LENGTH)
    batch, length, heads, size = (b.size_of(joined, axis) for axis in range(4))
    beyond = b.Sub(layout.slots, kept)
    is_filled = b.Less(beyond, count)
    rows = b.Where(b.Less(beyond, 0), layout.slots, b.Add(beyond, b.size_of(past, 2)))
    starts = b.Mul(b.unsqueeze(b.positions(new, 0), [1]), length)
    table = b.reshape(joined, b.vector([b.Mul(batch, length), heads, size]))
    picked = b.Gather(table, b.Add(b.Where(is_filled, rows, 0), starts))
    cache = b.Where(b.unsqueeze(is_filled, [2, 3]), picked, 0)
    return b.Transpose(cache, perm=SWAP_HEADS_AND_LENGTH)
