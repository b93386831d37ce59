"""Attention, as two MatMuls around a Softmax."""

import math
from functools import reduce

from ..._graph import Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import cast, number_like, positions, unsqueeze, vector
from .rotary import join_heads, split_heads

_SWAP_HEADS_AND_LENGTH = (0, 2, 1, 3)


@lowering("Attention")
def expand_attention(node: Node, patch: Patch) -> list[Value]:
    """Attention is `Softmax(scale * Q @ K' + bias) @ V`, with 0 for a row that is all masked."""
    op, is_packed = patch.op, node.inputs[0].fact.rank == 3
    queries = _heads(node, patch, 0, "q_num_heads")
    keys, values = (_heads(node, patch, position, "kv_num_heads") for position in (1, 2))
    if (past_keys := node.input(4)) and (past_values := node.input(5)):
        keys, values = op.Concat(past_keys, keys, axis=2), op.Concat(past_values, values, axis=2)

    across = op.Transpose(_for_each_query(patch, keys, queries), perm=[0, 1, 3, 2])
    scores = capped = op.MatMul(scaled(patch, queries, node.attribute("scale")), across)
    if cap := node.attribute("softcap"):
        capped = op.Mul(op.Tanh(op.Div(scores, cap)), cap)
    bias = _bias(node, patch, queries, keys)
    biased = op.Add(capped, bias) if bias else capped
    precise = cast(patch, biased, node.attribute("softmax_precision", queries.fact.dtype))
    weights = cast(patch, op.Softmax(precise, axis=3), queries.fact.dtype)
    if bias and _may_mask_a_row(node):
        most = op.ReduceMax(bias, axes=[bias.fact.rank - 1])
        weights = op.Where(op.Equal(most, -math.inf), 0, weights)

    shared = cast(patch, _for_each_query(patch, values, queries), queries.fact.dtype)
    y = op.MatMul(weights, shared)
    if is_packed:
        y = join_heads(patch, op.Transpose(y, perm=_SWAP_HEADS_AND_LENGTH))
    stages = (scores, capped, biased, weights)
    return [y, keys, values, stages[node.attribute("qk_matmul_output_mode")]]


def _heads(node: Node, patch: Patch, position: int, count: str) -> Value:
    """An input as [batch, heads, length, size]."""
    x = node.inputs[position]
    if x.fact.rank == 4:
        return x
    split = split_heads(patch, x, node.attribute(count, 0))
    return patch.op.Transpose(split, perm=_SWAP_HEADS_AND_LENGTH)


def _for_each_query(patch: Patch, x: Value, queries: Value) -> Value:
    """Keys or values, with each head repeated for the query heads that share it."""
    own, wanted = x.fact.dims[1], queries.fact.dims[1]
    if own in (1, wanted):
        return x
    own, wanted = integers((own, wanted))
    return patch.op.Gather(x, [head * own // wanted for head in range(wanted)], axis=1)


def scaled(patch: Patch, queries: Value, scale: float | None) -> Value:
    """By default, the queries are divided by the root of the size of a head."""
    op, size = patch.op, queries.fact.dims[3]
    if scale is not None:
        return op.Mul(queries, scale)
    if isinstance(size, int):
        return op.Mul(queries, size**-0.5)
    return op.Div(queries, op.Sqrt(cast(patch, patch.size_of(queries, 3), queries.fact.dtype)))


def _may_mask_a_row(node: Node) -> bool:
    """Causal masking alone leaves each query the first key."""
    return bool(node.input(3) or node.input(6)) or node.attribute("left_window_size", -1) >= 0


def _bias(node: Node, patch: Patch, queries: Value, keys: Value) -> Value | None:
    """What is added to the scores: the mask, and -inf for the keys that are out of reach."""
    op = patch.op
    shut, zero = (number_like(patch, number, queries) for number in (-math.inf, 0))
    terms = []
    if mask := node.input(3):
        is_boolean = mask.fact.dtype == dtypes.BOOL
        added = op.Where(mask, zero, shut) if is_boolean else cast(patch, mask, queries.fact.dtype)
        terms.append(_padded(patch, added, keys))
    if hidden := _out_of_reach(node, patch, queries, keys):
        terms.append(op.Where(reduce(op.Or, hidden), shut, zero))
    return reduce(op.Add, terms) if terms else None


def _padded(patch: Patch, mask: Value, keys: Value) -> Value:
    """From opset 24 a mask may end before the keys do, which hides the rest of them."""
    if patch.opset < 24 or mask.fact.dims[-1] == keys.fact.dims[2]:
        return mask
    missing = patch.op.Sub(patch.size_of(keys, 2), patch.size_of(mask, -1))
    pads = vector(patch, [*[0] * (2 * mask.fact.rank - 1), missing])
    return patch.op.Pad(mask, pads=pads, value=-math.inf)


def _out_of_reach(node: Node, patch: Patch, queries: Value, keys: Value) -> list[Value]:
    """Masks of the keys that are padding, in the future, or outside the window."""
    op = patch.op
    left = node.attribute("left_window_size", -1)
    right = 0 if node.attribute("is_causal") else node.attribute("right_window_size", -1)
    key = positions(patch, keys, 2)
    query = unsqueeze(patch, positions(patch, queries, 2), [1])
    hidden = []
    if lengths := node.input(6):
        lengths = unsqueeze(patch, lengths, [1, 2, 3])
        hidden.append(op.Not(op.Less(key, lengths)))
    if past := node.input(4):
        query = op.Add(query, patch.size_of(past, 2))
    elif lengths:
        query = op.Add(query, op.Sub(lengths, patch.size_of(queries, 2)))
    if right >= 0:
        hidden.append(op.Greater(key, op.Add(query, right)))
    if left >= 0:
        hidden.append(op.Less(key, op.Sub(query, left)))
    return hidden
