"""Lowerings that decompose a normalisation into reductions and arithmetic."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .formulas import decomposition, widened

_MAX_WINDOW = 64
_END = dtypes.INTEGER_RANGES[dtypes.INT64][1]


@lowering("LayerNormalization")
def expand_layer_normalization(b: Patch, node: Node) -> list[Value]:
    """LayerNormalization is `(x - mean) / Sqrt(variance + epsilon) * scale + bias`."""
    x, scale = node.inputs[:2]
    wide, axes = _widened(b, node), _last_axes(node)
    mean = b.ReduceMean(wide, axes=axes)
    centred = b.Sub(wide, mean)
    deviation = _root_mean_square(b, node, centred, axes)
    y = b.Mul(b.cast(b.Div(centred, deviation), x.fact.dtype), scale)
    if bias := node.input(2):
        y = b.Add(y, bias)
    stash = node.attribute("stash_type")
    return [y, b.cast(mean, stash), b.cast(b.Div(1, deviation), stash)]


@lowering("RMSNormalization")
def expand_rms_normalization(b: Patch, node: Node) -> Value:
    """RMSNormalization is `x / Sqrt(ReduceMean(x * x) + epsilon) * scale`."""
    scale = node.inputs[1]
    wide = _widened(b, node)
    normal = b.Div(wide, _root_mean_square(b, node, wide, _last_axes(node)))
    return b.Mul(b.cast(normal, scale.fact.dtype), scale)


@lowering("InstanceNormalization")
def expand_instance_normalization(b: Patch, node: Node) -> Value:
    """InstanceNormalization is written with means over the spatial axes."""
    x, scale, bias = node.inputs
    wide, axes = _widened(b, node), range(2, x.fact.rank)
    centred = b.Sub(wide, b.ReduceMean(wide, axes=axes))
    normal = b.Div(centred, _root_mean_square(b, node, centred, axes))
    return _by_channel(b, b.cast(normal, x.fact.dtype), scale, bias, x.fact.rank)


@lowering("GroupNormalization")
def expand_group_normalization(b: Patch, node: Node) -> Value:
    """GroupNormalization is an InstanceNormalization with a group for each channel."""
    x, scale, bias = node.inputs
    groups, epsilon = node.attributes["num_groups"], node.attribute("epsilon")
    batch, *rest = (b.size_of(x, axis) for axis in range(x.fact.rank))
    members = b.product_of([b.Div(rest[0], groups), *rest[1:]])
    grouped = b.reshape(x, b.vector([batch, groups, members]))
    if b.opset < 21:  # the scale and the bias were then those of groups, not of channels
        normal = b.InstanceNormalization(grouped, scale, bias, epsilon=epsilon)
        return b.reshape(normal, b.Shape(x))
    ones, zeros = (b.constant_like(np.full(groups, fill), x) for fill in (1, 0))
    normal = b.InstanceNormalization(grouped, ones, zeros, epsilon=epsilon)
    return _by_channel(b, b.reshape(normal, b.Shape(x)), scale, bias, x.fact.rank)


@lowering("BatchNormalization")
def expand_batch_normalization(b: Patch, node: Node) -> Value | None:
    """BatchNormalization for inference is a Mul and an Add."""
    if node.attribute("training_mode") or len(node.outputs) > 1:
        return None
    x, wide = node.inputs[0].fact, _widened(b, node)
    scale, bias, mean, variance = (b.cast(each, wide.fact.dtype) for each in node.inputs[1:])
    factor = b.Div(scale, b.Sqrt(b.Add(variance, node.attribute("epsilon"))))
    y = _by_channel(b, wide, factor, b.Sub(bias, b.Mul(mean, factor)), x.rank)
    return b.cast(y, x.dtype)


@lowering("BatchNormalization")
def expand_training_batch_normalization(b: Patch, node: Node) -> list[Value] | None:
    """BatchNormalization in training mode takes the mean and the variance of its batch."""
    if not node.attribute("training_mode"):
        return None
    x, scale, bias, *running = node.inputs
    wide, axes = _widened(b, node), [0, *range(2, x.fact.rank)]
    mean = b.ReduceMean(wide, axes=axes)
    centred = b.Sub(wide, mean)
    normal = b.cast(b.Div(centred, _root_mean_square(b, node, centred, axes)), x.fact.dtype)
    scale, bias = (b.cast(each, x.fact.dtype) for each in (scale, bias))
    outputs = [_by_channel(b, normal, scale, bias, x.fact.rank)]
    variance = b.ReduceMean(b.Mul(centred, centred), axes=axes)
    momentum = node.attribute("momentum")
    for old, new in zip(running, (mean, variance), strict=True):
        share = b.Mul(b.cast(b.Reshape(new, [-1]), old.fact.dtype), 1 - momentum)
        outputs.append(b.Add(b.Mul(old, momentum), share))
    return outputs


@lowering("LpNormalization")
def expand_lp_normalization(b: Patch, node: Node) -> Value:
    """LpNormalization divides by the norm, except where that is 0."""
    x = node.inputs[0]
    reduce = b.ReduceL1 if node.attribute("p") == 1 else b.ReduceL2
    norm = reduce(x, axes=[x.fact.axis(node.attribute("axis"))])
    is_zero = b.Cast(b.Not(b.Greater(norm, 0)), to=x.fact.dtype)
    return b.Div(x, b.Add(norm, is_zero))


@decomposition("LRN")
def expand_local_response(b: Patch, node: Node) -> Value:
    """LRN adds up shifted Slices of the padded squares, and divides by a power of that."""
    x, size = widened(b, node.inputs[0]), node.attribute("size")
    if size not in range(1, _MAX_WINDOW + 1):
        b.decline(f"it spans {size} channels, and only up to {_MAX_WINDOW} are written out")
    others = [0] * (x.fact.rank - 2)
    squares = b.Pad(b.Mul(x, x), pads=[0, (size - 1) // 2, *others, 0, size // 2, *others])
    shifted = (
        b.Slice(squares, starts=[start], ends=[start + 1 - size or _END], axes=[1])
        for start in range(size)
    )
    total = b.Mul(reduce(b.Add, shifted), node.attribute("alpha") / size)
    base = b.Add(total, node.attribute("bias"))
    factor = b.Pow(base, b.constant_like(-node.attribute("beta"), x))
    return b.cast(b.Mul(x, factor), node.output.fact.dtype)


def _last_axes(node: Node) -> range:
    fact = node.inputs[0].fact
    return range(fact.axis(node.attribute("axis")), fact.rank)


def _widened(b: Patch, node: Node) -> Value:
    """Give the input in the type that its statistics are taken in: squares overflow float16."""
    x = node.inputs[0]
    return (
        b.cast(x, dtypes.DOUBLE) if node.attribute("stash_type") == dtypes.DOUBLE else widened(b, x)
    )


def _root_mean_square(b: Patch, node: Node, x: Value, axes: Sequence[int]) -> Value:
    return b.Sqrt(b.Add(b.ReduceMean(b.Mul(x, x), axes=axes), node.attribute("epsilon")))


def _by_channel(b: Patch, x: Value, scale: Value, bias: Value, rank: int) -> Value:
    spatial = range(scale.fact.rank, rank - 1)
    scale, bias = (b.unsqueeze(each, spatial) for each in (scale, bias))
    return b.Add(b.Mul(x, scale), bias)
