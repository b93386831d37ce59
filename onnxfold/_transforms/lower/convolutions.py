"""Lowerings of Conv and ConvTranspose, and of the `auto_pad` that pools share with them."""

from typing import Any

import numpy as np

from ..._graph import Node, Unknown, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering
from ..._shapes.ops.spatial import windows
from .low_rank import known_sizes, sizes_of

# The entry that each attribute needs for an axis of size 1.
_OF_ONE_ROW = dict.fromkeys(("dilations", "kernel_shape", "output_shape", "strides"), 1)
_OF_ONE_ROW["output_padding"] = 0


@lowering("AveragePool", "Conv", "MaxPool")
def spell_out_padding(b: Patch, node: Node) -> Proposal:
    """The padding that `auto_pad` asks for is written out, for known sizes."""
    mode = node.attribute("auto_pad")
    if mode not in ("SAME_UPPER", "SAME_LOWER") or set(node.attribute("dilations", ())) - {1}:
        return None
    old, new = (known_sizes(each.fact.dims[2:]) for each in (node.inputs[0], node.output))
    kernel = node.attribute("kernel_shape") or sizes_of(node.inputs[1])[2:]
    totals = (np.array(new) - 1) * node.attribute("strides", 1) + kernel - old
    if totals.min() < 0:
        return None  # runtimes disagree on where the windows then start
    before = (totals + (mode == "SAME_LOWER")) // 2
    pads = (*before.tolist(), *(totals - before).tolist())
    return b.remake(node, *node.inputs, auto_pad=None, pads=pads).outputs


@lowering("ConvTranspose")
def spell_out_transposed_pads(b: Patch, node: Node) -> Value | None:
    """A ConvTranspose is given the pads that its `auto_pad` or its `output_shape` stands for."""
    if node.attribute("auto_pad") == "NOTSET" and not node.attribute("output_shape"):
        return None
    pads = transposed_pads(node)
    return b.remake(node, *node.inputs, auto_pad=None, output_shape=None, pads=pads).output


def transposed_pads(node: Node) -> tuple[int, ...]:
    """Return what a ConvTranspose cuts off its result, however the node says so."""
    mode, wanted = node.attribute("auto_pad"), node.attribute("output_shape")
    if mode == "NOTSET" and not wanted:
        return node.attribute("pads") or (0,) * 2 * (node.inputs[1].fact.rank - 2)
    axes = list(windows(node, node.inputs[1].fact.dims[2:]))
    extras = node.attribute("output_padding") or (0,) * len(axes)
    excess = [axis.reach + extra - axis.stride for axis, extra in zip(axes, extras, strict=True)]
    if wanted:
        strided = known_sizes([axis.length * axis.stride for axis in axes])
        sizes = zip(excess, strided, wanted[-len(axes) :], strict=True)
        excess = [more + length - size for more, length, size in sizes]
        if min(excess) < 0:
            raise Unknown("its output_shape is larger than its result")
    elif mode == "VALID":
        excess = [0] * len(axes)
    halves = [max(total, 0) // 2 for total in excess]
    rests = [max(total, 0) - half for total, half in zip(excess, halves, strict=True)]
    return (*halves, *rests) if mode == "SAME_UPPER" else (*rests, *halves)


@lowering("ConvTranspose")
def add_unit_height(b: Patch, node: Node) -> Value | None:
    """A ConvTranspose along one axis is one over an image of one row."""
    x, weights, *bias = node.inputs
    if x.fact.rank != 3:
        return None
    changes: dict[str, Any] = {
        name: (_OF_ONE_ROW[name], *given)
        for name, given in node.attributes.items()
        if name in _OF_ONE_ROW
    }
    if pads := node.attribute("pads"):
        changes["pads"] = (0, pads[0], 0, pads[1])
    row, kernel = (b.unsqueeze(each, [2]) for each in (x, weights))
    return b.Squeeze(b.remake(node, row, kernel, *bias, **changes).output, axes=[2])


@lowering("ConvTranspose")
def stride_before_dilation(b: Patch, node: Node) -> Value | None:
    """A ConvTranspose is one that only spreads its data by the strides, and one with no strides."""
    data, weights = node.inputs[:2]
    if node.attribute("auto_pad") != "NOTSET" or node.attribute("output_shape"):
        return None
    (channels,), axes = integers(weights.fact.dims[:1]), weights.fact.rank - 2
    ones = b.constant_like(np.ones((channels, 1, *[1] * axes)), data)
    moved = {name: node.attribute(name) for name in ("strides", "output_padding")}
    spread = b.ConvTranspose(data, ones, group=channels, **moved)
    return b.remake(node, spread, *node.inputs[1:], strides=None, output_padding=None).output
