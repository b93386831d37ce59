"""Rotary position embeddings."""

import numpy as np

from ..._dims import Dim
from ..._graph import Node, Unknown, Value, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Match, Var, fusion, op
from ..._rewrite.queries import with_scalar
from ..._shapes import cuts
from ..simplify.slices import run_of
from ..simplify.views import view

_MAX_DEPTH = 8

x, first, second, cos, sin = Var(), Var(), Var(), Var(), Var()
half_turn = op.Concat(-second, first)


@fusion(x * cos + half_turn * sin, since=23)
def fuse_rotary_embedding(found: Match, patch: Patch) -> Value | None:
    """x * cos + rotate_half(x) * sin is RotaryEmbedding from opset 23."""
    if _whole_of(found[first], found[second], found.node(half_turn), patch) is not found[x]:
        return None
    if any(found[table].fact.dims[-1:] != found[x].fact.dims[-1:] for table in (cos, sin)):
        return None
    return rotated(found[x], _half_of(found[cos], patch), _half_of(found[sin], patch), patch)


@fusion(op.Concat(first * cos - second * sin, second * cos + first * sin), since=23)
def fuse_rotary_halves(found: Match, patch: Patch) -> Value | None:
    """Rotating the two halves of the features apart, as JAX's models do, is RotaryEmbedding too."""
    data = _whole_of(found[first], found[second], patch.subject, patch)
    return rotated(data, found[cos], found[sin], patch)


def _whole_of(first: Value, second: Value, joining: Node, patch: Patch) -> Value:
    """What these are the halves of, along the last axis, on which a Concat joins them again."""
    run, last = run_of(first, patch), first.fact.rank - 1
    if run is None or first.fact.axis(joining.attribute("axis")) != last:
        raise Unknown
    data, half = run.data, run.length
    if run != (data, last, 0, half) or run_of(second, patch) != (data, last, half, half):
        raise Unknown
    if data.fact.dims[last] != 2 * half:
        raise Unknown
    return data


def _half_of(table: Value, patch: Patch, depth: int = _MAX_DEPTH) -> Value:
    """The first half of the last axis, where the second is known to repeat it."""
    *rows, width = table.fact.dims
    (half,) = integers((width,))
    half //= 2
    if table.tensor:
        array = table.tensor.array()
        if not np.array_equal(array[..., :half], array[..., half:]):
            raise Unknown
        return patch.constant(array[..., :half])
    node = table.made_by("Concat", "Cos", "Sin", "Cast", "Mul", "Gather", "Slice", *VIEW_OPS)
    if node is None or not depth:
        raise Unknown
    data = node.inputs[0]
    if node.op == "Concat":
        if node.inputs != [data, data] or data.fact.dims[-1] != half:
            raise Unknown
        return data
    if node.op == "Mul":
        if (scaled := with_scalar(node)) is None:
            raise Unknown
        return patch.op.Mul(_half_of(scaled[0], patch, depth - 1), scaled[1])
    if data.fact.dims[-1:] != (width,) or _picks_features(table, patch):
        raise Unknown
    inner = _half_of(data, patch, depth - 1)
    if node.op in VIEW_OPS:
        return view(inner, (*rows, half), patch)
    return patch.remake(node, inner, *node.inputs[1:]).output


def _picks_features(table: Value, patch: Patch) -> bool:
    if node := table.made_by("Gather"):
        data = node.inputs[0].fact
        return data.axis(node.attribute("axis", 0)) == data.rank - 1
    if node := table.made_by("Slice"):
        return table.fact.rank - 1 in cuts(node, patch.context)
    return False


def rotated(
    data: Value, cos: Value, sin: Value, patch: Patch, interleaved: int | None = None
) -> Value | None:
    """The heads are on whichever of the two middle axes the angles do not vary along."""
    dims = data.fact.dims
    if len(dims) != 4 or patch.subject.output.fact.dims != dims or cos.fact.dims != sin.fact.dims:
        return None
    angles = (1,) * (4 - cos.fact.rank) + cos.fact.dims
    if 2 * angles[3] != dims[3]:
        return None
    if angles[1:3] == (1, dims[2]):
        tables = (_for_each_row(table, data, dims[2], patch) for table in (cos, sin))
        return patch.add("RotaryEmbedding", data, *tables, interleaved=interleaved)
    if angles[1:3] == (dims[1], 1):
        tables = (_for_each_row(table, data, dims[1], patch) for table in (cos, sin))
        flat = view(data, (*dims[:2], dims[2] * dims[3]), patch)
        (heads,) = integers(dims[2:3])
        layer = patch.add(
            "RotaryEmbedding", flat, *tables, num_heads=heads, interleaved=interleaved
        )
        return view(layer, dims, patch)
    return None


def _for_each_row(table: Value, data: Value, positions: Dim, patch: Patch) -> Value:
    """[batch, positions, features]. onnxruntime does not broadcast over the batch."""
    batch = table.fact.dims[0] if table.fact.rank == 4 else 1
    table = view(table, (batch, positions, *(table.fact.dims[-1:] or [1])), patch)
    if batch == data.fact.dims[0]:
        return table
    return patch.op.Expand(table, patch.op.Concat(patch.size_of(data, 0), [1, 1], axis=0))


rest = Var()
joined = op.Reshape(first, ...)
rotation = op.RotaryEmbedding(joined | first, ..., rotary_embedding_dim=0)
leading = rotation | op.Reshape(rotation, ...)


@fusion(op.Concat(leading, rest), since=23)
def fuse_partial_rotation(found: Match, patch: Patch) -> Value | None:
    """RotaryEmbedding itself passes on the features that it does not rotate."""
    run, layer, part = run_of(found[first], patch), found.node(rotation), found[first].fact.dims
    if run is None or len(part) != 4 or found[leading].fact.dims != part:
        return None
    data, dims = run.data, run.data.fact.dims
    if patch.subject.output.fact.dims != dims or run != (data, 3, 0, part[3]):
        return None
    if run_of(found[rest], patch) != (data, 3, part[3], dims[3] - part[3]):
        return None
    if joined in found:
        by_head = (*part[:2], part[2] * part[3])
        if found[joined].fact.dims != by_head or layer.attribute("num_heads") != part[2]:
            return None
        data = view(data, (*dims[:2], dims[2] * dims[3]), patch)
    (count,) = integers(part[3:])
    whole = patch.remake(layer, data, *layer.inputs[1:], rotary_embedding_dim=count)
    return view(whole.output, dims, patch)
