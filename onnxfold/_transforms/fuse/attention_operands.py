"""Moving into Attention the work on its operands that it can do itself."""

import math

import numpy as np

from ..._dims import Dim, product
from ..._graph import Array, Node, Unknown, Value, bounded_recursion, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Formula, Pattern, Shared, Var, op
from ..._rewrite.ranges.intervals import LARGEST
from ..._rewrite.ranges.layers import attention_scores
from ..._rewrite.ranges.masks import bias_margin, margin
from ..._rewrite.ranges.progressions import Progression
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.rules import rule
from ..passes import CANCELLING
from .attention_masks import outweighs
from .nan_guards import guard_after, guarded_result

SWAP_HEADS = (0, 2, 1, 3)  # between [batch, heads, positions, features] and positions first


def _check_plain(node: Node) -> None:
    """Raise Unknown for key lengths, windows or a scores output, which depend on the operands."""
    has_window = any(name.endswith("window_size") for name in node.attributes)
    if has_window or len(node.inputs) > 6 or len(node.outputs) > 3:
        raise Unknown


@rule("Attention", since=23)
def fuse_grouped_heads(b: Patch, node: Node) -> Value | None:
    """Attention shares keys and values among its heads, without copies of them."""
    if len(node.outputs) > 1 or len(node.inputs) > 4:
        return None
    if node.inputs[1].fact.rank == 4:
        heads = node.inputs[1].fact.dims[1]
    else:
        heads = node.attribute("kv_num_heads", 0)
    (keys, count), (values, also) = (_before_repetition(b, v, heads) for v in node.inputs[1:3])
    if count != also:
        return None
    inputs = (node.inputs[0], keys, values, *node.inputs[3:])
    if keys.fact.rank == 3:
        grouped = b.remake(node, *inputs, kv_num_heads=count)
    else:
        grouped = b.remake(node, *inputs, q_num_heads=None, kv_num_heads=None)
    if guard := guard_after(b, node):  # it would keep the copies alive
        b.replace(guard, [guarded_result(b, grouped)])
    return grouped.output


@Formula
def _repeated(x: Var, repetition: Var) -> Pattern:
    copies = Shared(op["Expand", "Tile"](x, ...)).named(repetition)
    return copies | Shared(op[VIEW_OPS](copies, ...))


def _before_repetition(b: Patch, value: Value, heads: Dim) -> tuple[Value, int]:
    """Give the value with each head once, and the number of heads that this leaves."""
    found = _repeated.match(value)
    if found is None:
        raise Unknown
    after, dims = found["repetition"].fact.dims, value.fact.dims
    before = padded_shape(found["x"], len(after))
    grown = [axis for axis in range(len(after)) if before[axis] != after[axis]]
    if len(grown) != 1 or before[grown[0]] != 1:
        raise Unknown
    count, copies = integers((heads, after[grown[0]]))
    head = product(after[grown[0] + 1 :])
    if not copies or count % copies:
        raise Unknown
    count //= copies
    if len(dims) == 4 and head == product(dims[2:]):
        return b.view(found["x"], (dims[0], count, *dims[2:])), count
    if len(dims) == 3 and head * heads == dims[2]:
        return b.view(found["x"], (*dims[:2], count * head)), count
    raise Unknown


@rule("Attention", since=23)
def fuse_attention_cache(b: Patch, node: Node) -> Value | None:
    """Attention appends to its caches of keys and values itself."""
    _check_plain(node)
    if len(node.inputs) > 4 or len(node.outputs) > 1 or node.attribute("is_causal"):
        return None
    (past_keys, keys), (past_values, values) = map(_cache_and_rest, node.inputs[1:3])
    # onnxruntime wants new keys, as it wants queries. So there are some if there are as many.
    if {keys.fact.dims[2], values.fact.dims[2]} != {node.inputs[0].fact.dims[2]}:
        return None
    mask = node.input(3) or Value.omitted()
    inputs = (node.inputs[0], keys, values, mask, past_keys, past_values)
    attended, *present = b.add_many("Attention", 3, *inputs, **node.attributes)
    for old, new in zip(node.inputs[1:3], present, strict=True):
        b.replace_earlier(old, new)
    return attended


def _cache_and_rest(value: Value) -> list[Value]:
    joined = value.made_by("Concat")
    if joined is None or len(joined.inputs) != 2 or value.fact.rank != 4:
        raise Unknown
    if value.fact.axis(joined.attribute("axis")) != 2:
        raise Unknown
    return joined.inputs


@rule("Attention", since=23)
def fuse_causal_mask(b: Patch, node: Node) -> list[Value] | None:
    """A mask that hides just the later positions is Attention's `is_causal`."""
    _check_plain(node)
    (q, k, v), mask, past = node.inputs[:3], node.input(3), node.input(4)
    count, earlier = q.fact.dims[-2], past.fact.dims[2] if past else 0
    # Runtimes disagree on where the diagonal lies otherwise.
    if mask is None or k.fact.dims[-2] != count or mask.fact.dims[-2:] != (count, earlier + count):
        return None
    if mask.fact.dtype == dtypes.BOOL:
        if not _shows_earlier_keys(mask, earlier):
            return None
    else:
        # For `is_causal`, onnxruntime adds no less than the lowest finite number.
        highest = max(_bias_of_later_keys(b, mask, earlier), -LARGEST.get(q.fact.dtype, 0))
        if not outweighs(highest, attention_scores(node, b.ranges)):
            b.decline("a score may be large enough to overcome the mask")
    return b.remake(node, q, k, v, Value.omitted(), *node.inputs[4:], is_causal=1).outputs


def _causal_margin(mask: Value, earlier: Dim) -> Progression:
    return Progression(earlier, (*[0] * (mask.fact.rank - 2), 1, -1))


def _causal_array(mask: Value, earlier: Dim) -> Array:
    rows, columns, offset = integers((*mask.fact.dims[-2:], earlier))
    return np.tri(rows, columns, offset, bool)


def _shows_earlier_keys(mask: Value, earlier: Dim) -> bool:
    if mask.tensor:
        return bool((mask.tensor.array() == _causal_array(mask, earlier)).all())
    return margin(mask) == _causal_margin(mask, earlier)


def _bias_of_later_keys(b: Patch, mask: Value, earlier: Dim) -> float:
    """Return the highest bias of a later key, or raise Unknown if an earlier key has any."""
    if b.ranges.of(mask).may_be_nan:
        raise Unknown
    if mask.tensor:
        array, shown = mask.tensor.array(), _causal_array(mask, earlier)
        if array[..., shown].any():
            raise Unknown
        return float(array[..., ~shown].astype(float).max(initial=-math.inf))
    zeros, rest = bias_margin(mask, b.ranges)
    if zeros != _causal_margin(mask, earlier):
        raise Unknown
    return rest.high


@rule("Attention", since=23, needs=CANCELLING)
def fuse_head_split(b: Patch, node: Node) -> list[Value] | None:
    """Attention splits its operands into heads itself, and merges the heads of its result."""
    _check_plain(node)
    if node.inputs[0].fact.rank != 4 or (len(node.outputs) > 1 and not node.input(4)):
        return None
    heads, kv_heads = integers(tuple(value.fact.dims[1] for value in node.inputs[:2]))
    operands = [_heads_joined(b, value) for value in node.inputs[:3]]
    packed = b.remake(node, *operands, *node.inputs[3:], q_num_heads=heads, kv_num_heads=kv_heads)
    if guard := guard_after(b, node):  # it would stand between Transposes that cancel
        b.replace(guard, [_heads_split(b, guarded_result(b, packed), node)])
    return [_heads_split(b, packed.output, node), *packed.outputs[1:]]


def _heads_split(b: Patch, joined: Value, like: Node) -> Value:
    by_head = b.view(joined, tuple(like.output.fact.dims[axis] for axis in SWAP_HEADS))
    return b.Transpose(by_head, perm=SWAP_HEADS)


@Formula
def _swapped(x: Var) -> Pattern:
    return Shared(op.Transpose(x, perm=SWAP_HEADS))


@Formula
def _unpacked(x: Var, index: Var) -> Pattern:
    """Matches one of queries, keys and values, out of [batch, positions, 3, heads, features]."""
    parts = Shared(op.Transpose(x, perm=(2, 0, 3, 1, 4)))
    return Shared(op.Gather(parts, Constant(index), axis=0))


@bounded_recursion
def _heads_joined(b: Patch, value: Value) -> Value:
    """Give the value as [batch, positions, heads * features], if it was computed from that."""
    batch, heads, positions, features = value.fact.dims
    (width,) = integers((heads * features,))
    if rotation := value.made_only_by("RotaryEmbedding"):
        data = _heads_joined(b, rotation.inputs[0])
        return b.remake(rotation, data, *rotation.inputs[1:], num_heads=heads).output
    if (copies := value.made_only_by("Expand")) and copies.inputs[0].fact.rank == 4:
        if copies.inputs[1].fact.elements[1:] == (1, 1, 1):
            target = b.Slice(copies.inputs[1], starts=[0], ends=[3], axes=[0])
            return b.Expand(_heads_joined(b, copies.inputs[0]), target)
    if found := _unpacked.match(value):
        count, part = integers((found["x"].fact.dims[2], *found["index"].fact.elements))
        packed = b.view(found["x"], (batch, positions, count * width))
        start = part % count * width
        return b.Slice(packed, starts=[start], ends=[start + width], axes=[2])
    if found := _swapped.match(value):
        return b.view(found["x"], (batch, positions, width))
    if 1 in (heads, positions) and value.made_by(*VIEW_OPS, "Transpose"):
        return b.view(value, (batch, positions, width))
    raise Unknown
