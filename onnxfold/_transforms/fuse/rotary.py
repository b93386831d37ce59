"""Fusing rotary position embeddings that rotate the two halves of the features."""

import numpy as np

from ..._dims import Dim
from ..._graph import Unknown, Value, bounded_recursion, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Pattern, Var, op, rewrite
from ..._rewrite.queries import with_scalar
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.slices import as_slice
from ..._shapes import cuts


def _rotated_by_half_turn(x: Var, first: Var, second: Var, cos: Var, sin: Var) -> Pattern:
    return x * cos + op.Concat(-second, first) * sin


@rewrite(_rotated_by_half_turn, since=23)
def fuse_rotary_embedding(
    b: Patch, x: Value, first: Value, second: Value, cos: Value, sin: Value
) -> Value | None:
    """x * cos + rotate_half(x) * sin is RotaryEmbedding from opset 23."""
    if _whole_of(b, first, second) is not x:
        return None
    if any(table.fact.dims[-1:] != x.fact.dims[-1:] for table in (cos, sin)):
        return None
    return rotated(b, x, _half_of(b, cos), _half_of(b, sin))


def _rotated_halves(first: Var, second: Var, cos: Var, sin: Var) -> Pattern:
    return op.Concat(first * cos - second * sin, second * cos + first * sin)


@rewrite(_rotated_halves, since=23)
def fuse_rotary_halves(
    b: Patch, first: Value, second: Value, cos: Value, sin: Value
) -> Value | None:
    """Rotating the two halves of the features apart, as JAX's models do, is RotaryEmbedding too."""
    data = _whole_of(b, first, second)
    return rotated(b, data, cos, sin)


def _whole_of(b: Patch, first: Value, second: Value) -> Value:
    """Return the value whose last axis these are the two halves of."""
    piece, last = as_slice(b, first), first.fact.rank - 1
    if piece is None:
        raise Unknown
    data, half = piece.data, piece.length
    if piece != (data, last, 0, half) or as_slice(b, second) != (data, last, half, half):
        raise Unknown
    if data.fact.dims[last] != 2 * half:
        raise Unknown
    return data


@bounded_recursion
def _half_of(b: Patch, table: Value) -> Value:
    """Give the first half of the last axis, if the second is proved to repeat it."""
    *rows, width = table.fact.dims
    (half,) = integers((width,))
    half //= 2
    if table.tensor:
        array = table.tensor.array()
        if not np.array_equal(array[..., :half], array[..., half:]):
            raise Unknown("the two halves of the angles differ")
        return b.constant(array[..., :half])
    node = table.made_by("Concat", "Cos", "Sin", "Cast", "Mul", "Gather", "Slice", *VIEW_OPS)
    if node is None:
        raise Unknown("the two halves of the angles are not proved equal")
    data = node.inputs[0]
    if node.op == "Concat":
        if node.inputs != [data, data] or data.fact.dims[-1] != half:
            raise Unknown
        return data
    if node.op == "Mul":
        if (scaled := with_scalar(node)) is None:
            raise Unknown
        return b.Mul(_half_of(b, scaled[0]), scaled[1])
    if data.fact.dims[-1:] != (width,) or _picks_features(b, table):
        raise Unknown
    inner = _half_of(b, data)
    if node.op in VIEW_OPS:
        return b.view(inner, (*rows, half))
    return b.remake(node, inner, *node.inputs[1:]).output


def _picks_features(b: Patch, table: Value) -> bool:
    if node := table.made_by("Gather"):
        data = node.inputs[0].fact
        return data.axis(node.attribute("axis")) == data.rank - 1
    if node := table.made_by("Slice"):
        return table.fact.rank - 1 in cuts(node, b.context)
    return False


def rotated(
    b: Patch, data: Value, cos: Value, sin: Value, interleaved: int | None = None
) -> Value | None:
    """Give a RotaryEmbedding. The heads are the middle axis that the angles do not vary along."""
    dims = data.fact.dims
    # Halves that were joined along another axis than the last give a result of another shape.
    if len(dims) != 4 or b.node.output.fact.dims != dims or cos.fact.dims != sin.fact.dims:
        return None
    angles = padded_shape(cos, 4)
    if 2 * angles[3] != dims[3]:
        return None
    if angles[1:3] == (1, dims[2]):
        tables = (_for_each_row(b, table, data, dims[2]) for table in (cos, sin))
        return b.RotaryEmbedding(data, *tables, interleaved=interleaved)
    if angles[1:3] == (dims[1], 1):
        tables = (_for_each_row(b, table, data, dims[1]) for table in (cos, sin))
        flat = b.view(data, (*dims[:2], dims[2] * dims[3]))
        (heads,) = integers(dims[2:3])
        layer = b.RotaryEmbedding(flat, *tables, num_heads=heads, interleaved=interleaved)
        return b.view(layer, dims)
    return None


def _for_each_row(b: Patch, table: Value, data: Value, positions: Dim) -> Value:
    """Give a table as [batch, positions, features], since onnxruntime does not broadcast it."""
    batch = table.fact.dims[0] if table.fact.rank == 4 else 1
    table = b.view(table, (batch, positions, *(table.fact.dims[-1:] or [1])))
    if batch == data.fact.dims[0]:
        return table
    return b.Expand(table, b.Concat(b.size_of(data, 0), [1, 1], axis=0))


def _partly_rotated(first: Var, joined: Var, rotation: Var, rest: Var) -> Pattern:
    data = op.Reshape(first, ...).named(joined) | first
    layer = op.RotaryEmbedding(data, ..., rotary_embedding_dim=0).named(rotation)
    return op.Concat(layer | op.Reshape(layer, ...), rest)


@rewrite(_partly_rotated, since=23)
def fuse_partial_rotation(
    b: Patch, first: Value, joined: Value | None, rotation: Value, rest: Value
) -> Value | None:
    """RotaryEmbedding itself passes on the features that it does not rotate."""
    piece, layer, part = as_slice(b, first), rotation.node, first.fact.dims
    if piece is None or len(part) != 4:
        return None
    data, dims = piece.data, piece.data.fact.dims
    if b.node.output.fact.dims != dims or piece != (data, 3, 0, part[3]):
        return None
    if as_slice(b, rest) != (data, 3, part[3], dims[3] - part[3]):
        return None
    if joined:
        by_head = (*part[:2], part[2] * part[3])
        if joined.fact.dims != by_head or layer.attribute("num_heads") != part[2]:
            return None
        data = b.view(data, (*dims[:2], dims[2] * dims[3]))
    (count,) = integers(part[3:])
    whole = b.remake(layer, data, *layer.inputs[1:], rotary_embedding_dim=count)
    return b.view(whole.output, dims)
