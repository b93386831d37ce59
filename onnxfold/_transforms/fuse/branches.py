"""Merging the parallel branches that RepVGG and its like train with, into one Conv."""

import math
from typing import NamedTuple

import numpy as np

from ..._graph import Array, Node, Unknown, Value, dtypes, integers, is_training
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule
from .affine import finite_weight, of_batch_norm


class _Branch(NamedTuple):
    """A branch as a convolution. For each spatial axis, `taps` has the offsets that it reads."""

    weight: Array
    bias: Array
    taps: list[list[int]]


@rule("Add", "Sub", needs=["fuse-batch-norm"])
def merge_parallel_convs(b: Patch, node: Node) -> Value | None:
    """Adding a smaller Conv of its input to a Conv, or that input or its norm, is one Conv."""
    convs = [conv for value in node.inputs if (conv := value.made_only_by("Conv"))]
    if not convs or node.output.fact.dtype != dtypes.FLOAT or len(set(node.inputs)) < 2:
        return None
    widest = max(convs, key=lambda conv: conv.inputs[1].constant.size)
    data, other = widest.inputs[0], node.inputs[node.inputs[0] is widest.output]
    layer = None if other is data else other.made_only_by("Conv", "BatchNormalization")
    if other is not data and (layer is None or layer.inputs[0] is not data):
        return None
    if other.fact.dims != widest.output.fact.dims or not b.may_rewrite(widest.inputs[1]):
        return None
    if b.ranges.of(data).magnitude == math.inf:
        b.decline("the input may be infinite, of which two branches make NaN and one may not")

    merged = _of_conv(widest)
    if layer and layer.op == "Conv":
        if _steps(layer) != _steps(widest):
            return None
        smaller = _of_conv(layer)
    else:
        smaller = _of_channels(widest, layer)
    signs = {node.inputs[0]: 1, node.inputs[1]: -1 if node.op == "Sub" else 1}
    weight = signs[widest.output] * merged.weight
    weight[_places(smaller, merged)] += signs[other] * smaller.weight
    bias = signs[widest.output] * merged.bias + signs[other] * smaller.bias
    old = widest.inputs[1]
    weights = finite_weight(b, weight, old), finite_weight(b, bias, old, "_bias")
    return b.remake(widest, data, *weights).output


def _steps(conv: Node) -> tuple[int, tuple[int, ...]]:
    """Return the number of groups and the strides."""
    ones = (1,) * (conv.output.fact.rank - 2)
    return conv.attribute("group"), tuple(conv.attribute("strides") or ones)


def _of_conv(conv: Node) -> _Branch:
    if conv.attribute("auto_pad") != "NOTSET":
        raise Unknown
    weight, bias = conv.inputs[1].constant.array().astype(np.float64), conv.input(2)
    count = weight.ndim - 2
    dilations = conv.attribute("dilations") or (1,) * count
    pads = conv.attribute("pads") or (0,) * count
    axes = zip(weight.shape[2:], dilations, pads, strict=False)
    taps = [[tap * dilation - pad for tap in range(size)] for size, dilation, pad in axes]
    return _Branch(weight, bias.constant.array() if bias else np.zeros(len(weight)), taps)


def _of_channels(conv: Node, norm: Node | None) -> _Branch:
    """Write a BatchNormalization, or else the data itself, in the groups of a Conv."""
    channels, width, *kernel = integers(conv.inputs[1].fact.shape)
    if set(_steps(conv)[1]) != {1} or (norm and is_training(norm)):
        raise Unknown
    scale, shift = of_batch_norm(norm) if norm else (np.ones(channels), np.zeros(channels))
    weight = np.tile(np.eye(width), (channels // width, 1)) * scale[:, None]
    return _Branch(weight.reshape(channels, width, *[1] * len(kernel)), shift, [[0]] * len(kernel))


def _places(smaller: _Branch, larger: _Branch) -> tuple[Array, ...]:
    """Index the taps of one kernel within another. More taps would spread a NaN further."""
    axes = list(zip(smaller.taps, larger.taps, strict=True))
    if not all(set(some) <= set(taps) for some, taps in axes):
        raise Unknown("neither kernel covers the other")
    places = ([taps.index(tap) for tap in some] for some, taps in axes)
    return np.ix_(*map(range, larger.weight.shape[:2]), *places)
