"""Fusing softmax(QKᵀ + mask) V into Attention, in the forms that onnxruntime's kernel takes."""

import math
from collections.abc import Sequence

from ..._dims import at_most, product
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers
from ..._rewrite.einsums import Term, arranged, as_product, parsed
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Pattern, Var, op, rewrite
from ..._rewrite.queries import is_over_last_axis, is_quantized, scalar
from ..._rewrite.ranges import Range
from ..._rewrite.ranges.intervals import ANYTHING, LARGEST
from ..._rewrite.ranges.shared_nans import nan_can_matter
from .attention_masks import (
    absorbs,
    added_fill,
    as_mask,
    check_alignment,
    laid_out,
    summed,
    without_filled_keys,
)
from .attention_scores import Bias, Scores, read_scores, without_factor
from .nan_guards import guarded_result


def _guarded(weights: Pattern) -> Pattern:
    return op.Where(op.IsNaN(weights), 0, weights)


def _attention(scores: Var, softmax: Var, guard: Var, weights: Var, values: Var) -> Pattern:
    plain = op.Softmax(op.Cast(scores, to=dtypes.FLOAT) | scores).named(softmax)
    narrowed = op.Cast(plain)
    guarded = (_guarded(plain | narrowed) | op.Cast(_guarded(plain))).named(guard)
    rows = (guarded | plain | narrowed).named(weights)
    return op["MatMul", "Einsum"](rows, values) | op.Einsum(values, rows)


@rewrite(_attention, since=23, needs=["merge-transposes"])
def fuse_attention(
    b: Patch, scores: Value, softmax: Value, guard: Value | None, weights: Value, values: Value
) -> Value | None:
    """softmax(QKᵀ + mask) V is Attention from opset 23."""
    layer, fact, steps = softmax.node, scores.fact, read_scores(scores)
    if steps is None or fact.rank < 3 or not is_over_last_axis(layer, b.opset):
        return None
    if fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16) or values.fact.dtype != fact.dtype:
        b.decline("the scores and the values are not both float32 or both float16")
    if values.fact.rank < 2:
        return None
    if is_quantized(steps.product) or is_quantized(b.node):
        b.decline("an operand is quantised")
    q, k, factor = _queries_and_keys(b, steps.product)
    v, labels = _values(b, b.node, weights, values)
    if k.fact.dims[-2] not in (fact.dims[-1], v.fact.dims[-2]):
        b.decline("a mask may broadcast a single key")
    if steps.is_reshaped and (steps.is_broadcast or fact.dims[:-1] != q.fact.dims[:-1]):
        return None
    is_guarded = guard is not None
    score_range = (
        _range_of_scores(b, steps, scores, values) if is_guarded or steps.biases else ANYTHING
    )
    biases, k = _fills_as_biases(b, steps, score_range, (q, k, v))
    bias = summed(b, biases)
    if not steps.is_reshaped:
        q, k, v = _broadcast(b, q, k, v, steps.biases)
    result = (*q.fact.dims[:-1], v.fact.dims[-1])
    batch = _batch_of(steps, q)
    q, k, v = _by_head(b, q, k, v, batch)
    inputs = [q, k, v]
    if bias:
        inputs.append(laid_out(b, as_mask(b, bias, score_range, is_guarded), batch, q, k))
    is_widened = layer.output.fact.dtype != fact.dtype
    attended = b.Attention(
        *inputs,
        scale=steps.scale * factor,
        softcap=steps.softcap,
        softmax_precision=dtypes.FLOAT if is_widened else None,
    )
    if is_guarded and not _is_nan_only_if_masked(b, score_range, bias, fact.dtype):
        attended = guarded_result(b, b.added[-1])
    attended = b.view(attended, result)
    return arranged(b, Term(attended, labels), parsed(b.node)[1]) if labels else attended


def _range_of_scores(b: Patch, steps: Scores, scores: Value, values: Value) -> Range:
    """Bound the scores before any bias. A NaN that makes the result NaN anyway does not count."""
    whole = b.ranges.of(steps.unbiased)
    is_plain = b.node.op == "MatMul" and steps.unbiased.fact.dims == scores.fact.dims
    if is_plain and not nan_can_matter(steps.unbiased, values, b.ranges):
        return whole._replace(may_be_nan=False)
    return whole


def _is_nan_only_if_masked(b: Patch, scores: Range, bias: Value | None, dtype: int) -> bool:
    """Say whether only a wholly masked row gets NaN weights, which Attention zeroes by itself."""
    if scores.may_be_nan or not absorbs(LARGEST[dtype], scores, dtype):
        return False
    return bias is None or b.ranges.of(bias).within(-math.inf, LARGEST[dtype])


def _fills_as_biases(
    b: Patch, steps: Scores, scores: Range, operands: tuple[Value, Value, Value]
) -> tuple[list[Bias], Value]:
    """Return biases and keys that give the same weights, since Attention can only add to scores."""
    (q, k, v), biases = operands, []
    for bias in steps.biases:
        if bias.condition is None:
            biases.append(bias)
        elif fill := added_fill(b, bias, len(steps.biases) == 1, scores):
            biases.append(bias._replace(value=fill))
        elif steps.is_reshaped:
            raise Unknown("a mask replaces reshaped scores that are not proved finite")
        else:
            # A query that is not finite makes the scores of zeroed keys NaN, and so its row.
            is_nan_anyway = scalar(bias.value) == -math.inf and not steps.softcap
            is_bounded = b.ranges.of(q).magnitude < math.inf
            if not is_nan_anyway and (not is_bounded or nan_can_matter(q, v, b.ranges)):
                raise Unknown("a mask replaces scores that are not proved finite")
            k = without_filled_keys(b, k, bias)
            biases.append(bias)
    return biases, k


def _broadcast(b: Patch, q: Value, k: Value, v: Value, biases: Sequence[Bias]) -> list[Value]:
    """Expand the operands to the batch and queries that broadcasting gave. Attention does none."""
    rank, masks = q.fact.rank, [value for bias in biases for value in bias.operands]
    if v.fact.rank != rank:
        raise Unknown
    for other in (k, v, *masks):
        q = _expanded(b, q, other, -rank)
    for mask in masks:
        q = _expanded(b, q, mask, -2)
    return [q, *(_expanded(b, each, q, -rank) for each in (k, v))]


def _expanded(b: Patch, value: Value, like: Value, axis: int) -> Value:
    """Expand a dynamic size that may be 1 where the other is not. `axis` counts from the end."""
    size = value.fact.dims[axis]
    if like.fact.rank < -axis or like.fact.dims[axis] in (1, size):
        return value
    if isinstance(size, int):
        if size == 1:
            raise Unknown("an operand of size 1 would be copied on every run")
        return value
    target = b.Concat(b.size_of(like, axis), [1] * (-axis - 1), axis=0)
    expanded = b.Expand(value, target)
    return value if expanded.fact.dims == value.fact.dims else expanded


def _batch_of(steps: Scores, q: Value) -> Shape:
    """Return the axes before queries and keys, split as finely as any bias needs them."""
    own = q.fact.dims[:-2]
    if not steps.is_reshaped:
        return own
    batch = max((own, *(bias.batch for bias in steps.biases)), key=len)
    for bias in steps.biases:
        for value in bias.operands:
            check_alignment(value, bias.batch, batch)
    return batch


def _queries_and_keys(b: Patch, node: Node) -> tuple[Value, Value, float]:
    """Give both with a row for each position, and the product of their constant factors."""
    if len(node.inputs) != 2:
        raise Unknown
    (q, first), (k, second) = map(without_factor, node.inputs)
    if node.op == "Einsum":
        (left, right), wanted = parsed(node)
        left, right = left._replace(value=q), right._replace(value=k)
        left, right = (right, left) if wanted[-1] in left.labels else (left, right)
        q, k, _ = as_product(b, left, right, wanted, like=wanted)
    rank = k.fact.rank
    if rank != q.fact.rank:
        raise Unknown
    return q, b.Transpose(k, perm=[*range(rank - 2), rank - 1, rank - 2]), first * second


def _values(b: Patch, node: Node, weights: Value, values: Value) -> tuple[Value, list[str]]:
    """Give the values with a row for each position, and for an Einsum the product's labels."""
    if node.op == "MatMul":
        return values, []
    terms, wanted = parsed(node)
    left, right = terms if node.inputs[0] is weights else terms[::-1]
    rows, values, labels = as_product(b, left, right, wanted, like=left.labels)
    if rows is not weights:
        raise Unknown
    return values, labels


def _by_head(b: Patch, q: Value, k: Value, v: Value, batch: Shape) -> list[Value]:
    """Give each four axes: the first of `batch`, its others as heads, positions, features."""
    own, shared = q.fact.dims[:-2], k.fact.dims[:-2]
    if v.fact.dims[:-2] != shared:
        raise Unknown("the keys and the values differ in their batch or heads")
    heads = kv_heads = integers((product(batch[1:]),))[0]
    if shared != own:  # neighbouring heads may share their keys and values
        split = next(axis for axis in range(len(own)) if own[axis] != shared[axis])
        if batch != own or not split or product(shared[split:]) != 1:
            raise Unknown
        kv_heads = integers((product(shared[1:]),))[0]
    shapes = [
        (batch[0], n, *x.fact.dims[-2:]) for x, n in ((q, heads), (k, kv_heads), (v, kv_heads))
    ]
    # Keys that include the queries' own positions are not empty.
    cached = at_most(shapes[0][2], shapes[1][2])
    if not _has_elements(b, shapes[0]) or not (cached or _has_elements(b, shapes[1])):
        raise Unknown("an operand may be empty, which onnxruntime's kernel refuses")
    return [b.view(value, shape) for value, shape in zip((q, k, v), shapes, strict=True)]


def _has_elements(b: Patch, shape: Shape) -> bool:
    return all(b.context.is_nonzero(size, shape) for size in shape)
