"""softmax(QKᵀ + mask) V as Attention, in the forms that onnxruntime's kernel takes."""

import math
from collections.abc import Sequence

from ..._dims import at_most, product
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import QUANTIZATION_OPS
from ..._rewrite.einsums import Term, arranged, as_product, parsed
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Pattern, Var, op, rewrite
from ..._rewrite.queries import scalar
from ..._rewrite.ranges import Range
from ..._rewrite.ranges.intervals import ANYTHING, LARGEST
from ..._rewrite.ranges.shared_nans import nan_can_matter
from . import nan_guards
from .attention_masks import (
    absorbs,
    added_fill,
    as_mask,
    check_alignment,
    laid_out,
    summed,
    without_filled_keys,
)
from .scores import Bias, Scores, read_scores, without_factor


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
    layer, fact, read = softmax.node, scores.fact, read_scores(scores)
    if read is None or fact.rank < 3 or fact.axis(layer.attribute("axis", -1)) != fact.rank - 1:
        return None
    if fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16) or values.fact.dtype != fact.dtype:
        return None
    if values.fact.rank < 2:
        return None
    # Runtimes find their low-precision kernels by the ops around these.
    if any(value.made_by(*QUANTIZATION_OPS) for value in (*read.product.inputs, values)):
        return None
    q, k, factor = _queries_and_keys(b, read.product)
    v, labels = _values(b, b.node, weights, values)
    # Unless the lengths are known to agree, a mask may have broadcast a single key.
    if k.fact.dims[-2] not in (fact.dims[-1], v.fact.dims[-2]):
        return None
    if read.is_reshaped and (read.is_broadcast or fact.dims[:-1] != q.fact.dims[:-1]):
        return None
    is_guarded = guard is not None
    sizes = _range_of_scores(b, read, scores, values) if is_guarded or read.biases else ANYTHING
    biases, k = _fills_as_biases(b, read, sizes, (q, k, v))
    bias = summed(b, biases)
    if not read.is_reshaped:
        q, k, v = _broadcast(b, q, k, v, read.biases)
    result = (*q.fact.dims[:-1], v.fact.dims[-1])
    batch = _batch_of(read, q)
    q, k, v = _by_head(b, q, k, v, batch)
    inputs = [q, k, v]
    if bias:
        inputs.append(laid_out(b, as_mask(b, bias, sizes, is_guarded), batch, q, k))
    is_widened = layer.output.fact.dtype != fact.dtype
    attended = b.Attention(
        *inputs,
        scale=read.scale * factor,
        softcap=read.softcap,
        softmax_precision=dtypes.FLOAT if is_widened else None,
    )
    if is_guarded and not _is_nan_only_if_masked(b, sizes, bias, fact.dtype):
        attended = nan_guards.guarded(b, b.added[-1])
    attended = b.view(attended, result)
    return arranged(b, Term(attended, labels), parsed(b.node)[1]) if labels else attended


def _range_of_scores(b: Patch, read: Scores, scores: Value, values: Value) -> Range:
    """Before any bias, and without a NaN that makes the result NaN whatever is done about it."""
    whole = b.ranges.of(read.unbiased)
    is_plain = b.node.op == "MatMul" and read.unbiased.fact.dims == scores.fact.dims
    if is_plain and not nan_can_matter(read.unbiased, values, b.ranges):
        return whole._replace(may_be_nan=False)
    return whole


def _is_nan_only_if_masked(b: Patch, scores: Range, bias: Value | None, dtype: int) -> bool:
    """Whether only a wholly masked row has NaN for weights. Attention guards that by itself."""
    if scores.may_be_nan or not absorbs(LARGEST[dtype], scores, dtype):
        return False
    return bias is None or b.ranges.of(bias).within(-math.inf, LARGEST[dtype])


def _fills_as_biases(
    b: Patch, read: Scores, scores: Range, operands: tuple[Value, Value, Value]
) -> tuple[list[Bias], Value]:
    """Attention can only add to its scores. These biases and keys give the same weights."""
    (q, k, v), biases = operands, []
    for bias in read.biases:
        if bias.condition is None:
            biases.append(bias)
        elif fill := added_fill(b, bias, len(read.biases) == 1, scores):
            biases.append(bias._replace(value=fill))
        elif read.is_reshaped:
            raise Unknown
        else:
            # A query that is not finite makes the scores of zeroed keys NaN, and so its row.
            is_nan_anyway = scalar(bias.value) == -math.inf and not read.softcap
            is_bounded = b.ranges.of(q).magnitude < math.inf
            if not is_nan_anyway and (not is_bounded or nan_can_matter(q, v, b.ranges)):
                raise Unknown
            k = without_filled_keys(b, k, bias)
            biases.append(bias)
    return biases, k


def _broadcast(b: Patch, q: Value, k: Value, v: Value, biases: Sequence[Bias]) -> list[Value]:
    """With the batch and the number of queries that broadcasting gave, as Attention does none."""
    rank, masks = q.fact.rank, [value for bias in biases for value in bias.operands]
    if v.fact.rank != rank:
        raise Unknown
    for other in (k, v, *masks):
        q = _expanded(b, q, other, -rank)
    for mask in masks:
        q = _expanded(b, q, mask, -2)
    return [q, *(_expanded(b, each, q, -rank) for each in (k, v))]


def _expanded(b: Patch, value: Value, like: Value, axis: int) -> Value:
    """For a dynamic size that may be 1 where the other is not. `axis` counts from the end."""
    size = value.fact.dims[axis]
    if like.fact.rank < -axis or like.fact.dims[axis] in (1, size):
        return value
    if isinstance(size, int):
        if size == 1:
            raise Unknown  # it would be copied on every run
        return value
    target = b.Concat(b.size_of(like, axis), [1] * (-axis - 1), axis=0)
    expanded = b.Expand(value, target)
    return value if expanded.fact.dims == value.fact.dims else expanded


def _batch_of(read: Scores, q: Value) -> Shape:
    """The axes before queries and keys, as far as any bias tells them apart."""
    own = q.fact.dims[:-2]
    if not read.is_reshaped:
        if any(bias.batch[1:] != own[1:] for bias in read.biases):
            raise Unknown
        return own
    batch = max((own, *(bias.batch for bias in read.biases)), key=len)
    for bias in read.biases:
        for value in bias.operands:
            check_alignment(value, bias.batch, batch)
    return batch


def _queries_and_keys(b: Patch, node: Node) -> tuple[Value, Value, float]:
    """Each with a row for each position, and the product of their constant factors."""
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
    """With a row for each position. For an Einsum, also the labels of the product."""
    if node.op == "MatMul":
        return values, []
    terms, wanted = parsed(node)
    left, right = terms if node.inputs[0] is weights else terms[::-1]
    rows, values, labels = as_product(b, left, right, wanted, like=left.labels)
    if rows is not weights:
        raise Unknown
    return values, labels


def _by_head(b: Patch, q: Value, k: Value, v: Value, batch: Shape) -> list[Value]:
    """With four axes: the first of `batch`, all its others as heads, positions and features."""
    own, shared = q.fact.dims[:-2], k.fact.dims[:-2]
    if v.fact.dims[:-2] != shared:
        raise Unknown
    heads = kv_heads = integers((product(batch[1:]),))[0]
    if shared != own:  # neighbouring heads may share their keys and values
        split = next(axis for axis in range(len(own)) if own[axis] != shared[axis])
        if batch != own or not split or product(shared[split:]) != 1:
            raise Unknown
        kv_heads = integers((product(shared[1:]),))[0]
    shapes = [
        (batch[0], n, *x.fact.dims[-2:]) for x, n in ((q, heads), (k, kv_heads), (v, kv_heads))
    ]
    # The kernel refuses empty operands. Keys that include the queries' own positions have some.
    cached = at_most(shapes[0][2], shapes[1][2])
    if not _has_elements(b, shapes[0]) or not (cached or _has_elements(b, shapes[1])):
        raise Unknown
    return [b.view(value, shape) for value, shape in zip((q, k, v), shapes, strict=True)]


def _has_elements(b: Patch, shape: Shape) -> bool:
    return all(b.context.is_nonzero(size, shape) for size in shape)
