"""Normalisations, as reductions and arithmetic."""

from collections.abc import Sequence

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import cast, number_like, product_of, reshape, unsqueeze, vector


@lowering("LayerNormalization")
def expand_layer_normalization(node: Node, patch: Patch) -> list[Value]:
    """LayerNormalization is `(x - mean) / Sqrt(variance + epsilon) * scale + bias`."""
    op, (x, scale) = patch.op, node.inputs[:2]
    wide, axes = _widened(node, patch), _last_axes(node)
    mean = op.ReduceMean(wide, axes=axes)
    centred = op.Sub(wide, mean)
    deviation = _root_mean_square(node, patch, centred, axes)
    y = op.Mul(cast(patch, op.Div(centred, deviation), x.fact.dtype), scale)
    if bias := node.input(2):
        y = op.Add(y, bias)
    stash = node.attribute("stash_type", dtypes.FLOAT)
    return [y, cast(patch, mean, stash), cast(patch, op.Div(1, deviation), stash)]


@lowering("RMSNormalization")
def expand_rms_normalization(node: Node, patch: Patch) -> Value:
    """RMSNormalization is `x / Sqrt(ReduceMean(x * x) + epsilon) * scale`."""
    op, scale = patch.op, node.inputs[1]
    wide = _widened(node, patch)
    normal = op.Div(wide, _root_mean_square(node, patch, wide, _last_axes(node)))
    return op.Mul(cast(patch, normal, scale.fact.dtype), scale)


@lowering("InstanceNormalization")
def expand_instance_normalization(node: Node, patch: Patch) -> Value:
    """InstanceNormalization is written with means over the spatial axes."""
    op, (x, scale, bias) = patch.op, node.inputs
    wide, axes = _widened(node, patch), range(2, x.fact.rank)
    centred = op.Sub(wide, op.ReduceMean(wide, axes=axes))
    normal = op.Div(centred, _root_mean_square(node, patch, centred, axes))
    return _by_channel(patch, cast(patch, normal, x.fact.dtype), scale, bias, x.fact.rank)


@lowering("GroupNormalization")
def expand_group_normalization(node: Node, patch: Patch) -> Value:
    """GroupNormalization is an InstanceNormalization with a group for each channel."""
    op, (x, scale, bias) = patch.op, node.inputs
    groups, epsilon = node.attributes["num_groups"], node.attribute("epsilon")
    batch, *rest = (patch.size_of(x, axis) for axis in range(x.fact.rank))
    members = product_of(patch, [op.Div(rest[0], groups), *rest[1:]])
    grouped = reshape(patch, x, vector(patch, [batch, groups, members]))
    if patch.opset < 21:  # the scale and the bias were then those of groups, not of channels
        normal = op.InstanceNormalization(grouped, scale, bias, epsilon=epsilon)
        return reshape(patch, normal, op.Shape(x))
    ones, zeros = (number_like(patch, np.full(groups, fill), x) for fill in (1, 0))
    normal = op.InstanceNormalization(grouped, ones, zeros, epsilon=epsilon)
    return _by_channel(patch, reshape(patch, normal, op.Shape(x)), scale, bias, x.fact.rank)


@lowering("BatchNormalization")
def expand_batch_normalization(node: Node, patch: Patch) -> Value | None:
    """BatchNormalization for inference is a Mul and an Add."""
    if node.attribute("training_mode") or len(node.outputs) > 1:
        return None
    op, x, wide = patch.op, node.inputs[0].fact, _widened(node, patch)
    scale, bias, mean, variance = (cast(patch, each, wide.fact.dtype) for each in node.inputs[1:])
    factor = op.Div(scale, op.Sqrt(op.Add(variance, node.attribute("epsilon"))))
    y = _by_channel(patch, wide, factor, op.Sub(bias, op.Mul(mean, factor)), x.rank)
    return cast(patch, y, x.dtype)


@lowering("BatchNormalization")
def expand_training_batch_normalization(node: Node, patch: Patch) -> list[Value] | None:
    """BatchNormalization in training mode takes the mean and the variance of its batch."""
    if not node.attribute("training_mode"):
        return None
    op, (x, scale, bias, *running) = patch.op, node.inputs
    wide, axes = _widened(node, patch), [0, *range(2, x.fact.rank)]
    mean = op.ReduceMean(wide, axes=axes)
    centred = op.Sub(wide, mean)
    normal = cast(
        patch, op.Div(centred, _root_mean_square(node, patch, centred, axes)), x.fact.dtype
    )
    scale, bias = (cast(patch, each, x.fact.dtype) for each in (scale, bias))
    outputs, momentum = (
        [_by_channel(patch, normal, scale, bias, x.fact.rank)],
        node.attribute("momentum"),
    )
    for old, new in zip(
        running, (mean, op.ReduceMean(op.Mul(centred, centred), axes=axes)), strict=True
    ):
        share = op.Mul(cast(patch, op.Reshape(new, [-1]), old.fact.dtype), 1 - momentum)
        outputs.append(op.Add(op.Mul(old, momentum), share))
    return outputs


@lowering("LpNormalization")
def expand_lp_normalization(node: Node, patch: Patch) -> Value:
    """LpNormalization divides by the norm, except where that is 0."""
    op, x = patch.op, node.inputs[0]
    reduce = op.ReduceL1 if node.attribute("p") == 1 else op.ReduceL2
    norm = reduce(x, axes=[x.fact.axis(node.attribute("axis", -1))])
    is_zero = op.Cast(op.Not(op.Greater(norm, 0)), to=x.fact.dtype)
    return op.Div(x, op.Add(norm, is_zero))


def _last_axes(node: Node) -> range:
    fact = node.inputs[0].fact
    return range(fact.axis(node.attribute("axis", -1)), fact.rank)


def _widened(node: Node, patch: Patch) -> Value:
    """The input in the type that its statistics are taken in: squares overflow float16."""
    x = node.inputs[0]
    if x.fact.dtype == dtypes.DOUBLE or node.attribute("stash_type") == dtypes.DOUBLE:
        return cast(patch, x, dtypes.DOUBLE)
    return cast(patch, x, dtypes.FLOAT)


def _root_mean_square(node: Node, patch: Patch, x: Value, axes: Sequence[int]) -> Value:
    op = patch.op
    return op.Sqrt(op.Add(op.ReduceMean(op.Mul(x, x), axes=axes), node.attribute("epsilon", 1e-5)))


def _by_channel(patch: Patch, x: Value, scale: Value, bias: Value, rank: int) -> Value:
    spatial = range(scale.fact.rank, rank - 1)
    scale, bias = (unsqueeze(patch, each, spatial) for each in (scale, bias))
    return patch.op.Add(patch.op.Mul(x, scale), bias)
