"""GroupQueryAttention, whose cache is a buffer that each row of the batch has filled in part."""

from typing import NamedTuple

from ...._graph import Node, Value, dtypes, integers
from ...._rewrite.patch import Patch
from ..building import cast, positions, unsqueeze, vector
from .attention import SWAP_HEADS_AND_LENGTH, heads_of, hiding, scores_of, weighted
from .declaring import contrib_lowering, plus, standard

_ATTRIBUTES = "num_heads kv_num_heads scale softcap local_window_size do_rotary rotary_interleaved"


class _Layout(NamedTuple):
    used: Value  # [batch, 1]: how much of the cache is filled
    new: Value  # [1]: the number of new tokens
    slots: Value  # 0, 1, 2 and so on, for each place in the new cache


@contrib_lowering("GroupQueryAttention", inputs=11, outputs=(0, 1, 2), attributes=_ATTRIBUTES)
def expand_group_query_attention(node: Node, patch: Patch) -> list[Value]:
    """GroupQueryAttention writes new keys and values into the cache, and attends causally."""
    op, (queries, keys, values) = patch.op, _heads(node, patch)
    layout = _layout(node, patch)
    places = op.Add(layout.used, positions(patch, queries, 2))
    if node.attribute("do_rotary"):
        queries, keys = (_rotated(node, patch, each, places) for each in (queries, keys))
    keys = _cached(patch, node.input(3), keys, layout)
    values = _cached(patch, node.input(4), values, layout)

    heads, shared = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    owners = [head * shared // heads for head in range(heads)]
    scores = scores_of(node, patch, queries, op.Gather(keys, owners, axis=1))
    if cap := node.attribute("softcap"):
        scores = op.Mul(op.Tanh(op.Div(scores, cap)), cap)
    age = op.Sub(unsqueeze(patch, places, [1, 3]), layout.slots)
    hidden = op.Less(age, 0)
    if (window := node.attribute("local_window_size", -1)) > 0:
        hidden = op.Or(hidden, op.Greater(age, window - 1))
    scores = hiding(patch, plus(patch, scores, node.input(10)), hidden)
    return [weighted(patch, scores, op.Gather(values, owners, axis=1)), keys, values]


def _heads(node: Node, patch: Patch) -> list[Value]:
    counts = [node.attributes["num_heads"], *[node.attributes["kv_num_heads"]] * 2]
    if node.input(1):
        return [heads_of(patch, *pair) for pair in zip(node.inputs, counts, strict=False)]
    packed = heads_of(patch, node.inputs[0], sum(counts))
    return patch.add_many("Split", 3, packed, split=counts, axis=1)


def _layout(node: Node, patch: Patch) -> _Layout:
    """A prompt that is all of the sequence starts at 0, even in rows that are padded."""
    op, new = patch.op, patch.size_of(node.inputs[0], 1)
    last, total = (cast(patch, each, dtypes.INT64) for each in node.inputs[5:7])
    total = op.Reshape(total, [1])
    used = op.Where(op.Equal(total, new), 0, op.Sub(op.Reshape(op.Add(last, 1), [-1, 1]), new))
    if past := node.input(3):
        room = patch.size_of(past, 2)
        total = op.Where(op.Greater(room, total), room, total)
    return _Layout(used, new, op.Range(0, op.Reshape(total, []), 1))


def _rotated(node: Node, patch: Patch, x: Value, places: Value) -> Value:
    cos, sin = node.inputs[7:9]
    attributes = {
        "interleaved": node.attribute("rotary_interleaved"),
        "rotary_embedding_dim": 2 * integers(cos.fact.dims[1:])[0],
    }
    return standard(patch, "RotaryEmbedding", x, cos, sin, node.input(9) or places, **attributes)


def _cached(patch: Patch, past: Value | None, new: Value, layout: _Layout) -> Value:
    """The filled part of the old cache, then what is new, then zeros."""
    if past is None:
        return new
    op, (heads, size) = patch.op, integers(new.fact.dims[1::2])
    joined = op.Transpose(op.Concat(past, new, axis=2), perm=SWAP_HEADS_AND_LENGTH)
    beyond = op.Sub(layout.slots, layout.used)
    is_filled = op.Less(beyond, layout.new)
    rows = op.Where(op.Less(beyond, 0), layout.slots, op.Add(beyond, patch.size_of(past, 2)))
    starts = op.Mul(unsqueeze(patch, positions(patch, new, 0), [1]), patch.size_of(joined, 1))
    table = op.Reshape(joined, vector(patch, [-1, heads, size]))
    picked = op.Gather(table, op.Add(op.Where(is_filled, rows, 0), starts))
    cache = op.Where(unsqueeze(patch, is_filled, [2, 3]), picked, 0)
    return op.Transpose(cache, perm=SWAP_HEADS_AND_LENGTH)
