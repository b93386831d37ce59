"""Lowerings of Conv and ConvTranspose, and of the `auto_pad` that pools share with them."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ..._graph import Node, Unknown, Value, integers
from ..._graph.op_kinds import POOLING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering
from ..._shapes import TO_THE_END
from ..._shapes.ops.spatial import Window, windows
from .axes import MAX_PARTS, lengths, padded, regrouped
from .low_rank import known_sizes, sizes_of
from .slices import cut, join

_SAME = ("SAME_UPPER", "SAME_LOWER")
# The entry that each attribute needs for an axis of size 1.
_OF_ONE_ROW = dict.fromkeys(("dilations", "kernel_shape", "output_shape", "strides"), 1)
_OF_ONE_ROW["output_padding"] = 0


@lowering("AveragePool", "Conv", "MaxPool")
def spell_out_padding(b: Patch, node: Node) -> Proposal:
    """The padding that `auto_pad` asks for is written out, for known sizes."""
    if node.attribute("auto_pad") not in _SAME:
        return None
    return b.remake(node, *node.inputs, auto_pad=None, pads=explicit_pads(node)).outputs


def explicit_pads(node: Node) -> tuple[int, ...]:
    """Return the pads of a Conv or a pool, however the node says them."""
    mode = node.attribute("auto_pad")
    if mode not in _SAME:
        given = node.attribute("pads") if mode == "NOTSET" else None
        return given or (0,) * 2 * (node.inputs[0].fact.rank - 2)
    if set(node.attribute("dilations", ())) - {1}:
        raise Unknown("runtimes disagree on SAME padding with dilations")
    kernel = node.attribute("kernel_shape") or sizes_of(node.inputs[1])[2:]
    totals = np.array(kernel) - 1
    if set(strides := node.attribute("strides", (1,))) != {1}:
        old, new = (known_sizes(each.fact.dims[2:]) for each in (node.inputs[0], node.output))
        totals = (np.array(new) - 1) * strides + kernel - old
    if totals.min() < 0:
        raise Unknown("runtimes disagree on where windows start if SAME padding is negative")
    before = (totals + (mode == "SAME_LOWER")) // 2
    return (*before.tolist(), *(totals - before).tolist())


def of_every_axis(pads: Sequence[int]) -> list[int]:
    """Return the pads of a Conv or a pool as those of a Pad."""
    return [0, 0, *pads[: len(pads) // 2], 0, 0, *pads[len(pads) // 2 :]]


def at_each_window(b: Patch, x: Value, axis: int, window: Window, tap: int) -> Value:
    """Give what each window along one axis of padded data holds at one of its taps."""
    start = tap * window.dilation
    if window.reach == window.stride == 1:
        return x
    steps = None if window.stride == 1 else [window.stride]
    end = start + 1 - window.reach or TO_THE_END
    return b.Slice(x, starts=[start], ends=[end], axes=[axis], steps=steps)


@lowering("Conv")
def pad_before_conv(b: Patch, node: Node) -> Value | None:
    """A Conv's padding is a Pad in front of it."""
    if not any(pads := explicit_pads(node)):
        return None
    x = b.Pad(node.inputs[0], pads=of_every_axis(pads), mode="constant")
    return b.remake(node, x, *node.inputs[1:], auto_pad=None, pads=None).output


@lowering("Conv")
def conv_by_planes(b: Patch, node: Node) -> Value | None:
    """A Conv of a volume sums a Conv of its planes for each plane of the kernel."""
    x, weights = node.inputs[:2]
    if x.fact.rank != 5:
        return None
    filters, _, *kernel = sizes_of(weights)
    (depth, *plane), pads = windows(node, tuple(kernel)), explicit_pads(node)
    if depth.kernel > MAX_PARTS:
        b.decline(f"its kernel has over {MAX_PARTS} planes")
    batch, channels, planes, *sizes = lengths(b, x)
    x = b.Transpose(regrouped(b, x, batch, channels, planes, sizes), perm=[0, 2, 1, 3])
    x, terms = padded(b, x, 1, pads[0], pads[3]), []
    for tap in range(depth.kernel):
        taken = at_each_window(b, x, 1, depth, tap)
        planes = lengths(b, taken)[1]
        terms.append(
            b.Conv(
                regrouped(b, taken, [batch, planes], channels, *sizes),
                b.Gather(weights, tap, axis=2),
                None if tap else node.input(2),
                kernel_shape=kernel[1:],
                strides=[axis.stride for axis in plane],
                dilations=[axis.dilation for axis in plane],
                pads=[*pads[1:3], *pads[4:]],
                group=node.attribute("group"),
            )
        )
    sizes = lengths(b, terms[0])[2:]
    y = regrouped(b, reduce(b.Add, terms), batch, planes, filters, sizes)
    return regrouped(b, b.Transpose(y, perm=[0, 2, 1, 3]), batch, filters, planes, *sizes)


@lowering("Conv", "ConvTranspose")
def split_groups(b: Patch, node: Node) -> Value | None:
    """A convolution in groups is one for each group, joined."""
    (x, weights), groups = node.inputs[:2], node.attribute("group")
    if not 1 < groups <= MAX_PARTS:
        return None
    first, second = sizes_of(weights)[:2]
    sizes = (second, first // groups) if node.op == "Conv" else (first // groups, second)

    def part(index: int) -> Value:
        def share(value: Value, axis: int, size: int) -> Value:
            return cut(b, value, axis, index * size, (index + 1) * size)

        bias = [share(each, 0, sizes[1]) for each in node.inputs[2:] if not each.absent]
        operands = share(x, 1, sizes[0]), share(weights, 0, first // groups), *bias
        return b.add(node.op, *operands, **(node.attributes | {"group": 1}))

    return b.Concat(*map(part, range(groups)), axis=1)


@lowering("Conv")
def conv_as_matmul(b: Patch, node: Node) -> Value:
    """A Conv is the product of its weights with the Slices that the taps of its kernel read."""
    x, weights = node.inputs[:2]
    filters, members, *kernel = sizes_of(weights)
    if prod(kernel) > MAX_PARTS:
        b.decline(f"its kernel has over {MAX_PARTS} taps")
    groups, pads = node.attribute("group"), explicit_pads(node)
    taps = [b.Pad(x, pads=of_every_axis(pads), mode="constant") if any(pads) else x]
    for axis, window in enumerate(windows(node, tuple(kernel)), 2):
        taps = [at_each_window(b, t, axis, window, at) for t in taps for at in range(window.kernel)]
    batch, _, *sizes = lengths(b, taps[0])
    columns = join(b, [regrouped(b, tap, batch, groups, members, sizes) for tap in taps], 2)
    rows = b.Transpose(b.reshape(weights, [filters, members, len(taps)]), perm=[0, 2, 1])
    rows = b.reshape(rows, [1, groups, filters // groups, len(taps) * members])
    y, bias = regrouped(b, b.MatMul(rows, columns), batch, filters, *sizes), node.input(2)
    return b.Add(y, b.reshape(bias, [filters, *[1] * len(kernel)])) if bias else y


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


@lowering("Conv", "ConvTranspose", *POOLING_OPS)
def add_unit_height(b: Patch, node: Node) -> list[Value] | None:
    """A convolution or a pool along one axis is one over an image of one row."""
    if node.inputs[0].fact.rank != 3:
        return None
    changes: dict[str, Any] = {
        name: (_OF_ONE_ROW[name], *given)
        for name, given in node.attributes.items()
        if name in _OF_ONE_ROW
    }
    if pads := node.attribute("pads"):
        changes["pads"] = (0, pads[0], 0, pads[1])
    rows = [b.unsqueeze(each, [2]) for each in node.inputs[:2]]
    results = b.remake(node, *rows, *node.inputs[2:], **changes).outputs
    return [each if each.absent else b.Squeeze(each, axes=[2]) for each in results]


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
