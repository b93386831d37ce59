"""Layers that exporters write in a roundabout way."""

import numpy as np

from ..._dims import product
from ..._graph import Node, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.einsums import as_product, parsed
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Number, Pattern, Shared, Var, op, rewrite
from ..._rewrite.queries import is_unused
from ..._rewrite.rules import rule
from ..._shapes import permutation, reduced_axes


@rule("BatchNormalization")
def batch_of_one_into_instance_norm(b: Patch, node: Node) -> Value | None:
    """A BatchNormalization that trains on a batch of one is InstanceNormalization."""
    data = node.inputs[0].fact
    if not node.attribute("training_mode") or not all(map(is_unused, node.outputs[1:])):
        return None
    if data.rank < 3 or data.dims[0] != 1:
        return None
    if {value.fact.dtype for value in node.inputs[:3]} not in ({dtypes.FLOAT}, {dtypes.FLOAT16}):
        return None
    return b.InstanceNormalization(*node.inputs[:3], epsilon=node.attributes.get("epsilon"))


def _norm_between_reshapes(x: Var, joined: Var, scale: Var, bias: Var, norm: Var) -> Pattern:
    layer = op.InstanceNormalization(op.Reshape(x, ...).named(joined), scale, bias)
    return op.Reshape(layer.named(norm), ...)


@rewrite(_norm_between_reshapes)
def unfold_instance_norm_batch(
    b: Patch, x: Value, joined: Value, scale: Value, bias: Value, norm: Value
) -> Value | None:
    """InstanceNormalization needs no Reshapes that move the batch into the channels."""
    dims = x.fact.dims
    if b.node.output.fact.dims != dims:
        return None
    if joined.fact.dims != (1, product(dims[:2]), *dims[2:]):
        return None
    (channels,) = integers(dims[1:2])
    parameters = (_one_period(b, each, channels) for each in (scale, bias))
    return b.remake(norm.node, x, *parameters).output


def _norm_between_views(x: Var, flat: Var, norm: Var) -> Pattern:
    layer = op.InstanceNormalization(Shared(op[VIEW_OPS](x, ...)).named(flat), ...)
    return op[VIEW_OPS](layer.named(norm), ...)


@rewrite(_norm_between_views)
def unflatten_instance_norm(b: Patch, x: Value, flat: Value, norm: Value) -> Value | None:
    """A group normalisation with one channel in each group is just its InstanceNormalization."""
    dims = x.fact.dims
    if len(dims) < 3 or flat.fact.dims[:2] != dims[:2] or b.node.output.fact.dims != dims:
        return None
    return b.remake(norm.node, x, *norm.node.inputs[1:]).output


def _conv_of_unshuffled(x: Var, blocks: Var, unshuffled: Var, weight: Var) -> Pattern:
    moved = op.Transpose(op.Reshape(x, ...).named(blocks), perm=(0, 1, 3, 5, 2, 4))
    return op.Conv(op.Reshape(moved, ...).named(unshuffled), Constant(weight), ..., group=1)


@rewrite(_conv_of_unshuffled)
def unshuffle_into_space_to_depth(
    b: Patch, x: Value, blocks: Value, unshuffled: Value, weight: Value
) -> Value | None:
    """PyTorch's PixelUnshuffle before a Conv is SpaceToDepth, with the weights in its order."""
    if x.fact.dtype != dtypes.FLOAT or x.fact.rank != 4 or not b.may_rewrite(weight):
        return None
    batch, channels, rows, size, columns, _ = blocks.fact.dims
    channels, size = integers((channels, size))
    if blocks.fact.dims[5] != size or x.fact.dims != (batch, channels, rows * size, columns * size):
        return None
    if unshuffled.fact.dims != (batch, channels * size * size, rows, columns):
        return None
    order = np.arange(channels * size * size).reshape(channels, size * size).T.ravel()
    reordered = b.constant(weight.constant.array()[:, order], name=f"{weight.name}_reordered")
    return b.remake(b.node, b.SpaceToDepth(x, blocksize=size), reordered, *b.node.inputs[2:]).output


def _one_period(b: Patch, vector: Value, length: int) -> Value:
    """Return the first `length` elements of a vector that only repeats them."""
    tile = vector.made_by("Tile")
    if tile and tile.inputs[0].fact.dims == (length,):
        return tile.inputs[0]
    array = vector.constant.array()
    if not np.array_equal(array, np.resize(array[:length], array.shape)):
        raise Unknown
    return b.constant(array[:length])


def _transposed_weight(weight: Var, quantized: Var, dequantized: Var) -> Pattern:
    levels = op.QuantizeLinear(Constant(weight), ...).named(quantized) | Constant(weight)
    return op.Transpose(op.DequantizeLinear(levels, ...).named(dequantized))


@rewrite(_transposed_weight)
def transpose_quantized_weight(
    b: Patch, weight: Value, quantized: Value | None, dequantized: Value
) -> Value | None:
    """A Transpose moves into a quantised weight, so that DequantizeLinear feeds the layer."""
    order = permutation(b.node)
    steps = [each.node for each in (quantized, dequantized) if each]
    if not b.may_rewrite(weight) or any(step.attribute("block_size") for step in steps):
        return None
    value = b.constant(weight.constant.array().transpose(order), weight.fact.dtype)
    for step in steps:
        per_axis = step.inputs[1].fact.size != 1
        axis = order.index(weight.fact.axis(step.attribute("axis"))) if per_axis else None
        value = b.remake(step, value, *step.inputs[1:], axis=axis).output
    return value


@rewrite(lambda x, total, count: op.ReduceSum(x, ...).named(total) / Number(count))
def sum_into_mean(b: Patch, x: Value, total: Value, count: Value) -> Value | None:
    """A sum divided by the number of its terms is a mean."""
    data, axes = x.fact, reduced_axes(total.node)
    if data.dtype not in dtypes.FLOATS or count.number <= 1:
        return None
    if product(data.dims[axis] for axis in axes) != count.number:
        return None
    keepdims = total.node.attributes.get("keepdims")
    return b.ReduceMean(x, axes=axes, keepdims=keepdims)


@rule("Einsum")
def einsum_into_matmul(b: Patch, node: Node) -> Value | None:
    """An Einsum is a MatMul, if only constants have to be transposed for it."""
    terms, wanted = parsed(node)
    if len(terms) != 2 or node.output.fact.dtype not in dtypes.FLOATS:
        return None
    left, right = terms[::-1] if set(wanted[-1:]) <= set(terms[0].labels) else terms
    product = as_product(b, left, right, wanted, like=wanted)
    moved = [t.value for t, new in zip((left, right), product, strict=False) if new is not t.value]
    if not all(value.tensor and b.may_rewrite(value) for value in moved):
        return None
    return b.MatMul(product.left, product.right)
