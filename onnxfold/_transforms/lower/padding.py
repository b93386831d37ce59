"""Convolutions and pools, with their padding and their axes in plainer forms."""

from typing import Any

import numpy as np

from ..._graph import Node, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering
from .low_rank import sizes_of

_OF_ONE_ROW = dict.fromkeys(("dilations", "kernel_shape", "output_shape", "strides"), 1)
_OF_ONE_ROW["output_padding"] = 0


@lowering("AveragePool", "Conv", "MaxPool")
def spell_out_padding(b: Patch, node: Node) -> Proposal:
    """The padding that `auto_pad` asks for is written out, for known sizes."""
    mode = node.attribute("auto_pad")
    if mode not in ("SAME_UPPER", "SAME_LOWER") or set(node.attribute("dilations", ())) - {1}:
        return None
    old, new = (integers(each.fact.dims[2:]) for each in (node.inputs[0], node.output))
    kernel = node.attribute("kernel_shape") or sizes_of(node.inputs[1])[2:]
    totals = (np.array(new) - 1) * node.attribute("strides", 1) + kernel - old
    if totals.min() < 0:
        return None  # runtimes disagree on where the windows then start
    before = (totals + (mode == "SAME_LOWER")) // 2
    pads = (*before.tolist(), *(totals - before).tolist())
    return b.remake(node, *node.inputs, auto_pad=None, pads=pads).outputs


@lowering("AveragePool")
def pad_before_average(b: Patch, node: Node) -> Value | None:
    """An average is taken over data that is padded first, and scaled where padding is left out."""
    x, pads = node.inputs[0], node.attribute("pads")
    if not pads or node.attribute("ceil_mode") or set(node.attribute("dilations", ())) - {1}:
        return None
    if node.attribute("auto_pad") != "NOTSET":
        return None  # old exporters write both, and then the pads do not count
    half = len(pads) // 2
    padded = b.Pad(x, pads=[0, 0, *pads[:half], 0, 0, *pads[half:]], mode="constant")
    average = b.remake(node, padded, pads=None, count_include_pad=None).output
    if node.attribute("count_include_pad"):
        return average
    scale, strides = np.ones(()), node.attribute("strides", (1,) * half)
    for axis, kernel in enumerate(node.attribute("kernel_shape")):
        old, new = integers((x.fact.dims[2 + axis], node.output.fact.dims[2 + axis]))
        starts = np.arange(new) * strides[axis] - pads[axis]
        counts = np.minimum(starts + kernel, old) - np.maximum(starts, 0)
        scale = np.multiply.outer(scale, kernel / counts)
    return b.Mul(average, scale)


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
