"""Layers that exporters write in a roundabout way."""

import numpy as np

from ..._dims import product
from ..._graph import Node, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Number, Var, fusion, op
from ..._rewrite.queries import is_unused
from ..._rewrite.rules import rule
from ..._shapes import permutation, reduced_axes

x, scale, bias, count, weight = Var(), Var(), Var(), Number(), Constant()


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


joined = op.Reshape(x, ...)
instance_norm = op.InstanceNormalization(joined, scale, bias)


@fusion(op.Reshape(instance_norm, ...))
def unfold_instance_norm_batch(b: Patch, found: Match) -> Value | None:
    """InstanceNormalization needs no Reshapes that move the batch into the channels."""
    dims = found[x].fact.dims
    if b.subject.output.fact.dims != dims:
        return None
    if found[joined].fact.dims != (1, product(dims[:2]), *dims[2:]):
        return None
    (channels,) = integers(dims[1:2])
    parameters = (_one_period(b, found[each], channels) for each in (scale, bias))
    return b.remake(found.node(instance_norm), found[x], *parameters).output


def _one_period(b: Patch, vector: Value, length: int) -> Value:
    """What a vector repeats."""
    tile = vector.made_by("Tile")
    if tile and tile.inputs[0].fact.dims == (length,):
        return tile.inputs[0]
    array = vector.constant.array()
    if not np.array_equal(array, np.resize(array[:length], array.shape)):
        raise Unknown
    return b.constant(array[:length])


quantize = op.QuantizeLinear(weight, ...)
dequantize = op.DequantizeLinear(quantize | weight, ...)


@fusion(op.Transpose(dequantize))
def transpose_quantized_weight(b: Patch, found: Match) -> Value | None:
    """A Transpose moves into a quantised weight, so that DequantizeLinear feeds the layer."""
    order, original = permutation(b.subject), found[weight]
    steps = [found.node(each) for each in (quantize, dequantize) if each in found]
    if not b.may_rewrite(original) or any(step.attribute("block_size") for step in steps):
        return None
    value = b.constant(original.constant.array().transpose(order), original.fact.dtype)
    for step in steps:
        per_axis = step.inputs[1].fact.size != 1
        axis = order.index(original.fact.axis(step.attribute("axis", 1))) if per_axis else None
        value = b.remake(step, value, *step.inputs[1:], axis=axis).output
    return value


total = op.ReduceSum(x, ...)


@fusion(op.Div(total, count))
def sum_into_mean(b: Patch, found: Match) -> Value | None:
    """A sum divided by the number of its terms is a mean."""
    data, axes = found[x].fact, reduced_axes(found.node(total))
    if data.dtype not in dtypes.FLOATS or found.number(count) <= 1:
        return None
    if product(data.dims[axis] for axis in axes) != found.number(count):
        return None
    keepdims = found.node(total).attributes.get("keepdims")
    return b.ReduceMean(found[x], axes=axes, keepdims=keepdims)
